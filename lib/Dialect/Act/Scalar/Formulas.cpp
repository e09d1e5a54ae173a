//===- Formulas.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The formula of each op. Lowering, gradients and constant folding all come
// from these.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Scalar/Scalar.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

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

/// Returns `epsilon` for a row that was multiplied by `scale`. It must not
/// vanish, or a constant row would give 0 / 0.
static Scalar scaleEpsilon(double epsilon, Scalar scale) {
  return max(epsilon * scale * scale,
             scale.constant(std::min(epsilon, 0x1p-120)));
}

Scalar RmsNormOp::formula(Scalar x, Scalar weight, Scalar bias,
                          double epsilon) {
  Scalar scale = rescale(x, mean(x * x) + epsilon);
  x = x * scale;
  return x * rsqrt(mean(x * x) + scaleEpsilon(epsilon, scale)) * weight + bias;
}

/// Returns `x` less its mean, and its variance.
static std::pair<Scalar, Scalar> center(Scalar x) {
  // `rest` is what rounding the mean left in the differences. Taking it out of
  // the variance afterwards spares their squares the wait for it. Only rounding
  // could make that variance negative.
  Scalar d = x - mean(x);
  Scalar rest = mean(d);
  Scalar variance = abs(mean(d * d) - rest * rest);
  return {d - rest, variance};
}

Scalar LayerNormOp::formula(Scalar x, Scalar weight, Scalar bias,
                            double epsilon) {
  Scalar scale = rescale(x, center(x).second + epsilon);
  auto [d, variance] = center(x * scale);
  return d * rsqrt(variance + scaleEpsilon(epsilon, scale)) * weight + bias;
}

Scalar SoftmaxOp::formula(Scalar x) {
  return exp(x - peak(x)) * (1 / sumExp(x));
}

/// Returns `log(sum(exp(x))) - y`, which is NaN if the peak is infinite.
static Scalar subtractFromLogSum(Scalar x, Scalar y) {
  Scalar top = peak(x);
  return (top - y) + (logSumExp(x) + 0 * top);
}

Scalar LogSoftmaxOp::formula(Scalar x) { return -subtractFromLogSum(x, x); }

Scalar LogsumexpOp::formula(Scalar x) { return peak(x) + logSumExp(x); }

Scalar CrossEntropyOp::formula(Scalar x, Scalar label, int64_t ignoreIndex,
                               double smoothing) {
  Scalar zero = x.constant(0);
  Scalar target = sum(select(isThisColumn(label), x, zero));
  if (smoothing != 0)
    target = (1 - smoothing) * target + smoothing * mean(x);
  Scalar validity = select(isAnyColumn(label), x.constant(1), x.constant(NAN));
  return select(isLabel(label, ignoreIndex), zero,
                subtractFromLogSum(x, target) * validity);
}

Scalar RopeOp::formula(Scalar x, Scalar cos, Scalar sin, SplitLayout layout) {
  return x * cos + turn(x, layout) * sin;
}
