//===- OutputFiles.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes a tool's output files, all of them or none.
//
//===----------------------------------------------------------------------===//

#include "Common/OutputFiles.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <filesystem>
#include <unistd.h>

using namespace mlir::act::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

static actrt::Error cannotWrite(StringRef path, const llvm::Twine &cause) {
  if (path == "-")
    return makeError("cannot write to standard output: " + cause);
  return makeError("cannot write '" + path + "': " + cause);
}

/// Resolves the links in `path`, whose last component need not exist.
static std::error_code resolve(StringRef path,
                               llvm::SmallVectorImpl<char> &resolved) {
  if (fs::exists(path))
    return fs::real_path(path, resolved);
  // It may be a link to a file that does not exist yet, which LLVM cannot read.
  std::error_code notLink;
  std::filesystem::path link = path.str();
  std::filesystem::path target = std::filesystem::read_symlink(link, notLink);
  if (!notLink)
    return resolve((link.parent_path() / target).native(), resolved);
  StringRef folder = llvm::sys::path::parent_path(path);
  if (std::error_code error =
          fs::real_path(folder.empty() ? "." : folder, resolved))
    return error;
  llvm::sys::path::append(resolved, llvm::sys::path::filename(path));
  return {};
}

Status OutputFiles::add(StringRef path) {
  if (path.empty())
    return makeError("an output's file name is empty");
  fs::file_status existing;
  std::error_code error = fs::status(path, existing);
  bool exists = path != "-" && !error;
  if (path != "-" && error && error != std::errc::no_such_file_or_directory)
    return cannotWrite(path, error.message());
  if (exists && fs::is_directory(existing))
    return cannotWrite(path, "it is a directory");
  if (exists && !fs::can_write(path))
    return cannotWrite(path, "it is read-only");
  if (path == "-" || (exists && !fs::is_regular_file(existing))) {
    outputs.push_back({path.str(), std::nullopt});
    return {};
  }

  // The rename must not replace a symbolic link.
  llvm::SmallString<128> destination;
  error = resolve(path, destination);
  if (error)
    return cannotWrite(path, error.message());
  for (const Output &output : outputs)
    if (output.file && output.file->getDestination() == destination)
      return cannotWrite(path, "two outputs name this file");

  // Otherwise the file could become a closed standard output, and get reports.
  (void)llvm::sys::Process::FixupStandardFileDescriptors();
  auto file = actrt::PendingFile::create(std::string(destination), ".tmp");
  if (!file.ok())
    return cannotWrite(path, file.error().message);
  llvm::sys::RemoveFileOnSignal(file->getTemporaryPath());
  // Some file systems have no permissions, which is no reason to fail.
  if (exists)
    (void)fs::setPermissions(file->getDescriptor(), existing.permissions());
  outputs.push_back({path.str(), std::move(*file)});
  return {};
}

using Contents = llvm::function_ref<void(llvm::raw_ostream &)>;

static Status writeAndFlush(llvm::raw_fd_ostream &os, Contents contents) {
  contents(os);
  os.flush();
  std::error_code error = os.error();
  // A stream that still holds an error aborts.
  os.clear_error();
  return error ? makeError(error.message()) : Status();
}

static Status writeFile(actrt::PendingFile &file, Contents contents) {
  llvm::raw_fd_ostream os(file.getDescriptor(), /*shouldClose=*/false);
  if (Status status = writeAndFlush(os, contents); !status.ok())
    return status;
  // A full disk may show only now. Some file systems have nothing to sync.
  if (fsync(file.getDescriptor()) != 0 && errno != EINVAL)
    return makeError(llvm::errnoAsErrorCode().message());
  return file.close();
}

static Status writeStream(StringRef path, Contents contents) {
  std::error_code error;
  llvm::raw_fd_ostream os(path, error);
  return error ? makeError(error.message()) : writeAndFlush(os, contents);
}

Status OutputFiles::write(Writer writer) {
  // Beyond a limit on the size of files, a write then fails as on a full disk.
  // LLVM's handler would report a crash.
  std::signal(SIGXFSZ, SIG_IGN);

  // A run whose report was lost has failed, and so writes no file.
  if (Status status = writeAndFlush(llvm::outs(), [](llvm::raw_ostream &) {});
      !status.ok())
    return cannotWrite("-", status.error().message);

  // What went to a stream cannot be taken back, so streams come last.
  for (bool isFile : {true, false}) {
    for (size_t index = 0; index < outputs.size(); ++index) {
      auto &[path, file] = outputs[index];
      if (file.has_value() != isFile)
        continue;
      auto contents = [&](llvm::raw_ostream &os) { writer(index, os); };
      Status status =
          file ? writeFile(*file, contents) : writeStream(path, contents);
      if (!status.ok())
        return cannotWrite(path, status.error().message);
    }
  }

  for (auto &[path, file] : outputs) {
    if (!file)
      continue;
    if (Status status = file->commit(); !status.ok())
      return cannotWrite(path, status.error().message);
    llvm::sys::DontRemoveFileOnSignal(file->getTemporaryPath());
  }
  return {};
}
