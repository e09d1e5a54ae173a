//===- Broadcasting.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The dialect's rules for shapes and for the type that an op computes in.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_BROADCASTING_H
#define ACT_DIALECT_ACT_IR_BROADCASTING_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::act {

/// Returns the shape of a ranked tensor; a scalar's is empty.
ArrayRef<int64_t> getShape(Type type);

/// Returns the shape of `type`, with extents of 1 before it up to `rank`.
SmallVector<int64_t> getAlignedShape(Type type, size_t rank);

/// Returns the shape that valid operands broadcast to.
SmallVector<int64_t> getBroadcastShape(TypeRange types);

/// Returns the extents of the shape that valid operands broadcast to.
SmallVector<OpFoldResult> reifyBroadcastShape(OpBuilder &builder, Location loc,
                                              ValueRange operands);

/// Returns `extents` as attributes where `type` is static, and as values where
/// it is dynamic. A result's type may know more, or less, than the operands'
/// do.
SmallVector<OpFoldResult> fitExtentsToType(OpBuilder &builder, Location loc,
                                           ArrayRef<OpFoldResult> extents,
                                           Type type);

/// Returns the extents of `tensor`, with the last divided by `divisor`.
SmallVector<OpFoldResult> reifyDividedShape(OpBuilder &builder, Location loc,
                                            Value tensor, int64_t divisor);

/// Return the type and the extents of either part that `act.split` gives.
RankedTensorType getSplitPartType(RankedTensorType packed);
SmallVector<OpFoldResult> reifySplitPartShape(OpBuilder &builder, Location loc,
                                              Value packed);

/// Returns whether a value of type `type` is repeated anywhere in `shape`.
bool isBroadcastIn(Type type, ArrayRef<int64_t> shape);

/// Returns the type in which results of types `results` are computed.
FloatType getComputeType(TypeRange operands, TypeRange results);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_IR_BROADCASTING_H
