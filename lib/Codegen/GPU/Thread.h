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
  SmallVector<Vector, 2> vectors = {};
  /// Which of the slots in shared memory it is staged in.
  Index slot = {};
  /// The statistics so far.
  Values known = {};

  /// Returns whether element `lane` of `vector` exists, given that the first
  /// does.
  Index has(const Vector &vector, int64_t lane) const {
    return end - vector.column > lane;
  }
};

using Rows = SmallVector<Row, 2>;

struct Thread : ScheduledKernel {
  Thread(const Layout &layout, const TileGeometry &geometry, const Place &place)
      : ScheduledKernel(*layout.kernel, place.schedule), layout(layout),
        geometry(geometry), place(place), shared(*this),
        builder(place.member.getBuilder()) {}

  const KernelOperand &getOperand(size_t i) const {
    return kernel.getOperands()[i];
  }

  const Layout &layout;
  const TileGeometry &geometry;
  Place place;
  SharedLayout shared;
  ImplicitLocOpBuilder &builder;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_THREAD_H
