//===- Partition.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Into how many parts the rows of a sum are cut.
//
//===----------------------------------------------------------------------===//

#include "Partition.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kMultiprocessors = 132;
/// A cluster lies within one group of multiprocessors, which leaves some over.
static constexpr int64_t kClusteredMultiprocessors = 114;

static Index countTileTeams(const Kernel &kernel, Index numMatrices,
                            Index numRows, Index numColumns) {
  // Parts are written and read once more, so a tile must be tall: with 96 rows,
  // two f32 sums take 4% of a 16-bit input.
  constexpr int64_t kMinRows = 96;
  Index most = min(max(numRows / kMinRows, 1), numRows);

  constexpr int64_t kColumnsPerBlock = 128;
  constexpr int64_t kBlocksPerWave = 384;
  Index strips = max(numMatrices * ceilDiv(numColumns, kColumnsPerBlock), 1);
  Index oneWave = max((strips / 2 + kBlocksPerWave) / strips, 1);

  // A wave that is not full waits for memory once for each iteration, so there
  // a few short tiles are better.
  constexpr int64_t kRowsInFlight = 2 * ScheduleAttr::kSumLanes;
  constexpr int64_t kFewParts = 16;
  Index few = min(min(ceilDiv(numRows, kRowsInFlight), kFewParts), oneWave);

  // A scalar's parts are small, but a block takes long to join them. So there
  // are only enough waves to make up for a last one that is part full.
  if (llvm::all_of(kernel.getSums(), [&](unsigned sum) {
        return kernel.getOperands()[sum].usesNoLoop();
      })) {
    constexpr int64_t kMostWaves = 9;
    return max(min(most, ceilDiv(strips.constant(kMostWaves * kBlocksPerWave),
                                 strips)),
               few);
  }

  // Beyond some 128 parts, more only slow the kernel that adds them.
  constexpr int64_t kMaxParts = 128;
  most = min(most, kMaxParts);

  // Blocks run long, so a last wave that is part full leaves the GPU idle for a
  // while. Unless there are many waves, one is best.
  constexpr int64_t kManyWaves = 5;
  return select((numRows < kFewRows + 1) &
                    (numMatrices * numColumns < kFewColumns + 1),
                min(numRows, 1),
                select(strips * most < kManyWaves * kBlocksPerWave,
                       max(min(most, oneWave), few), most));
}

static Index countRowTeams(const Kernel &kernel, Index numMatrices,
                           Index numRows, Index numColumns) {
  WaveAttr wave = kernel.getOp().getWaveAttr();
  // What the threads of a row could hold: whole warps, or a part of one.
  Index padded = ceilDiv(numColumns, kSegment) * kSegment;
  for (int64_t part = kSegment / 2; part >= kSegment / kWarpSize; part /= 2)
    padded = select(numColumns > part, padded, padded.constant(part));
  // A multiprocessor has too few threads for all of the narrowest teams,
  // which unless the row has sections take one vector a thread.
  if (kernel.getNumSections() == 1)
    padded = select(numColumns > kSegment / 8, padded, padded * 3 / 2);
  Index perMultiprocessor = max((padded / 2 + wave.getColumns()) / padded, 1);
  Index resident = select(numColumns > wave.getLongest(),
                          padded.constant(2 * kClusteredMultiprocessors) /
                              ceilDiv(padded * 2, wave.getLongest()),
                          perMultiprocessor * kMultiprocessors);

  // Each team needs enough rows to outweigh its part. But a few parts cost less
  // than a team's wait for another row.
  constexpr int64_t kMinRows = 4;
  constexpr int64_t kColumnsPerBlock = 4 * kSegment;
  numMatrices = max(numMatrices, 1);
  Index few = max(padded.constant(kColumnsPerBlock) / padded, 1) * kFewTeams;
  Index wanted = max(numRows / kMinRows, few / numMatrices);
  return min(max(min(wanted, resident / numMatrices), 1), numRows);
}

Index act::countTeams(const ScheduledKernel &scheduled, Index numMatrices,
                      Index numRows, Index numColumns) {
  if (scheduled.schedule.takesWholeRows())
    return countRowTeams(scheduled.kernel, numMatrices, numRows, numColumns);
  return countTileTeams(scheduled.kernel, numMatrices, numRows, numColumns);
}

Index act::countTeamsAhead(const ScheduledKernel &scheduled, Index numColumns) {
  int64_t columnsAhead =
      scheduled.kernel.getOp().getWaveAttr().getColumns() * kMultiprocessors;
  return ceilDiv(numColumns.constant(columnsAhead),
                 max(numColumns * scheduled.schedule.getRows(), 1));
}
