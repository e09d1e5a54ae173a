//===- SumsWithinRows.h ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The sums that keep some loops of a row and not others, as the gradient of a
// group norm's weight keeps the channels.
//
// Which thread holds which column has nothing to do with those loops. So once
// the statistics are known the team reads the row again, from the cache, in an
// order that the extents alone decide.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_SUMSWITHINROWS_H
#define ACT_LIB_CODEGEN_GPU_SUMSWITHINROWS_H

#include "Thread.h"

namespace mlir::act {

/// Stores the parts of the kernel's sums that `row` has. The whole team takes
/// part, before it stores anything else.
void sumWithinRow(const Thread &thread, const Row &row);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_SUMSWITHINROWS_H
