//===- Exponentials.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, to the full precision of f32 or f64.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H
#define ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H

#include "Tails.h"
#include "Twofold.h"

namespace mlir::act {

struct ScaledTwofold {
  Twofold value;
  Scalar scale;

  Twofold materialize() const {
    return {value.high * scale, value.low * scale};
  }
};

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

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_EXPONENTIALS_H
