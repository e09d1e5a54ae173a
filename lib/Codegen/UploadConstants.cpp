//===- UploadConstants.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Copies constant tensors to the GPU, whose kernels cannot read host memory.
//
//===----------------------------------------------------------------------===//

#include "act/Codegen/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::act {
#define GEN_PASS_DEF_UPLOADCONSTANTSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static void upload(memref::GetGlobalOp onHost) {
  ImplicitLocOpBuilder builder(onHost.getLoc(), onHost->getNextNode());
  Value onDevice =
      gpu::AllocOp::create(builder, onHost.getType(), Type(), ValueRange(),
                           ValueRange(), ValueRange())
          .getMemref();
  onHost.replaceAllUsesWith(onDevice);
  gpu::MemcpyOp::create(builder, Type(), ValueRange(), onDevice, onHost);
  builder.setInsertionPoint(onHost->getBlock()->getTerminator());
  gpu::DeallocOp::create(builder, Type(), ValueRange(), onDevice);
}

namespace {
struct UploadConstantsPass
    : act::impl::UploadConstantsPassBase<UploadConstantsPass> {
  void runOnOperation() override {
    for (Block &block : getOperation())
      for (auto use : block.getOps<memref::GetGlobalOp>()) {
        auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
            use, use.getNameAttr());
        if (global.getConstant() &&
            !llvm::all_of(use->getUsers(), llvm::IsaPred<gpu::MemcpyOp>))
          upload(use);
      }
  }
};
} // namespace
