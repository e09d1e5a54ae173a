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
#include "act/Artifact/PendingFile.h"

#include <vector>

namespace mlir::act::tool {

/// Files take the place of their destinations once all are complete and on the
/// disk. Until then an existing file is untouched.
class OutputFiles {
public:
  using Writer = llvm::function_ref<void(size_t index, llvm::raw_ostream &)>;

  /// Adds a file, or standard output for "-". Call it before any long work, so
  /// that a path that cannot be written fails at once.
  Status add(llvm::StringRef path);

  /// Calls `writer` for each file, with the position at which it was added.
  Status write(Writer writer);

private:
  struct Output {
    /// As the user gave it.
    std::string path;
    /// Absent for standard output, a pipe or a device.
    std::optional<actrt::PendingFile> file;
  };

  std::vector<Output> outputs;
};

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_OUTPUTFILES_H
