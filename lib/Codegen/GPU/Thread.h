//===- Thread.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the parts of the emitter know of the thread whose code they build.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_THREAD_H
#define ACT_LIB_CODEGEN_GPU_THREAD_H

#include "SharedMemory.h"
#include "Teams.h"

namespace mlir::act {

/// Some neighbouring elements of a row.
struct Vector {
  Index column;
  /// Whether its first element exists.
  Index isInside;
  /// By input: a vector or a scalar, or null while it is not in registers.
  Values inputs = {};
  unsigned section = 0;
  /// Where its section ends for the team. Null if all of the vectors exist.
  Index end = {};

  /// Returns whether element `lane` exists, given that the first does.
  Index has(int64_t lane) const { return end - column > lane; }
};

/// A thread's share of one row.
struct Row {
  /// Null for the row that stands for any, and holds the invariant inputs.
  Index number;
  Index exists;
  /// The position of column 0 in each view.
  SmallVector<Index> origin;
  /// The columns of the team. If `end` is null, all of its vectors exist.
  Index begin, end;
  /// Those of each section in turn.
  SmallVector<Vector, 2> vectors = {};
  /// Which of the slots in shared memory it is staged in.
  Index slot = {};
  /// The statistics so far, and what is derived from them.
  Values known = {};
};

using Rows = SmallVector<Row, 2>;

struct Thread : ScheduledKernel {
  Thread(const Layout &layout, const TileGeometry &geometry, const Place &place)
      : ScheduledKernel(*layout.kernel, place.schedule), layout(layout),
        geometry(geometry), place(place), shared(*this),
        builder(place.member.getBuilder()) {}

  const KernelOperand &getOperand(size_t i) const {
    return layout.getOperand(i);
  }

  /// Returns the vectors that it has of each row.
  int64_t countVectors() const {
    int64_t count = 0;
    for (unsigned section : llvm::seq(kernel.getNumSections()))
      count += schedule.getVectors(section);
    return count;
  }

  /// Gives `row` its vectors, for a team that starts at `column`.
  void placeVectors(Row &row, Index column) const {
    row.begin = column;
    row.vectors.clear();
    for (unsigned section : llvm::seq(kernel.getNumSections())) {
      Index end = row.end;
      if (kernel.getNumSections() > 1)
        end = min(end, geometry.fit(layout.getLength(section)));
      for (int64_t i : llvm::seq(schedule.getVectors(section))) {
        Index own = column + place.getOffset(i, section);
        row.vectors.push_back({own, end ? row.exists & (own < end) : row.exists,
                               Values(kernel.getNumInputs()), section, end});
      }
    }
  }

  /// Builds a barrier among the threads of a `block` team.
  void syncTeam() const { syncBlocks(builder, bool(place.clusterSize)); }

  const Layout &layout;
  const TileGeometry &geometry;
  Place place;
  SharedLayout shared;
  ImplicitLocOpBuilder &builder;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_THREAD_H
