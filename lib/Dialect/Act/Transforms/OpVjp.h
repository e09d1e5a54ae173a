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

#include "mlir/IR/Builders.h"

namespace mlir::act {

/// Builds the gradients of the operands `wrt` of `op`, from one cotangent for
/// each result. A null cotangent or gradient stands for zero. Fails with a
/// diagnostic if there is no rule.
FailureOr<SmallVector<Value>> buildOpVjp(OpBuilder &builder, Operation *op,
                                         ArrayRef<Value> cotangents,
                                         ArrayRef<int64_t> wrt);

/// Builds zeros of the type and shape of `like`.
Value buildZerosLike(OpBuilder &builder, Value like);

} // namespace mlir::act

#endif // ACT_LIB_DIALECT_ACT_TRANSFORMS_OPVJP_H
