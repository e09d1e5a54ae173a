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

#include "../Kernel/Kernel.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::act {

/// Returns the generic that defines `value` if it is a map: one whose loops are
/// all parallel, and which writes its results without reading them.
linalg::GenericOp getDefiningMap(Value value);

/// Returns whether `op` adds its one input to zeros, or takes its maximum with
/// zeros over each row or group.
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

/// For each generic, a key that two share if their loops have equal extents.
using Spaces = DenseMap<Operation *, SmallVector<void *>>;

/// Step 3. Replaces the generics by one for each iteration space and each round
/// of reductions, and gives statistics generics of their own.
Spaces mergeGenerics(func::FuncOp function);

/// Step 4. Marks the generics that can be one kernel with their statistics.
void formRowKernels(func::FuncOp function, const Spaces &spaces);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_FUSION_H
