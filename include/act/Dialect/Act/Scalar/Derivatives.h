//===- Derivatives.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Differentiation of scalar expressions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_SCALAR_DERIVATIVES_H
#define ACT_DIALECT_ACT_SCALAR_DERIVATIVES_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// Builds outputs from inputs, on the inputs' builder.
using ScalarFunction = function_ref<SmallVector<Scalar>(ArrayRef<Scalar>)>;

/// Builds the sum of `cotangents[i]` times the derivative of output `i` of
/// `function` with respect to `inputs[wrt]`. What `function` builds is left in
/// place, whether or not the derivative uses it. If it sees its row, the result
/// includes what reaches this point from the others. Outputs that `arePerRow`
/// count once for the row, and not at each point.
///
/// Fails, with a diagnostic at that op, if an op on the way has no rule.
FailureOr<Scalar> pullBack(ScalarFunction function, ArrayRef<Scalar> inputs,
                           unsigned wrt, ArrayRef<Scalar> cotangents,
                           bool arePerRow = false);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_SCALAR_DERIVATIVES_H
