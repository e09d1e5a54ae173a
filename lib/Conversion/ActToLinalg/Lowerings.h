//===- Lowerings.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The parts of --convert-act-to-linalg that have files of their own.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_ACTTOLINALG_LOWERINGS_H
#define ACT_LIB_CONVERSION_ACTTOLINALG_LOWERINGS_H

#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

/// Rewrites the ops in `body` that see their row in terms of sums, means, peaks
/// and turns. With `isCoarse`, exponentials need only suit 16-bit results.
void expandRowOps(RewriterBase &rewriter, Block &body, bool isCoarse);

/// Replaces each of those in the body of `generic` by a tensor that is computed
/// before it and becomes one of its inputs.
void cutAtRows(RewriterBase &rewriter, linalg::GenericOp generic);

/// Returns where the two parts of a packed tensor lie, given their extents.
std::array<SmallVector<Range>, 2> getPartRanges(Builder &builder,
                                                ArrayRef<OpFoldResult> first,
                                                ArrayRef<OpFoldResult> second,
                                                SplitLayout layout);

LogicalResult convertQuantize(QuantizeOp op, PatternRewriter &rewriter);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_ACTTOLINALG_LOWERINGS_H
