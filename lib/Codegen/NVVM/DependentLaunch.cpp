//===- DependentLaunch.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lets a kernel start while the one before it still runs.
//
//===----------------------------------------------------------------------===//

#include "DependentLaunch.h"

#include "../GPU/Launcher.h"
#include "../Kernel/Address.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

/// Returns whether `op` touches memory other than by prefetching it.
static bool accessesMemory(Operation &op) {
  return op
      .walk([](Operation *nested) {
        return nested->getNumRegions() != 0 ||
                       isa<memref::PrefetchOp>(nested) ||
                       isMemoryEffectFree(nested)
                   ? WalkResult::advance()
                   : WalkResult::interrupt();
      })
      .wasInterrupted();
}

/// Upstream's conversion gives an intrinsic that NVPTX drops.
static void lowerPrefetch(memref::PrefetchOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value address = arith::IndexCastUIOp::create(
      builder, builder.getI64Type(),
      buildAddress(builder, op.getMemref(), op.getIndices()).getValue());
  auto global = LLVM::LLVMPointerType::get(
      op.getContext(), static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  NVVM::PrefetchOp::create(builder,
                           NVVM::PrefetchCacheLevelAttr::get(
                               op.getContext(), NVVM::PrefetchCacheLevel::L2),
                           /*evictPriority=*/nullptr,
                           LLVM::IntToPtrOp::create(builder, global, address),
                           /*predicate=*/nullptr);
}

void act::overlapLaunches(ModuleOp module) {
  module.walk([](gpu::GPUFuncOp kernel) {
    auto access = llvm::find_if(kernel.front(), accessesMemory);
    ImplicitLocOpBuilder builder(kernel.getLoc(), access == kernel.front().end()
                                                      ? &kernel.front().front()
                                                      : &*access);
    NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
    kernel.walk(lowerPrefetch);
  });
  module.walk([](gpu::LaunchFuncOp launch) {
    launch->setAttr(kWaitsAttrName, UnitAttr::get(launch.getContext()));
  });
}

void act::eraseOverlapHints(ModuleOp module) {
  module.walk([](gpu::GPUFuncOp kernel) {
    kernel.walk([](memref::PrefetchOp op) { op.erase(); });
  });
}
