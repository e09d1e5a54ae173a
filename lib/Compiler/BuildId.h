//===- BuildId.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tells one build of the compiler from another.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_BUILDID_H
#define ACT_LIB_COMPILER_BUILDID_H

#include "llvm/ADT/StringRef.h"

namespace mlir::act {

/// Returns the linker's hash of the binary that holds the compiler, LLVM
/// included. It is empty if the binary was linked without `--build-id`.
llvm::StringRef getBuildId();

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_BUILDID_H
