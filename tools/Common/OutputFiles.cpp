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
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

using namespace mlir::act::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

static actrt::Error cannotWrite(StringRef path, const llvm::Twine &cause) {
  return makeError("cannot write '" + path + "': " + cause);
}

/// Resolves the links in `path`, whose last component need not exist.
static std::error_code resolve(StringRef path,
                               llvm::SmallVectorImpl<char> &resolved) {
  if (fs::exists(path))
    return fs::real_path(path, resolved);
  StringRef folder = llvm::sys::path::parent_path(path);
  if (std::error_code error =
          fs::real_path(folder.empty() ? "." : folder, resolved))
    return error;
  llvm::sys::path::append(resolved, llvm::sys::path::filename(path));
  return {};
}

OutputFiles::~OutputFiles() {
  for (Output &output : outputs)
    if (!output.temporary.empty())
      (void)fs::remove(output.temporary);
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
    outputs.push_back({path.str(), "", ""});
    return {};
  }

  llvm::SmallString<128> destination;
  error = resolve(path, destination);
  if (error)
    return cannotWrite(path, error.message());
  for (const Output &output : outputs)
    if (output.destination == destination)
      return cannotWrite(path, "two outputs name this file");

  // fs::TempFile would also replace each '%' in the folder's name.
  std::string temporary = llvm::formatv(
      "{0}/.act-{1}-{2:x-}.tmp", llvm::sys::path::parent_path(destination),
      llvm::sys::Process::getProcessId(),
      llvm::sys::Process::GetRandomNumber());
  llvm::raw_fd_ostream created(temporary, error, fs::CD_CreateNew);
  if (error)
    return cannotWrite(path, error.message());
  llvm::sys::RemoveFileOnSignal(temporary);
  // Some file systems have no permissions, which is no reason to fail.
  if (exists)
    (void)fs::setPermissions(temporary, existing.permissions());
  outputs.push_back({path.str(), std::string(destination), temporary});
  return {};
}

Status OutputFiles::writeOne(size_t index, Writer writer) {
  const Output &output = outputs[index];
  bool isFile = !output.temporary.empty();
  std::error_code error;
  llvm::raw_fd_ostream os(isFile ? output.temporary : output.path, error);
  if (!error) {
    writer(index, os);
    // A full disk may show only on closing.
    if (isFile)
      os.close();
    else
      os.flush();
    error = os.error();
    os.clear_error();
  }
  if (error)
    return cannotWrite(output.path, error.message());
  return {};
}

Status OutputFiles::write(Writer writer) {
  // What went to a stream cannot be taken back, so streams come last.
  for (bool isStream : {false, true})
    for (auto [index, output] : llvm::enumerate(outputs))
      if (output.temporary.empty() == isStream)
        if (Status status = writeOne(index, writer); !status.ok())
          return status;

  for (Output &output : outputs) {
    if (output.temporary.empty())
      continue;
    if (std::error_code error =
            fs::rename(output.temporary, output.destination))
      return cannotWrite(output.path, error.message());
    llvm::sys::DontRemoveFileOnSignal(output.temporary);
    output.temporary.clear();
  }
  return {};
}
