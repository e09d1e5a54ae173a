//===- Formulas.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The formula of each activation and norm. Lowering, gradients and constant
// folding all come from these.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Scalar/Scalar.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::act;

Scalar GoluOp::formula(Scalar x, Scalar alpha, Scalar beta, Scalar gamma) {
  return alpha * x * exp(-beta * exp(-gamma * x));
}

Scalar GeluOp::formula(Scalar x, Approximation approximate) {
  if (approximate == Approximation::None)
    return x * normalCdf(x);
  // (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel for negative u.
  constexpr double kSlope =
      2 * llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi;
  return x * sigmoid(x * (kSlope + kSlope * 0.044715 * (x * x)));
}

Scalar GeluMulOp::formula(Scalar gate, Scalar up, Approximation approximate) {
  return GeluOp::formula(gate, approximate) * up;
}

Scalar SiluOp::formula(Scalar x, Scalar alpha) {
  return x * sigmoid(alpha * x);
}

Scalar SiluMulOp::formula(Scalar gate, Scalar up) {
  return gate * sigmoid(gate) * up;
}

Scalar SiluMulClampOp::formula(Scalar gate, Scalar up, Scalar limit,
                               Scalar alpha, Scalar offset) {
  return SiluOp::formula(min(gate, limit), alpha) *
         (clamp(up, -limit, limit) + offset);
}

Scalar ModulateOp::formula(Scalar x, Scalar scale, Scalar shift) {
  return x * (1 + scale) + shift;
}

Scalar RmsNormOp::formula(Scalar x, Scalar weight, Scalar bias,
                          double epsilon) {
  return x * rsqrt(mean(x * x) + epsilon) * weight + bias;
}

Scalar LayerNormOp::formula(Scalar x, Scalar weight, Scalar bias,
                            double epsilon) {
  // `rest` is what rounding the mean left in the differences. Taking it out of
  // the variance afterwards spares their squares the wait for it. Only rounding
  // could make that variance negative.
  Scalar d = x - mean(x);
  Scalar rest = mean(d);
  Scalar variance = abs(mean(d * d) - rest * rest);
  return (d - rest) * rsqrt(variance + epsilon) * weight + bias;
}
