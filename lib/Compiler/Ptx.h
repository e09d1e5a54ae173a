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

#include "act/Artifact/Result.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/Module.h"

namespace mlir::act {

/// Kernels in LLVM IR, which no longer need their MLIR context.
struct NvptxModule {
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> ir;
  std::string chip;
  std::string features;
};

FailureOr<NvptxModule> translateToNvptx(gpu::GPUModuleOp module);

/// Unlike `--gpu-module-to-binary`, this looks for no CUDA Toolkit, so the PTX
/// is the same on every machine.
actrt::Result<std::string> compileToPtx(NvptxModule module);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_PTX_H
