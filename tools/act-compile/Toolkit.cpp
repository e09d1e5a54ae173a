//===- Toolkit.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds and runs ptxas and fatbinary.
//
//===----------------------------------------------------------------------===//

#include "Toolkit.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir::act;
using namespace mlir::act::tool;
using llvm::StringRef;
namespace sys = llvm::sys;

static Result<std::string> findProgram(StringRef name) {
  // A toolkit that the user has named is never exchanged for another.
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH"}) {
    std::string root = sys::Process::GetEnv(variable).value_or("");
    if (root.empty())
      continue;
    if (auto path = sys::findProgramByName(name, {root + "/bin"}))
      return *path;
    return makeError("machine code needs the CUDA Toolkit's " + name +
                     ", but " + variable + " is '" + root +
                     "', which has no bin/" + name);
  }
  if (auto path = sys::findProgramByName(name))
    return *path;
  if (auto path = sys::findProgramByName(name, {"/usr/local/cuda/bin"}))
    return *path;
  return makeError("machine code needs the CUDA Toolkit's " + name +
                   ", which is not on PATH; set CUDA_HOME, or keep to PTX");
}

static Result<std::string> readFile(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return makeError("cannot read '" + path +
                     "': " + file.getError().message());
  return (*file)->getBuffer().str();
}

namespace {
/// A temporary folder that holds the PTX, and what is made from it.
class Folder {
public:
  Folder() = default;
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;
  ~Folder() {
    if (!root.empty())
      (void)sys::fs::remove_directories(root);
  }

  Status create(StringRef ptx);
  std::string getPath(StringRef name) const {
    return (root + "/" + name).str();
  }
  std::string getPtxPath() const { return getPath("kernels.ptx"); }

  /// Runs one of the toolkit's programs. What it prints becomes the error.
  Status run(StringRef name, llvm::ArrayRef<std::string> arguments) const;

  /// Returns the path of the cubin.
  Result<std::string> assemble(StringRef chip) const;

private:
  llvm::SmallString<128> root;
};
} // namespace

Status Folder::create(StringRef ptx) {
  llvm::SmallString<128> created;
  if (std::error_code error = sys::fs::createUniqueDirectory("act", created))
    return makeError("cannot create a temporary folder: " + error.message());
  root = created;
  if (std::error_code error = sys::writeFileWithEncoding(getPtxPath(), ptx))
    return makeError("cannot write '" + getPtxPath() + "': " + error.message());
  return {};
}

Status Folder::run(StringRef name,
                   llvm::ArrayRef<std::string> arguments) const {
  Result<std::string> program = findProgram(name);
  if (!program.ok())
    return program.error();
  llvm::SmallVector<StringRef> command = {*program};
  llvm::append_range(command, arguments);

  std::string log = getPath(name), problem;
  if (sys::ExecuteAndWait(*program, command, /*Env=*/std::nullopt,
                          {StringRef(), log, log}, /*SecondsToWait=*/0,
                          /*MemoryLimit=*/0, &problem) == 0)
    return {};
  Result<std::string> printed = readFile(log);
  return makeError(*program + " failed: " + (printed.ok() ? *printed : "") +
                   problem);
}

Result<std::string> Folder::assemble(StringRef chip) const {
  if (!chip.starts_with("sm_") ||
      !llvm::all_of(chip.drop_front(3), llvm::isAlnum))
    return makeError("'" + chip + "' is not a chip's name, such as sm_90");
  std::string cubin = getPath(chip) + ".cubin";
  if (Status status =
          run("ptxas", {"--gpu-name", chip.str(), getPtxPath(), "-o", cubin});
      !status.ok())
    return status.error();
  return cubin;
}

Result<std::string> tool::assembleCubin(const actrt::Artifact &artifact,
                                        StringRef chip) {
  Folder folder;
  if (Status status = folder.create(artifact.ptx); !status.ok())
    return status.error();
  Result<std::string> cubin = folder.assemble(chip);
  return cubin.ok() ? readFile(*cubin) : cubin.error();
}

static std::string describeImage(StringRef kind, StringRef chip,
                                 StringRef path) {
  chip.consume_front("sm_");
  return llvm::formatv("--image3=kind={0},sm={1},file={2}", kind, chip, path);
}

Result<std::string> tool::assembleFatbin(const actrt::Artifact &artifact,
                                         llvm::ArrayRef<std::string> chips,
                                         bool withPtx) {
  Folder folder;
  if (Status status = folder.create(artifact.ptx); !status.ok())
    return status.error();

  std::string fatbin = folder.getPath("kernels.fatbin");
  std::vector<std::string> arguments = {"--64", "--create=" + fatbin};
  for (const std::string &chip : chips) {
    Result<std::string> cubin = folder.assemble(chip);
    if (!cubin.ok())
      return cubin.error();
    arguments.push_back(describeImage("elf", chip, *cubin));
  }
  if (withPtx)
    arguments.push_back(
        describeImage("ptx", artifact.chip, folder.getPtxPath()));
  if (Status status = folder.run("fatbinary", arguments); !status.ok())
    return status.error();
  return readFile(fatbin);
}
