//===- Emitter.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the body of a GPU function as a schedule says.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_EMITTER_H
#define ACT_LIB_CODEGEN_GPU_EMITTER_H

#include "Teams.h"

namespace mlir::act {

/// `layout` is as the function sees it.
void emitKernel(const Layout &layout, const Teams &teams, Index blockId,
                Index threadId);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_EMITTER_H
