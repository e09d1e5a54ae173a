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

/// Replaces each act.scalar.mean in the body of `generic` by a sum that is
/// computed before it and becomes one of its inputs.
void extractRowMeans(RewriterBase &rewriter, linalg::GenericOp generic);

LogicalResult convertQuantize(QuantizeOp op, PatternRewriter &rewriter);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_ACTTOLINALG_LOWERINGS_H
