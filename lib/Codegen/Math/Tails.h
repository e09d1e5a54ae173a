//===- Tails.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the precise and the coarse functions with exponential tails share.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_TAILS_H
#define ACT_LIB_CODEGEN_MATH_TAILS_H

#include "act/Dialect/Act/Scalar/Scalar.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::act {

/// The peak of the normal density.
inline constexpr double kInvSqrt2Pi =
    llvm::numbers::inv_sqrt2 * llvm::numbers::inv_sqrtpi;

/// The number `value * scale`, where both are finite and `value` is 0 if
/// `scale` is. A tail underflows long before its product with x does, so its
/// scale is kept apart and applied last.
struct Scaled {
  Scalar value;
  Scalar scale = {};

  Scalar materialize() const;
  bool isSquare() const { return value.getValue() == scale.getValue(); }
};

/// sigmoid(z), sigmoid(-z) and their product, which share nearly all their
/// work.
struct Sigmoids {
  Scaled direct;
  Scaled mirrored;
  Scaled slope;
};

Scalar evaluatePolynomial(ArrayRef<double> coefficients, Scalar x);

/// Returns 1 / x to within an ULP, for a normal x with a normal reciprocal. It
/// is marked `fastmath<afn>`, for the GPU's fast instruction.
Scalar reciprocal(Scalar x);

/// Returns `tail` where `inTail` holds, and 1 - `tail` elsewhere.
Scaled reflect(Scalar inTail, const Scaled &tail);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_TAILS_H
