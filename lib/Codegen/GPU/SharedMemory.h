//===- SharedMemory.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How a schedule lays out a block's shared memory, and accesses to it.
//
// A region for the whole block comes first, and then one for each warp. So
// every offset is a constant, and only the total depends on the block's size.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_SHAREDMEMORY_H
#define ACT_LIB_CODEGEN_GPU_SHAREDMEMORY_H

#include "../Kernel/Layout.h"
#include "Schedule.h"

namespace mlir::act {

/// Offsets and sizes are in bytes, and multiples of the widest access.
struct SharedLayout {
  explicit SharedLayout(const ScheduledKernel &scheduled);

  template <typename Number>
  Number getBytes(Number blockSize) const {
    return blockSize / kWarpSize * warpBytes + blockBytes;
  }

  /// The cells in which the threads of a row meet. Each team has its own, and
  /// where one round of reductions repeats two, to use in turn.
  int64_t rowCells = 0;
  int64_t rowCellsBytes = 0;
  bool alternatesRowCells = false;
  /// The cells in which the threads of a tile join a sum.
  int64_t sumCells = 0;
  /// By input: its tile, if it may be transposed.
  SmallVector<int64_t> blockSlots;
  int64_t blockBytes = 0;

  /// By staged input: its first slot, and the size of one. It has a slot for
  /// each row of each stage, or only one if it is invariant.
  SmallVector<int64_t> warpSlots;
  SmallVector<int64_t> warpSlotBytes;
  /// The slot through which lanes exchange what they store.
  int64_t exchangeSlot = 0;
  int64_t warpBytes = 0;
};

/// The cells in a row of `SharedLayout::sumCells`. A gap after each part's
/// columns spreads the parts over the banks.
int64_t getSumPitch(ScheduleAttr schedule);

/// Returns shared memory from `offset` bytes on, as elements of `type`.
View viewShared(Index offset, Type type);

/// Orders the accesses to shared memory of the threads of a warp, all of which
/// must get here.
void syncWarp(ImplicitLocOpBuilder &builder);

/// The two halves of a barrier among the blocks of a cluster. Only if the first
/// `releases` does it order accesses to memory.
void arriveInCluster(ImplicitLocOpBuilder &builder, bool releases = true);
void waitForCluster(ImplicitLocOpBuilder &builder);

/// A whole barrier: among the threads of a cluster, or else of this block.
void syncBlocks(ImplicitLocOpBuilder &builder, bool inCluster);

/// Stores `value` to `shared[position]` in block `rank` of this cluster.
void storeInCluster(const View &shared, Index position, Index rank,
                    Value value);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_SHAREDMEMORY_H
