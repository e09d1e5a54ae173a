//===- Exponentials.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, from arithmetic alone.
//
// The full-precision forms take f32 or f64. The coarse forms take f32, and use
// the GPU's fast exp2. Both use its fast reciprocal, which the first correct.
// These two ops are marked `fastmath<afn>`.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H
#define ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H

#include "Twofold.h"

namespace mlir::act {

/// The number `value * scale`, where both are finite and `value` is 0 if
/// `scale` is. A tail underflows long before its product with x does, so its
/// scale is kept apart and applied last.
struct Scaled {
  Scalar value;
  Scalar scale = {};

  Scalar materialize() const;
};

struct ScaledTwofold {
  Twofold value;
  Scalar scale;

  Twofold materialize() const {
    return {value.high * scale, value.low * scale};
  }
};

/// sigmoid(z), sigmoid(-z) and their product, which share nearly all their
/// work.
struct Sigmoids {
  Scaled direct;
  Scaled mirrored;
  Scaled slope;
};

Scalar evaluatePolynomial(ArrayRef<double> coefficients, Scalar x);

Scaled buildExp(const Twofold &z);
/// Is about 64 times as precise as one float could be.
ScaledTwofold buildTwofoldExp(const Twofold &z);
/// Returns exp(-exp(z)).
Scaled buildDoubleExp(const Twofold &z);
/// Returns exp(factor * exp(z)) in f32. Its exponent is off by less than an ULP
/// of the factor or of z would change.
Scaled buildDoubleExp(Scalar factor, const Twofold &z);
/// Returns the exp(z) of that form, with which it shares nearly all its work.
Scaled buildInnerExp(const Twofold &z);
Sigmoids buildSigmoid(const Twofold &z);
Scaled buildNormalPdf(Scalar x);
Scaled buildNormalCdf(Scalar x);
/// Returns cdf(x) + x * pdf(x), whose terms have one scale in the tail.
Scaled buildNormalSlope(Scalar x);
/// Returns erfc(|x|) / 2.
Scaled buildErrorTail(Scalar x);

/// The fast exp2, for a target that lacks one. It too flushes tiny results.
Scalar buildExp2Estimate(Scalar x);
Scaled buildCoarseExp(Scalar z);
Sigmoids buildCoarseSigmoid(Scalar z);
Scaled buildCoarseNormalPdf(Scalar x);
/// Keeping the scale apart costs two instructions, which only a large factor
/// can show in a 16-bit result.
Scaled buildCoarseNormalCdf(Scalar x, bool keepsScale);
/// Returns cdf(x) + x * pdf(x), without the cancellation at its root.
Scaled buildCoarseNormalSlope(Scalar x);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H
