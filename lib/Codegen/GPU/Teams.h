//===- Teams.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which threads take which points: the size of a launch, and each thread's
// place.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_TEAMS_H
#define ACT_LIB_CODEGEN_GPU_TEAMS_H

#include "TileGeometry.h"

namespace mlir::act {

/// What one thread takes.
struct Place {
  /// Returns the column of this thread's vector `i`, counted from that at which
  /// its team starts.
  Index getOffset(int64_t i, unsigned section = 0) const {
    return getSpanOffset(section) + getOffsetInSpan(i, section);
  }

  /// A span is the neighbouring vectors that `spanLanes` neighbouring threads
  /// hold between them.
  Index getSpanOffset(unsigned section = 0) const;
  Index getOffsetInSpan(int64_t i, unsigned section = 0) const;
  Index getLane() const;

  ScheduleAttr schedule;
  Tile tile;
  /// The last block may have more teams than there are tiles.
  Index exists;
  /// This thread's number among the `size` that share its row.
  Index member;
  Index size;
  Index spanLanes;
  /// Which of the rows that the block takes side by side is this thread's.
  Index rowLane;
  Index threadId;
  /// For a team that may have several blocks.
  Index clusterSize = {};
  /// The number of the team whose rows this one prefetches, if it does so.
  Index successor = {};
};

/// The host's share of the arithmetic.
class Teams {
public:
  Teams(const Layout &layout, const ScheduledKernel &scheduled);

  /// Returns whether the teams hold their rows, and the indices their numbers.
  Index fit() const { return fits; }

  Place locate(Index blockId, Index threadId) const;

  /// A `flat` team takes whole blocks only. A few more blocks take what is
  /// left, an element a thread: this is their place, under `schedule`.
  Place locateLeftover(ScheduleAttr schedule, Index blockId,
                       Index threadId) const;

  TileGeometry geometry;
  Index gridSize;
  Index blockSize;
  /// Null unless the schedule has clusters.
  Index clusterSize;

private:
  void sizeFlat();
  void sizeAcrossBlocks(const Layout &layout);
  void sizeBlocks(const Layout &layout);

  ScheduleAttr schedule;
  bool hasLiveRows;
  Index fits;
  /// The threads of one row.
  Index teamSize;
  /// For a `warp` team.
  Index log2TeamSize;
  /// Divides a thread's number by another `teamSize`, or a block's by
  /// `clusterSize`.
  std::optional<Divisor> divisor;
  /// What has work: the blocks of a `flat` team, the teams of a block, and
  /// otherwise the threads.
  Index numBusy;
  /// The teams between one and its successor, or null.
  Index lead;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TEAMS_H
