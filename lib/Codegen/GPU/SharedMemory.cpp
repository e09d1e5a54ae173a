//===- SharedMemory.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How a schedule lays out a block's shared memory, and accesses to it.
//
//===----------------------------------------------------------------------===//

#include "SharedMemory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the offset of `bytes` more in a region of `size`.
static int64_t reserve(int64_t &size, int64_t bytes) {
  return std::exchange(size, size + llvm::alignTo(bytes, kMaxVectorBytes));
}

int64_t act::getSumPitch(ScheduleAttr schedule) {
  int64_t strip =
      schedule.getLanes() * schedule.getVectors() * schedule.getWidth();
  return strip + strip / ScheduleAttr::kColumnsPerPart;
}

/// Returns the size of a slot in which each lane has `numVectors` of `operand`.
/// Shifted, the lanes of each row touch one more aligned vector.
static int64_t getSlotBytes(const ScheduledKernel &scheduled,
                            const KernelOperand &operand, int64_t numVectors) {
  int64_t numSpans =
      scheduled.isShifted() ? kWarpSize / scheduled.getFewestLanes() : 0;
  return kWarpSize * numVectors * scheduled.getVectorBytes(operand) +
         numSpans * kMaxVectorBytes;
}

SharedLayout::SharedLayout(const ScheduledKernel &scheduled) {
  const Kernel &kernel = scheduled.kernel;
  ScheduleAttr schedule = scheduled.schedule;
  if (schedule.getTeam() == TeamKind::Block) {
    for (const Statistic &statistic : kernel.getStatistics())
      if (!statistic.group)
        rowCellsBytes += schedule.getRows() * scheduled.getMostSegments() *
                         statistic.combiner.getType().getIntOrFloatBitWidth() /
                         8;
    alternatesRowCells = schedule.loopsOverRows() && !scheduled.rereads() &&
                         kernel.countUsualRounds() == 1;
    rowCells =
        reserve(blockBytes, rowCellsBytes * (alternatesRowCells ? 2 : 1) *
                                (kWarpSize / schedule.getWarpLanes()));
  }

  int64_t numSlots = schedule.getRows() *
                     (schedule.loopsOverRows() ? schedule.getStages() : 1);
  int64_t widestSum = 0, exchangeBytes = 0;
  for (const KernelOperand &operand : kernel.getOperands()) {
    bool isInput = operand.role == KernelOperand::Role::Input;
    int64_t elements = 0;
    if (isInput && schedule.getAccess() == AccessKind::Transposed &&
        operand.usesAllLoops())
      elements = schedule.getTileRows() * schedule.getTileCols();
    blockSlots.push_back(
        reserve(blockBytes, elements * operand.getElementBytes()));

    int64_t slot = isInput && scheduled.isStaged(operand)
                       ? getSlotBytes(scheduled, operand, schedule.getVectors())
                       : 0;
    warpSlotBytes.push_back(slot);
    warpSlots.push_back(reserve(
        warpBytes, scheduled.isInvariant(operand) ? slot : slot * numSlots));

    if (!isInput && scheduled.isExchanged(operand))
      exchangeBytes =
          std::max(exchangeBytes,
                   getSlotBytes(scheduled, operand,
                                std::min<int64_t>(schedule.getVectors(), 2)));
    if (operand.role == KernelOperand::Role::Sum)
      widestSum = std::max(widestSum, operand.getElementBytes());
  }
  exchangeSlot = reserve(warpBytes, exchangeBytes);
  if (schedule.getTeam() == TeamKind::Tile)
    sumCells = reserve(blockBytes, schedule.getRowLanes() *
                                       getSumPitch(schedule) * widestSum);
}

View act::viewShared(Index offset, Type type) {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  auto getType = [&](Type element, ArrayRef<int64_t> shape) {
    return MemRefType::get(
        shape, element, MemRefLayoutAttrInterface(),
        gpu::AddressSpaceAttr::get(type.getContext(),
                                   gpu::AddressSpace::Workgroup));
  };
  Value bytes = gpu::DynamicSharedMemoryOp::create(
      builder, getType(builder.getI8Type(), ShapedType::kDynamic));
  return {memref::ViewOp::create(builder, getType(type, {}), bytes,
                                 offset.constant(0), ValueRange()),
          (offset / (type.getIntOrFloatBitWidth() / 8)).widen(),
          {}};
}

void act::syncWarp(ImplicitLocOpBuilder &builder) {
  NVVM::SyncWarpOp::create(
      builder, arith::ConstantIntOp::create(builder, -1, /*width=*/32));
}

void act::arriveInCluster(ImplicitLocOpBuilder &builder, bool releases) {
  if (releases)
    NVVM::ClusterArriveOp::create(builder, /*aligned=*/nullptr);
  else
    NVVM::ClusterArriveRelaxedOp::create(builder, /*aligned=*/nullptr);
}

void act::waitForCluster(ImplicitLocOpBuilder &builder) {
  NVVM::ClusterWaitOp::create(builder, /*aligned=*/nullptr);
}

void act::syncBlocks(ImplicitLocOpBuilder &builder, bool inCluster) {
  if (!inCluster)
    return (void)gpu::BarrierOp::create(builder);
  arriveInCluster(builder);
  waitForCluster(builder);
}

void act::storeInCluster(const View &shared, Index position, Index rank,
                         Value value) {
  ImplicitLocOpBuilder &builder = position.getBuilder();
  auto getPointer = [&](NVVM::NVVMMemorySpace space) {
    return LLVM::LLVMPointerType::get(builder.getContext(),
                                      static_cast<unsigned>(space));
  };
  Index address =
      View{shared.base, shared.offset + position.widen(), {}}.getAddress();
  Value own = LLVM::IntToPtrOp::create(
      builder, getPointer(NVVM::NVVMMemorySpace::Shared),
      arith::IndexCastUIOp::create(builder, builder.getI64Type(),
                                   address.getValue())
          .getResult());
  LLVM::StoreOp::create(
      builder, value,
      NVVM::MapaOp::create(builder,
                           getPointer(NVVM::NVVMMemorySpace::SharedCluster),
                           own, rank.narrow()));
}
