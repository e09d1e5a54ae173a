//===- EmulateGpu.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns GPU kernels into host functions that run one thread each.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Address.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_EMULATEGPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Has the emulator check the alignment that `op` claims, which a GPU enforces
/// and a CPU may not, and then withdraws the claim.
template <typename OpTy>
static void checkAlignment(OpTy op) {
  if (!op.getAlignment())
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Index address = buildAddress(builder, op.getBase(), op.getIndices());
  func::CallOp::create(
      builder, kEmulatorCheckAlignment, TypeRange(),
      ValueRange{address, address.constant(*op.getAlignment())});
  op.removeAlignmentAttr();
}

static void emulateShuffle(gpu::ShuffleOp op, Value threadId) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value source = op.getOffset();
  if (op.getMode() == gpu::ShuffleMode::XOR)
    source = arith::XOrIOp::create(builder, source,
                                   Index(builder, threadId).narrow() %
                                       Index(builder, op.getWidth()));
  Value bits = op.getValue();
  op.getShuffleResult().replaceAllUsesWith(
      func::CallOp::create(builder, kEmulatorShuffle, bits.getType(),
                           ValueRange{bits, source})
          .getResult(0));
  op.erase();
}

/// Moves the body of `kernel` to a function of the same name in `module`.
static void emulate(gpu::GPUFuncOp kernel, ModuleOp module) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), module.getContext());
  Block &body = kernel.front();

  // Blocks run one after another, so a global can be their shared memory.
  for (BlockArgument memory : kernel.getWorkgroupAttributions()) {
    auto shared = cast<MemRefType>(memory.getType());
    auto type = MemRefType::get(shared.getShape(), shared.getElementType());
    std::string name =
        (kernel.getName() + ".shared" + Twine(memory.getArgNumber())).str();
    builder.setInsertionPointToEnd(module.getBody());
    memref::GlobalOp::create(builder, name, builder.getStringAttr("private"),
                             type, builder.getUnitAttr(), /*constant=*/false,
                             /*alignment=*/nullptr);
    builder.setInsertionPointToStart(&body);
    memory.replaceAllUsesWith(memref::GetGlobalOp::create(builder, type, name));
  }
  body.eraseArguments(kernel.getNumArguments(),
                      kernel.getNumWorkgroupAttributions());
  Value blockId = body.addArgument(builder.getIndexType(), kernel.getLoc());
  Value threadId = body.addArgument(builder.getIndexType(), kernel.getLoc());

  builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(
      builder, kernel.getName(),
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.getBody().takeBody(kernel.getBody());
  function.walk([&](Operation *op) {
    IRRewriter rewriter(op);
    TypeSwitch<Operation *>(op)
        .Case<gpu::BlockIdOp, gpu::ThreadIdOp>([&](auto id) {
          if (id.getDimension() == gpu::Dimension::x)
            rewriter.replaceOp(op,
                               isa<gpu::BlockIdOp>(op) ? blockId : threadId);
        })
        .Case([&](gpu::BarrierOp) {
          rewriter.replaceOpWithNewOp<func::CallOp>(op, kEmulatorBarrier,
                                                    TypeRange());
        })
        .Case([&](gpu::ShuffleOp shuffle) {
          // These are the forms that kernels use.
          if (shuffle.getType(0).isInteger(32) &&
              shuffle.getValid().use_empty() &&
              (shuffle.getMode() == gpu::ShuffleMode::XOR ||
               shuffle.getMode() == gpu::ShuffleMode::IDX))
            emulateShuffle(shuffle, threadId);
        })
        .Case([&](gpu::ReturnOp) {
          rewriter.replaceOpWithNewOp<func::ReturnOp>(op);
        })
        .Case<vector::LoadOp, vector::StoreOp>(
            [](auto access) { checkAlignment(access); });
  });
}

namespace {
struct EmulateGpuPass : act::impl::EmulateGpuPassBase<EmulateGpuPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<gpu::GPUModuleOp> devices(module.getOps<gpu::GPUModuleOp>());
    for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
      if (!isa<gpu::GPUModuleOp>(op))
        op.erase();
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());

    auto builder =
        ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
    Type index = builder.getIndexType();
    Type i32 = builder.getI32Type();
    auto declare = [&](StringRef name, TypeRange inputs, TypeRange results) {
      func::FuncOp::create(builder, name,
                           builder.getFunctionType(inputs, results))
          .setPrivate();
    };
    declare(kEmulatorBarrier, {}, {});
    declare(kEmulatorShuffle, {i32, i32}, i32);
    declare(kEmulatorCheckAlignment, {index, index}, {});
    for (gpu::GPUModuleOp device : devices) {
      for (auto kernel : device.getOps<gpu::GPUFuncOp>())
        emulate(kernel, module);
      device.erase();
    }
  }
};
} // namespace
