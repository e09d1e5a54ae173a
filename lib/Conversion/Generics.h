//===- Generics.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The two forms of linalg.generic that the conversions build: maps and
// reductions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_GENERICS_H
#define ACT_LIB_CONVERSION_GENERICS_H

#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

/// Returns the map by which a value of `type` is broadcast to `shape`.
AffineMap getBroadcastMap(Type type, ArrayRef<int64_t> shape);

/// Returns the map that drops the last of `rank` loops.
AffineMap getRowMap(MLIRContext *context, unsigned rank);

/// Builds a tensor of `extents` and `elementType`. Each element is `body` of
/// the elements of `inputs` that `maps` give for it, and rounds as written.
Value buildMap(OpBuilder &builder, Location loc, ValueRange inputs,
               ArrayRef<AffineMap> maps, ArrayRef<OpFoldResult> extents,
               Type elementType, function_ref<Scalar(ArrayRef<Scalar>)> body);

/// Builds a tensor of `extents`. Each element starts from zero, and is combined
/// with all the `terms` that `kept` maps to it.
Value buildReduction(OpBuilder &builder, Location loc, Value terms,
                     AffineMap kept, ArrayRef<OpFoldResult> extents,
                     Scalar (*combine)(Scalar, Scalar));

/// Adds `tensor`, read through `map`, to the inputs of `generic`. Returns its
/// element in the body.
Value addInput(RewriterBase &rewriter, linalg::GenericOp generic, Value tensor,
               AffineMap map);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_GENERICS_H
