//===- ColumnSums.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's running totals of the kernel's sums, and their way into the parts.
//
// A thread combines the terms of its own columns in the order of its rows. In a
// tile, shared memory then joins the rows that were side by side, and if the
// sum is over columns each 32 of those, again in order. Which thread holds
// which column matters to none of this, so neither do the block's size and the
// vectors'.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_COLUMNSUMS_H
#define ACT_LIB_CODEGEN_GPU_COLUMNSUMS_H

#include "Thread.h"

namespace mlir::act {

class ColumnSums {
public:
  /// Starts from the identities.
  explicit ColumnSums(const Thread &thread);

  /// Returns whether some sum keeps the rows apart, and so is complete after
  /// each.
  bool keepsRows() const;

  /// Returns the totals of vector `i`: for each sum, one for each element.
  MutableArrayRef<Value> getTotals(int64_t i);

  /// Returns those totals combined with the kernel's `results` for `vector`,
  /// which must exist.
  Values add(const Vector &vector, ArrayRef<Value> own,
             ArrayRef<Values> results) const;

  /// Stores the sums that are complete after `row`, and starts them anew. The
  /// whole block takes part.
  void storeRow(const Row &row);

  /// Stores the others, for the columns of `row`. The whole team takes part.
  void storeParts(const Row &row);

  /// Goes on from what `storeParts` stored for an earlier row, if there was
  /// one.
  void reload(const Row &row);

  Values totals;

private:
  MutableArrayRef<Value> getTotals(int64_t i, size_t which) {
    return getTotals(i).slice(which * width, width);
  }
  const KernelOperand &getSum(size_t which) const {
    return thread.getOperand(sums[which]);
  }
  void clear(size_t which);
  Index locateOwnPart(size_t which) const;
  void storeOwnColumns(size_t which, const Row &row);
  /// `firstRow` is that of the first of the rows that are side by side.
  void joinTile(size_t which, Index firstColumn, Index firstRow);

  const Thread &thread;
  SmallVector<unsigned> sums;
  int64_t width;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_COLUMNSUMS_H
