//===- Tasks.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Divides a kernel into tasks, which CPU threads may run in any order. Only the
// extents decide how, so no result depends on the threads.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_HOST_TASKS_H
#define ACT_LIB_CODEGEN_HOST_TASKS_H

#include "../Kernel/Layout.h"

namespace mlir::act {

/// Some columns of one row.
struct Strip {
  /// In all loops but the last.
  SmallVector<Index> coordinates;
  Index begin;
  Index end;
  /// Which part of each sum the strip adds to.
  Index part;
};

/// Returns in how many parts to keep each sum of a kernel, given the elements
/// of the largest.
Index getNumParts(const Layout &layout, Index largestSum);

/// A task is a run of cells, and no two cells write the same element. A cell
/// has one index in each outer loop that all sums use, one part of the rows
/// that the other outer loops span, and one range of columns.
class Tasks {
public:
  /// The views of the sums must have their `numParts`.
  explicit Tasks(const Layout &layout);

  Index getCount() const { return count; }

  /// Builds loops over the strips of the tasks from `begin` up to `end`.
  void forEachStrip(Index begin, Index end,
                    function_ref<void(const Strip &)> body) const;

private:
  SmallVector<Index> extents;
  SmallVector<unsigned> keptLoops;
  SmallVector<unsigned> summedLoops;
  Index numParts;
  Index numRanges;
  Index numSummedRows;
  Index rowsPerPart;
  Index numCells;
  Index cellsPerTask;
  Index count;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_HOST_TASKS_H
