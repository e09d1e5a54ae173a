//===- Toolkit.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns PTX into machine code with the CUDA Toolkit's programs.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_COMPILE_TOOLKIT_H
#define ACT_TOOLS_ACT_COMPILE_TOOLKIT_H

#include "Common/Tool.h"
#include "act/Artifact/Artifact.h"

namespace mlir::act::tool {

/// Returns the artifact's kernels as machine code for `chip`.
Result<std::string> assembleCubin(const actrt::Artifact &artifact,
                                  llvm::StringRef chip);

/// Returns a fat binary with machine code for each of `chips`, and with the PTX
/// if `withPtx` is set.
Result<std::string> assembleFatbin(const actrt::Artifact &artifact,
                                   llvm::ArrayRef<std::string> chips,
                                   bool withPtx);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_COMPILE_TOOLKIT_H
