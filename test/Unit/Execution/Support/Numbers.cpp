//===- Numbers.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Floating-point formats, from their definition.
//
//===----------------------------------------------------------------------===//

#include "Numbers.h"

#include <algorithm>
#include <cmath>

using namespace actrt;
using namespace actrt::test;

namespace {
struct Format {
  explicit Format(ElementType type)
      : exponentBits(type == kF16   ? 5
                     : type == kF64 ? 11
                                    : 8),
        fractionBits(type == kF16    ? 10
                     : type == kBF16 ? 7
                     : type == kF32  ? 23
                                     : 52),
        bias((1 << (exponentBits - 1)) - 1) {}

  /// Subnormal numbers share the exponent of the smallest normal one.
  int getExponent(Real value) const {
    return std::clamp(std::ilogb(value), 1 - bias, bias);
  }

  int exponentBits;
  int fractionBits;
  int bias;
};
} // namespace

Real test::getUlp(Real value, ElementType type) {
  Format format(type);
  return std::ldexp(Real(1), format.getExponent(value) - format.fractionBits);
}

double test::roundTo(Real value, ElementType type) {
  Real ulp = getUlp(value, type);
  Real rounded = std::rint(value / ulp) * ulp;
  if (std::fabs(rounded) >= std::ldexp(Real(2), Format(type).bias))
    return rounded > 0 ? kInf : -kInf;
  return static_cast<double>(rounded);
}

uint64_t test::encode(Real value, ElementType type) {
  Format format(type);
  double magnitude = std::fabs(roundTo(value, type));
  uint64_t one = uint64_t{1} << format.fractionBits;
  uint64_t sign = std::signbit(value) ? one << format.exponentBits : 0;
  if (!std::isfinite(magnitude))
    return sign + (2 * format.bias + 1) * one +
           (std::isnan(magnitude) ? one / 2 : 0);
  return sign + (format.getExponent(magnitude) + format.bias - 1) * one +
         static_cast<uint64_t>(magnitude / getUlp(magnitude, type));
}

double test::decode(uint64_t bits, ElementType type) {
  Format format(type);
  uint64_t one = uint64_t{1} << format.fractionBits;
  uint64_t fraction = bits % one;
  int exponent = static_cast<int>(bits / one % (1U << format.exponentBits));
  double sign = bits & (one << format.exponentBits) ? -1 : 1;
  if (exponent == 2 * format.bias + 1)
    return fraction ? kNaN : sign * kInf;
  return sign *
         std::ldexp(static_cast<double>(fraction + (exponent ? one : 0)),
                    std::max(exponent, 1) - format.bias - format.fractionBits);
}
