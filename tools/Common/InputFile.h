//===- InputFile.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads no more of a file than its reader asks for.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_INPUTFILE_H
#define ACT_TOOLS_COMMON_INPUTFILE_H

#include "Common/Tool.h"

#include "llvm/Support/FileSystem.h"

namespace mlir::act::tool {

/// A file, a pipe or a device. It may be endless, or larger than memory.
class InputFile {
public:
  InputFile() = default;
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  /// Opens `path`, or standard input for "-".
  Status open(llvm::StringRef path);

  /// Returns the first `count` bytes, or all if there are fewer. A null byte
  /// follows the last that was read. The next call may move them.
  Result<llvm::StringRef> readFirst(uint64_t count);

  /// Returns all the bytes, unless there are more than `limit`.
  Result<llvm::StringRef> readAll(uint64_t limit);

  /// Returns the size of a regular file, which is known without reading it.
  std::optional<uint64_t> getSize() const { return fileSize; }

private:
  llvm::sys::fs::file_t file = llvm::sys::fs::kInvalidFile;
  std::optional<uint64_t> fileSize;
  std::unique_ptr<char, decltype(&std::free)> data{nullptr, std::free};
  uint64_t numRead = 0;
  uint64_t capacity = 0;
  bool isAtEnd = false;
};

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_INPUTFILE_H
