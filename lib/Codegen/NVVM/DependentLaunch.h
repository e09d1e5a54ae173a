//===- DependentLaunch.h --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lets a kernel start while the one before it still runs.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_NVVM_DEPENDENTLAUNCH_H
#define ACT_LIB_CODEGEN_NVVM_DEPENDENTLAUNCH_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::act {

/// Lets each kernel be placed on the GPU while the one before it still runs.
/// Its index arithmetic and its prefetches, which go to the coherent L2 cache,
/// need not wait. No kernel lets its successor start before it ends, since that
/// one may read before it waits.
void overlapLaunches(ModuleOp module);

/// Erases the prefetches that `overlapLaunches` reads, whether or not it has
/// run. So a kernel for an older chip prefetches nothing.
void eraseOverlapHints(ModuleOp module);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_NVVM_DEPENDENTLAUNCH_H
