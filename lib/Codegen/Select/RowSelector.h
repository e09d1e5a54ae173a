//===- RowSelector.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the rules for kernels whose teams take whole rows have in common.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_SELECT_ROWSELECTOR_H
#define ACT_LIB_CODEGEN_SELECT_ROWSELECTOR_H

#include "Selection.h"

namespace mlir::act {

/// A schedule of whole rows, to be changed step by step.
struct RowSchedule : Schedule {
  RowSchedule(const Selection &selection, AccessKind access, int64_t numVectors,
              int64_t numRows)
      : Schedule(
            selection.start(TeamKind::Block, access, ScheduleAttr::kRowWidth)) {
    vectors = numVectors;
    rows = numRows;
    tileRows =
        selection.kernel.getSums().empty() || selection.kernel.sumsWithinRows()
            ? rows
            : 0;
    maxBlockSize = 512;
  }

  RowSchedule &inWarps() {
    // A GPU starts blocks too slowly for each to take one narrow row.
    team = TeamKind::Warp;
    return inBlocksOf(128);
  }
  RowSchedule &inBlocksOf(int64_t threads) {
    blockSize = threads;
    maxBlockSize = 0;
    return *this;
  }
  /// Returns the threads that a block may have with `count` registers each.
  static int64_t countThreads(int64_t count) {
    // Each quarter of a multiprocessor holds whole warps.
    constexpr int64_t kGranule = 4 * kWarpSize;
    return TargetAttr::kRegisters / count / kGranule * kGranule;
  }
  /// Limits a thread's registers, and with them the size of a block.
  RowSchedule &withRegisters(int64_t count,
                             int64_t mostThreads = TargetAttr::kMaxBlockSize) {
    registers = count;
    if (team == TeamKind::Block)
      maxBlockSize = std::min(mostThreads, countThreads(count));
    return *this;
  }
  /// Loops over `count` rows, or with 0 over a team's share of all.
  RowSchedule &looping(int64_t numStages, int64_t count = 0) {
    stages = numStages;
    tileRows = count;
    return *this;
  }
  RowSchedule &keeping(StorageKind rowsIn, StorageKind invariantsIn) {
    storage = rowsIn;
    invariants = invariantsIn;
    asyncCopy |=
        rowsIn == StorageKind::Shared || invariantsIn == StorageKind::Shared;
    return *this;
  }
  /// Without a loop, asks the L2 cache for the rows of a later team.
  RowSchedule &prefetching() {
    stages = 2;
    return *this;
  }
  RowSchedule &staged() {
    asyncCopy = true;
    return *this;
  }
  RowSchedule &inClusters(int64_t size) {
    clusterSize = size;
    return *this;
  }
};

class RowSelector {
public:
  explicit RowSelector(Selection &selection);

  void run();

private:
  RowSchedule aligned(int64_t vectors, int64_t rows = 1) const {
    return {selection, AccessKind::Aligned, vectors, rows};
  }
  RowSchedule shifted(int64_t vectors, int64_t rows = 1) const {
    return {selection, AccessKind::Shifted, vectors, rows};
  }
  /// Adds a variant, with no more threads than there is shared memory for.
  void add(StringRef name, Schedule schedule, Guard guard = {});
  /// Adds one for the widths at which whole warps would have many idle lanes.
  void addHalves(StringRef name, Schedule schedule);

  bool isMostlyRead() const;
  bool quantizesRegion() const;
  /// Returns whether `tile-cols` sets the columns that a team takes at a time.
  bool takesTiles() const {
    return options.tileCols && kernel.onlyStoresStatistics();
  }

  void addSpread();
  void addAligned();
  void addShifted();
  void addAlignedWithSums();
  void addShiftedWithSums();
  void addStreaming();
  void addNarrowSections();
  void addSections();
  void addAsAsked();
  void addLong();

  Selection &selection;
  const Kernel &kernel;
  const TilingOptions &options;
  int64_t numSums;
  int64_t numRounds;
  /// Of one column, in the inputs that vary with the row and in the others.
  int64_t rowBytes;
  int64_t invariantBytes;
  int64_t clusterSize;
};

inline constexpr StorageKind kInRegisters = StorageKind::Registers;
inline constexpr StorageKind kInShared = StorageKind::Shared;
inline constexpr StorageKind kReread = StorageKind::Reread;

/// The columns that a multiprocessor holds with 168 registers a thread, and
/// with 128, at two vectors a thread.
inline constexpr int64_t kRoomyColumns = 6144;
inline constexpr int64_t kTightColumns = 8192;

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_SELECT_ROWSELECTOR_H
