//===- Fusion.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The steps of --act-fuse-kernels, and the kinds of op that they leave.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_FUSION_H
#define ACT_LIB_CODEGEN_FUSION_FUSION_H

#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::act {

/// Returns the generic that defines `value` if it is a map: one whose loops are
/// all parallel, and which writes its results without reading them.
linalg::GenericOp getDefiningMap(Value value);

/// Returns the use of the term that `op` combines with its `init`, by a sum, a
/// product, a maximum or a minimum, or null if it does anything else with that
/// init.
OpOperand *getTerm(linalg::GenericOp op, OpOperand &init);

/// Returns the one number that `tensor` is filled with, or null.
FloatAttr getFillValue(Value tensor);

/// Returns whether `op` combines its one input into a tensor of numbers that
/// may be combined in any number of times: over whole dimensions, or for a
/// maximum or a minimum over groups too.
bool isReduction(linalg::GenericOp op);

/// Returns whether the reduction `op` is worth keeping in registers: it is over
/// rows or groups, and what uses it has their elements too.
bool isStatistic(linalg::GenericOp op);

/// Returns the two insertions that build `value`, if it is an empty tensor
/// filled with two halves of its last dimension or two interleaved parts.
std::optional<std::array<tensor::InsertSliceOp, 2>> matchPacking(Value value);

/// Builds a generic that copies `source`, a tensor or a scalar, to a new
/// tensor.
Value buildCopy(OpBuilder &builder, Location loc, Value source);

/// Return extents in terms of the function's arguments, so that asking for them
/// keeps no computation alive. A scalar has none.
OpFoldResult resolveExtent(OpBuilder &builder, Value tensor, unsigned dim);
SmallVector<OpFoldResult> resolveExtents(OpBuilder &builder, Value value);

/// If `op` works on the groups that a reshape cut its input's rows into, makes
/// it work on the rows, with a division in its indexing maps.
void joinGroups(RewriterBase &rewriter, linalg::GenericOp op);

/// Step 1. Leaves only maps, reductions, slices and packings on tensors, or
/// fails with a diagnostic at an op that is none of these.
LogicalResult normalizeToGenerics(func::FuncOp function);

/// Step 2. Moves slices up through maps, and packings down through maps and
/// sums. Each result then comes from maps that serve it alone.
void distributeSlices(func::FuncOp function);

/// Builds one generic for `roots`, whose generics have the same loops. It
/// recomputes all maps between them and the tensors that are stored.
linalg::GenericOp buildFused(OpBuilder &builder, ArrayRef<Value> roots);

/// What step 3 knows of a generic that it has built.
struct Merged {
  /// A key that two generics share if their loops have equal extents.
  SmallVector<void *> space;
  /// It reduces rows or groups, and the results are worth keeping in registers.
  bool hasStatistics = false;
  /// If only live rows are used, the argument that counts them.
  Value counts;
};
using MergedGenerics = DenseMap<Operation *, Merged>;

/// Step 3. Replaces the generics by one for each iteration space and each round
/// of reductions, and gives statistics generics of their own.
MergedGenerics mergeGenerics(func::FuncOp function);

/// Step 4. Replaces the generics by kernels, each of which takes all that wait
/// for each other only through statistics.
void formKernels(func::FuncOp function, const MergedGenerics &merged);

/// Replaces `members`, which are in order, by one kernel where the last is.
/// `summaries` are those that have an element for each statistic.
void buildKernel(ArrayRef<Operation *> members,
                 const DenseSet<Operation *> &summaries,
                 const MergedGenerics &merged);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_FUSION_H
