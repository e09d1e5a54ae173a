//===- TileToGpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Replaces each kernel by GPU functions for its variants, and their launches.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Buffers.h"
#include "Dispatch.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_TILETOGPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kMaxParameterBytes = TargetAttr::kMaxParameterBytes;

/// Records the target of `op` on `module`, which can have only one.
static LogicalResult recordTarget(KernelOp op, gpu::GPUModuleOp module) {
  StringRef name = ActDialect::TargetAttrHelper::getNameStr();
  if (!op.getVariants())
    return op.emitOpError("has no variants; run --act-select-tiling first");
  if (Attribute other = module->getAttr(name);
      other && other != op.getTargetAttr())
    return op.emitOpError("has another target than the kernels before it");
  module->setAttr(name, op.getTargetAttr());
  return success();
}

static LogicalResult tile(func::FuncOp function, ImplicitLocOpBuilder &builder,
                          Launcher &launcher, gpu::GPUModuleOp module) {
  FailureOr<SmallVector<KernelOp>> kernels = Kernel::findAll(function);
  if (failed(kernels))
    return failure();
  Sums sums;
  for (KernelOp op : *kernels)
    if (failed(recordTarget(op, module)))
      return failure();
  auto isJoint = [](KernelOp op) {
    return cast<VariantAttr>(op.getVariantsAttr()[0]).getSchedule().getJoint();
  };
  for (ArrayRef<KernelOp> rest = *kernels; !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() && KernelOp(rest[count]).getConcurrent() &&
           isJoint(rest[count]))
      ++count;
    KernelOp last = rest[count - 1];
    builder.setInsertionPoint(last);
    builder.setLoc(last.getLoc());
    if (failed(dispatch(builder, rest.take_front(count), launcher, sums)))
      return failure();
    rest = rest.drop_front(count);
  }
  // A kernel's combiners serve those after it too.
  for (KernelOp op : *kernels)
    op.erase();
  eraseViews(function);
  sums.eraseBuffers();

  IRRewriter rewriter(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    rewriter.setInsertionPoint(&op);
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      rewriter.replaceOpWithNewOp<gpu::AllocOp>(
          alloc, alloc.getType(), Type(), ValueRange(), alloc.getDynamicSizes(),
          ValueRange());
    else if (auto dealloc = dyn_cast<memref::DeallocOp>(op))
      rewriter.replaceOpWithNewOp<gpu::DeallocOp>(dealloc, Type(), ValueRange(),
                                                  dealloc.getMemref());
  }
  return success();
}

static LogicalResult verifyParameterSize(gpu::GPUFuncOp kernel) {
  int64_t numWords = 0;
  for (Type type : kernel.getArgumentTypes()) {
    auto view = dyn_cast<MemRefType>(type);
    numWords += view ? 3 + 2 * view.getRank() : 1;
  }
  if (numWords * 8 <= kMaxParameterBytes)
    return success();
  return emitError(kernel.getLoc())
         << "the fused kernel needs " << numWords * 8
         << " bytes of parameters but a GPU takes " << kMaxParameterBytes
         << "; use fewer tensors in one function, or tensors of lower rank";
}

namespace {
struct TileToGpuPass : act::impl::TileToGpuPassBase<TileToGpuPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ImplicitLocOpBuilder builder(module.getLoc(), &getContext());
    auto kernels = gpu::GPUModuleOp::create(builder, "kernels");
    SymbolTable(module).insert(kernels);
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    builder.getUnitAttr());

    Launcher launcher(builder, kernels);
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal() &&
          failed(tile(function, builder, launcher, kernels)))
        return signalPassFailure();
    for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
      if (failed(verifyParameterSize(kernel)))
        return signalPassFailure();
  }
};
} // namespace
