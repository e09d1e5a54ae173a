//===- Twofold.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Numbers carried as the sum of two floats. An error in the argument of exp is
// magnified by that argument, a hundredfold in the tails, so the argument needs
// more digits than the result.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_TWOFOLD_H
#define ACT_LIB_CODEGEN_MATH_TWOFOLD_H

#include "act/Dialect/Act/Scalar/Scalar.h"

#include <cmath>

namespace mlir::act {

/// The number `high + low`. `low` is null where `high` is exact, and may be NaN
/// where `high` is infinite.
struct Twofold {
  Scalar high;
  Scalar low = {};
};

inline Twofold operator-(const Twofold &x) {
  return {-x.high, x.low ? -x.low : x.low};
}

inline Twofold operator+(const Twofold &a, const Twofold &b) {
  // Knuth's error-free sum.
  Scalar sum = a.high + b.high;
  Scalar partOfB = sum - a.high;
  Scalar error = (a.high - (sum - partOfB)) + (b.high - partOfB);
  for (Scalar low : {a.low, b.low})
    if (low)
      error = error + low;
  return {sum, error};
}

inline Twofold operator*(const Twofold &a, const Twofold &b) {
  Scalar product = a.high * b.high;
  Scalar error = fma(a.high, b.high, -product);
  if (a.low)
    error = fma(a.low, b.high, error);
  if (b.low)
    error = fma(a.high, b.low, error);
  return {product, error};
}

/// Returns `number` in the type of `like`.
inline Twofold getTwofoldConstant(Scalar like, double number) {
  Scalar high = like.constant(number);
  double rest = number - *high.getConstant();
  return {high,
          rest == 0 || !std::isfinite(rest) ? Scalar() : like.constant(rest)};
}

/// Returns `a * b + number`, in half the steps of a product and a sum.
inline Twofold multiplyAdd(const Twofold &a, const Twofold &b, double number) {
  // With its last 8 bits clear, the head less the sum is exact unless the sum
  // is far smaller than the head, or 256 times as large.
  int shift = 15 - std::ilogb(number);
  double head = std::ldexp(std::rint(std::ldexp(number, shift)), -shift);
  Scalar sum = fma(a.high, b.high, a.high.constant(head));
  Scalar error = fma(a.high, b.high, head - sum) + (number - head);
  if (a.low)
    error = fma(a.low, b.high, error);
  if (b.low)
    error = fma(a.high, b.low, error);
  return {sum, error};
}

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_TWOFOLD_H
