//===- Generics.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The two forms of linalg.generic that conversion builds, and that gradients
// and fusion start from: maps and reductions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_TRANSFORMS_GENERICS_H
#define ACT_DIALECT_ACT_TRANSFORMS_GENERICS_H

#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::act {

class TileScalesOp;

/// Returns whether `op` is a map: it writes its results in the order of its
/// loops without reading them, and each index of an input is a loop, or 0 where
/// there is no other.
bool isMap(linalg::GenericOp op);

/// If `op` is a reduction, returns the op that is its body. A reduction
/// combines one input over whole dimensions, and keeps the others in order. It
/// starts from a constant that may be combined in any number of times.
Operation *getCombiner(linalg::GenericOp op);

/// Returns whether `op` is associative and commutative, rounding aside.
bool isCombiner(Operation *op);

/// Returns the one number that `tensor` is filled with, or null.
TypedAttr getFillValue(Value tensor);

/// Returns the map by which a value of `type` is broadcast to `shape`.
AffineMap getBroadcastMap(Type type, ArrayRef<int64_t> shape);

/// Returns whether each result of `map` is 0, or a loop that no other result
/// is. Unlike a projected permutation, it may have more results than loops.
bool picksLoops(AffineMap map);

/// Inverts a map that picks loops. Those that it does not pick become 0.
AffineMap invertPicking(AffineMap map);

/// Returns the map that drops the last of `rank` loops.
AffineMap getRowMap(MLIRContext *context, unsigned rank);

SmallVector<OpFoldResult> getLoopExtents(OpBuilder &builder,
                                         linalg::GenericOp op);

/// Builds a tensor of `extents` and `elementType`. Each element is `body` of
/// the elements of `inputs` that `maps` give for it, and rounds as written.
Value buildMap(OpBuilder &builder, Location loc, ValueRange inputs,
               ArrayRef<AffineMap> maps, ArrayRef<OpFoldResult> extents,
               Type elementType, function_ref<Scalar(ArrayRef<Scalar>)> body);

/// Builds a tensor of `extents` that has the elements which `map` gives.
Value buildView(OpBuilder &builder, Location loc, Value source, AffineMap map,
                ArrayRef<OpFoldResult> extents);

/// Builds a tensor of `extents` of what `value` is in the body of `op`, which
/// needs only the inputs and inits that it depends on.
Value buildMapOf(OpBuilder &builder, linalg::GenericOp op, Value value,
                 ArrayRef<OpFoldResult> extents);

/// Builds a tensor of `extents`. Each element is `start`, or zero, combined
/// with all the `terms` that `kept` maps to it.
Value buildReduction(OpBuilder &builder, Location loc, Value terms,
                     AffineMap kept, ArrayRef<OpFoldResult> extents,
                     function_ref<Scalar(Scalar, Scalar)> combine,
                     TypedAttr start = {});

/// Builds the sum of two scalars, for `buildReduction`.
inline Scalar add(Scalar lhs, Scalar rhs) { return lhs + rhs; }

/// Adds `tensor`, read through `map`, to the inputs of `generic`. Returns its
/// element in the body.
Value addInput(RewriterBase &rewriter, linalg::GenericOp generic, Value tensor,
               AffineMap map);

/// Returns `tensor` as one of `type`, which may know more or less of its shape.
Value castTo(OpBuilder &builder, Value tensor, Type type);

/// Returns the extents that `op` gives, unless they are the data of a tensor.
std::optional<SmallVector<OpFoldResult>>
getReshapedExtents(OpBuilder &builder, tensor::ReshapeOp op);

/// Rewrites `op` as maps and reductions, if it can.
void normalizeGeneric(RewriterBase &rewriter, linalg::GenericOp op);

/// Builds the result of `op` from a padding, reshapes and a transpose.
Value expandTiles(OpBuilder &builder, TileScalesOp op);

/// Does what --act-normalize-tensor-ops does.
void normalizeTensorOps(Block &block);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_TRANSFORMS_GENERICS_H
