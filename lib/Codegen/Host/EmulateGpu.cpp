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
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_EMULATEGPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
/// Replaces the ops that only a GPU has, in one function.
class Emulation {
public:
  Emulation(SymbolTable &symbols, Value blockId, Value threadId)
      : symbols(symbols), blockId(blockId), threadId(threadId),
        builder(blockId.getLoc(), blockId.getContext()) {}

  void replace(Operation *op);

private:
  /// Calls a function of the emulator, and declares it if that is new.
  Value call(StringRef hook, ValueRange operands = {}, Type result = nullptr);

  template <typename OpTy>
  void checkAlignment(OpTy op);
  Value shuffle(gpu::ShuffleOp op);
  Value isAnyInWarp(Value truth);
  Value getSharedMemory(MemRefType type);
  void copy(nvgpu::DeviceAsyncCopyOp op);

  SymbolTable &symbols;
  Value blockId;
  Value threadId;
  ImplicitLocOpBuilder builder;
};
} // namespace

Value Emulation::call(StringRef hook, ValueRange operands, Type result) {
  TypeRange results = result ? TypeRange(result) : TypeRange();
  if (!symbols.lookup(hook)) {
    auto declaration = func::FuncOp::create(
        builder.getLoc(), hook,
        builder.getFunctionType(operands.getTypes(), results));
    declaration.setPrivate();
    symbols.insert(declaration);
  }
  auto op = func::CallOp::create(builder, hook, results, operands);
  return result ? op.getResult(0) : Value();
}

/// Has the emulator check the alignment that `op` claims, which a GPU enforces
/// and a CPU may not, and then withdraws the claim.
template <typename OpTy>
void Emulation::checkAlignment(OpTy op) {
  if (!op.getAlignment())
    return;
  Index address = buildAddress(builder, op.getBase(), op.getIndices());
  call(kEmulatorCheckAlignment,
       {address, address.constant(*op.getAlignment())});
  op.removeAlignmentAttr();
}

Value Emulation::shuffle(gpu::ShuffleOp op) {
  Value source = op.getOffset();
  if (op.getMode() == gpu::ShuffleMode::XOR)
    source = arith::XOrIOp::create(builder, source,
                                   Index(builder, threadId).narrow() %
                                       Index(builder, op.getWidth()));
  return call(kEmulatorShuffle, {op.getValue(), source}, source.getType());
}

Value Emulation::isAnyInWarp(Value truth) {
  constexpr int64_t kWarpSize = 32;
  Index lane = Index(builder, threadId).narrow() % kWarpSize;
  Index any(builder,
            arith::ExtUIOp::create(builder, builder.getI32Type(), truth));
  for (int64_t mask = 1; mask < kWarpSize; mask *= 2) {
    Value other =
        arith::XOrIOp::create(builder, lane, lane.constant(mask).narrow());
    any = any |
          Index(builder, call(kEmulatorShuffle, {any, other}, other.getType()));
  }
  return any != 0;
}

Value Emulation::getSharedMemory(MemRefType type) {
  Value address = call(kEmulatorSharedMemory, {},
                       LLVM::LLVMPointerType::get(type.getContext()));
  // Kernels take views of it, and so need nothing of it but the address.
  LLVMTypeConverter converter(type.getContext());
  auto descriptor = MemRefDescriptor::poison(builder, builder.getLoc(),
                                             converter.convertType(type));
  descriptor.setAllocatedPtr(builder, builder.getLoc(), address);
  descriptor.setAlignedPtr(builder, builder.getLoc(), address);
  return UnrealizedConversionCastOp::create(builder, type, Value(descriptor))
      .getResult(0);
}

void Emulation::copy(nvgpu::DeviceAsyncCopyOp op) {
  int64_t elementBytes = op.getSrc().getType().getElementTypeBitWidth() / 8;
  Index size(builder, op.getDstElements().getSExtValue());
  Index sourceSize =
      op.getSrcElements() ? Index(builder, op.getSrcElements()) : size;
  Index target = buildAddress(builder, op.getDst(), op.getDstIndices());
  Index source = buildAddress(builder, op.getSrc(), op.getSrcIndices());
  size = size * elementBytes;
  call(kEmulatorCopy, {target, source, size, sourceSize * elementBytes});
}

