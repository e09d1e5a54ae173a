//===- Ptx.h --------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Translates kernels in the NVVM dialect to PTX.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_PTX_H
#define ACT_LIB_COMPILER_PTX_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::act {

/// Compiles for the module's NVVM target. Unlike `--gpu-module-to-binary`, this
/// looks for no CUDA Toolkit, so the PTX is the same on every machine.
FailureOr<std::string> translateToPtx(gpu::GPUModuleOp module);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_PTX_H
