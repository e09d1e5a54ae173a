//===- Statistics.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's part in the statistics of its rows and groups.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_STATISTICS_H
#define ACT_LIB_CODEGEN_GPU_STATISTICS_H

#include "Loader.h"

namespace mlir::act {

/// Takes `rows` through each round, and returns what `finish` then makes of
/// them. That may be built twice, as the branches of a condition. `parity`
/// chooses among two sets of cells in shared memory.
Values reduceRows(const Thread &thread, const Loader &loader, const Rows &rows,
                  Index parity, function_ref<Values(Rows &)> finish);

/// Returns the statistics for each of `inputs`, which are those of the vectors
/// of `row` from `first` on.
SmallVector<Values> reduceGroups(const Thread &thread, const Row &row,
                                 int64_t first, ArrayRef<Values> inputs);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_STATISTICS_H