void Emulation::replace(Operation *op) {
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  auto finish = [&](Value replacement = nullptr) {
    if (replacement)
      op->getResult(0).replaceAllUsesWith(replacement);
    // What still uses a token is replaced in its turn.
    op->dropAllUses();
    op->erase();
  };
  TypeSwitch<Operation *>(op)
      .Case<gpu::BlockIdOp, gpu::ThreadIdOp>([&](auto id) {
        if (id.getDimension() == gpu::Dimension::x)
          finish(isa<gpu::BlockIdOp>(op) ? blockId : threadId);
      })
      .Case([&](gpu::BarrierOp) { finish(call(kEmulatorBarrier)); })
      .Case([&](NVVM::ClusterWaitOp) { finish(call(kEmulatorClusterBarrier)); })
      .Case<NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp,
            NVVM::GriddepcontrolOp>([&](auto) { finish(); })
      .Case([&](NVVM::SyncWarpOp) {
        Value zero = Index(builder, 0).narrow();
        call(kEmulatorShuffle, {zero, zero}, zero.getType());
        finish();
      })
      .Case([&](gpu::ShuffleOp exchange) {
        // These are the forms that kernels use.
        if (exchange.getType(0).isInteger(32) &&
            exchange.getValid().use_empty() &&
            (exchange.getMode() == gpu::ShuffleMode::XOR ||
             exchange.getMode() == gpu::ShuffleMode::IDX))
          finish(shuffle(exchange));
      })
      .Case([&](NVVM::VoteSyncOp vote) {
        if (vote.getKind() == NVVM::VoteSyncKind::any)
          finish(isAnyInWarp(vote.getPred()));
      })
      .Case([&](gpu::DynamicSharedMemoryOp memory) {
        finish(getSharedMemory(memory.getType()));
      })
      .Case([&](NVVM::MapaOp map) {
        finish(call(kEmulatorMapShared, op->getOperands(), map.getType()));
      })
      .Case([&](nvgpu::DeviceAsyncCopyOp request) {
        copy(request);
        finish();
      })
      .Case([&](NVVM::CpAsyncCommitGroupOp) { finish(call(kEmulatorCommit)); })
      .Case([&](NVVM::CpAsyncWaitGroupOp wait) {
        finish(call(kEmulatorWait, Index(builder, wait.getN()).getValue()));
      })
      .Case([&](gpu::ReturnOp) {
        func::ReturnOp::create(builder);
        finish();
      })
      .Case<vector::LoadOp, vector::StoreOp>(
          [&](auto access) { checkAlignment(access); });
}

/// Moves the body of `kernel` to a function of the same name.
static void emulate(gpu::GPUFuncOp kernel, SymbolTable &symbols) {
  Builder builder(kernel);
  Block &body = kernel.front();
  Value blockId = body.addArgument(builder.getIndexType(), kernel.getLoc());
  Value threadId = body.addArgument(builder.getIndexType(), kernel.getLoc());
  auto function = func::FuncOp::create(
      kernel.getLoc(), kernel.getName(),
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.getBody().takeBody(kernel.getBody());
  symbols.insert(function);

  // Shared memory is the host's like any other.
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::Builder(type).setMemorySpace(nullptr);
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  Emulation emulation(symbols, blockId, threadId);
  function.walk([&](Operation *op) { emulation.replace(op); });
}

namespace {
struct EmulateGpuPass : act::impl::EmulateGpuPassBase<EmulateGpuPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<OwningOpRef<gpu::GPUModuleOp>> devices;
    for (auto device :
         llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>())) {
      device->remove();
      devices.emplace_back(device);
    }
    module.getBody()->clear();
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
    SymbolTable symbols(module);
    for (OwningOpRef<gpu::GPUModuleOp> &device : devices)
      for (auto kernel : device->getOps<gpu::GPUFuncOp>())
        emulate(kernel, symbols);
  }
};
} // namespace
