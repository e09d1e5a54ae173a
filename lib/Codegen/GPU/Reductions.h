//===- Reductions.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reductions of rows and groups across threads.
//
// A row's order depends on its length alone. Each vector of 8 elements is
// combined from left to right, starting with the identity. In each 128
// elements, vector k is then combined with vector k + 8. Those results are the
// leaves of a balanced binary tree, neighbours first, in which what lies beyond
// the row's end is the identity. A row of over 262144 elements has several such
// trees, combined from left to right. Every schedule evaluates exactly this.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_REDUCTIONS_H
#define ACT_LIB_CODEGEN_GPU_REDUCTIONS_H

#include "Thread.h"

namespace mlir::act {

/// Returns `total` combined with `term`. The sum of a product rounds once.
Value accumulate(ImplicitLocOpBuilder &builder, Combiner combiner, Value total,
                 Value term);

/// Returns, for each of the statistics at `positions`, the terms of `vector`
/// combined, or null if it is over another section. `lanes` has the kernel's
/// arguments for each of its elements.
Values reduceVector(const Thread &thread, const Vector &vector,
                    ArrayRef<Values> lanes, ArrayRef<unsigned> positions);

/// Combines `value` over each `count` neighbouring threads, a power of two up
/// to a warp. The whole warp takes part.
Value reduceLanes(Combiner combiner, Value value, Index count);

/// Returns whether `truth` holds in any thread of the warp, which all take
/// part.
Index isAnyInWarp(Index truth);

/// One round of statistics of some rows. The whole team takes part in each
/// step.
class RowReduction {
public:
  /// `cells` is the offset of shared memory that the round has to itself.
  RowReduction(const Thread &thread, ArrayRef<unsigned> round, Index cells);

  /// Returns the bytes of shared memory that it takes.
  int64_t getBytes() const { return bytes; }

  /// Takes what `reduceVector` gave for each vector of each row. The team's
  /// first vector is in segment `first` of a tree.
  void contribute(ArrayRef<SmallVector<Values>> leaves, Index first);

  /// Returns each row's statistics over the `length` columns of one tree.
  SmallVector<Values> collect(Index length) const;

private:
  /// The statistics of the round that have one combiner, and of whose
  /// sections a thread has the same number of vectors.
  struct Batch {
    Combiner combiner;
    int64_t numVectors;
    SmallVector<size_t> members;
    /// A row of cells for each member in each row, with one for each segment.
    int64_t offset = 0;
    /// In a `warp` team, the results in that order.
    Values totals = {};
  };

  View viewCells(const Batch &batch) const;
  Values reduceInWarp(const Batch &batch, ArrayRef<Value> pairs) const;
  void publish(const Batch &batch, ArrayRef<Value> pairs, Index first) const;
  Index countSegments(Index length) const;
  Values gather(const Batch &batch, Index numSegments) const;

  const Thread &thread;
  size_t roundSize;
  Index cells;
  int64_t bytes = 0;
  SmallVector<Batch, 1> batches;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_REDUCTIONS_H
