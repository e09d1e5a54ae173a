//===- OpVjp.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The vector-Jacobian product of a single op.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_DIALECT_ACT_TRANSFORMS_OPVJP_H
#define ACT_LIB_DIALECT_ACT_TRANSFORMS_OPVJP_H

#include "act/Dialect/Act/Scalar/Derivatives.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

/// Builds the gradients of the operands `wrt` of `op`, from one cotangent for
/// each result. A null cotangent or gradient stands for zero. Fails with a
/// diagnostic if there is no rule.
FailureOr<SmallVector<Value>> buildOpVjp(OpBuilder &builder, Operation *op,
                                         ArrayRef<Value> cotangents,
                                         ArrayRef<int64_t> wrt);

/// Builds zeros of the type and shape of `like`.
Value buildZerosLike(OpBuilder &builder, Value like);

// What the rules in several files share.

/// Creates an act.map for the gradients of `inputs[wrt]`. `function` gives one
/// output for each cotangent that is not null. An input on which no output
/// depends gets a null gradient.
FailureOr<SmallVector<Value>> buildScalarVjp(OpBuilder &builder, Location loc,
                                             ArrayRef<Value> cotangents,
                                             ValueRange inputs,
                                             ArrayRef<int64_t> wrt,
                                             ScalarFunction function);

/// Applies the elementwise `op` to scalars. Every float in it becomes `like`'s
/// type, since a gradient is computed in one type and rounded once.
SmallVector<Scalar> applyToScalars(Operation *op, ArrayRef<Scalar> operands,
                                   Scalar like);

/// Returns those of `outputs` that have a cotangent.
SmallVector<Scalar> selectUsed(ArrayRef<Scalar> outputs,
                               ArrayRef<Value> cotangents);

Scalar findFloat(ArrayRef<Scalar> scalars);

/// Makes inputs of the scalars that the body of the map `op` takes from around
/// it, so that they can get gradients.
void passCaptures(linalg::GenericOp op);

/// As `buildOpVjp`.
FailureOr<SmallVector<Value>> buildGenericVjp(OpBuilder &builder,
                                              linalg::GenericOp op,
                                              ArrayRef<Value> cotangents,
                                              ArrayRef<int64_t> wrt);

/// Returns the gradient of operand `index` of a slice, an insertion or a
/// reshape, or null if `op` is none.
Value buildViewVjp(OpBuilder &builder, Operation *op, Value cotangent,
                   int64_t index);

} // namespace mlir::act

#endif // ACT_LIB_DIALECT_ACT_TRANSFORMS_OPVJP_H
