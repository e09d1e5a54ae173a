//===- OutputFiles.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes a tool's output files, all of them or none.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_OUTPUTFILES_H
#define ACT_TOOLS_COMMON_OUTPUTFILES_H

#include "Common/Tool.h"

#include <vector>

namespace mlir::act::tool {

/// Files are written under temporary names beside their destinations, and
/// renamed once all are complete. Until then an existing file is untouched.
class OutputFiles {
public:
  using Writer = llvm::function_ref<void(size_t index, llvm::raw_ostream &)>;

  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// Adds a file, or standard output for "-". Call it before any long work, so
  /// that a path that cannot be written fails at once.
  Status add(llvm::StringRef path);

  /// Calls `writer` for each file, with the position at which it was added.
  Status write(Writer writer);

private:
  struct Output {
    /// As the user gave it.
    std::string path;
    /// With symbolic links resolved, so that the rename does not replace one.
    std::string destination;
    /// Empty for standard output, a pipe or a device.
    std::string temporary;
  };

  Status writeOne(size_t index, Writer writer);

  std::vector<Output> outputs;
};

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_OUTPUTFILES_H
