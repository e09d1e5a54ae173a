//===- Grouping.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts the pieces of a plan into kernels, and builds those.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_GROUPING_H
#define ACT_LIB_CODEGEN_FUSION_GROUPING_H

#include "Plan.h"
#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

/// The pieces that one kernel computes. Each has its rows, and some of its
/// sections.
struct Group {
  /// The kernels that must run one after the other before it.
  unsigned level;
  Shape rows;
  SmallVector<Shape> sections;
  SmallVector<Piece *> pieces;
};

/// Returns the kernels that the results need, in an order in which they can
/// run.
SmallVector<Group, 0> groupPieces(Plan &plan, unsigned numResults);

/// Builds the kernel, and notes in its pieces' targets what it has written.
KernelOp buildKernel(OpBuilder &builder, const Group &group, const Plan &plan,
                     Extents &facts);

/// Builds an empty tensor of the type and the shape of `target`.
Value buildEmpty(OpBuilder &builder, const Target &target, Extents &facts);

/// Gives a condition to each statistic that only one side of a select needs.
void findConditions(KernelOp op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_GROUPING_H
