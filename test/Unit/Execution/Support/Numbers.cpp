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
      : exponentBits(type == kE4M3                   ? 4
                     : type == kF16 || type == kE5M2 ? 5
                     : type == kF64                  ? 11
                                                     : 8),
        fractionBits(8 * getByteWidth(type) - 1 - exponentBits),
        bias((1 << (exponentBits - 1)) - 1), hasInfinity(type != kE4M3) {}

  /// Subnormal numbers share the exponent of the smallest normal one. Without
  /// infinities, the last exponent holds numbers too.
  int getExponent(Real value) const {
    return std::clamp(std::ilogb(value), 1 - bias, bias + !hasInfinity);
  }

  /// Returns the encoding after that of the largest finite number.
  uint64_t getOverflow() const {
    uint64_t one = uint64_t{1} << fractionBits;
    return (2 * bias + 1) * one + (hasInfinity ? 0 : one - 1);
  }

  int exponentBits;
  int fractionBits;
  int bias;
  bool hasInfinity;
};
} // namespace

Real test::getUlp(Real value, ElementType type) {
  Format format(type);
  return std::ldexp(Real(1), format.getExponent(value) - format.fractionBits);
}

double test::roundTo(Real value, ElementType type) {
  Real ulp = getUlp(value, type);
  Real rounded = std::rint(value / ulp) * ulp;
  uint64_t overflow = Format(type).getOverflow();
  if (std::fabs(rounded) > decode(overflow - 1, type))
    return std::copysign(decode(overflow, type), rounded);
  return static_cast<double>(rounded);
}

uint64_t test::encode(Real value, ElementType type) {
  if (type == kI32)
    return static_cast<uint32_t>(static_cast<int32_t>(value));
  Format format(type);
  double magnitude = std::fabs(roundTo(value, type));
  uint64_t one = uint64_t{1} << format.fractionBits;
  uint64_t sign = std::signbit(value) ? one << format.exponentBits : 0;
  if (!std::isfinite(magnitude))
    return sign | format.getOverflow() | (std::isnan(magnitude) ? one / 2 : 0);
  return sign + (format.getExponent(magnitude) + format.bias - 1) * one +
         static_cast<uint64_t>(magnitude / getUlp(magnitude, type));
}

double test::decode(uint64_t bits, ElementType type) {
  if (type == kI32)
    return static_cast<int32_t>(bits);
  Format format(type);
  uint64_t one = uint64_t{1} << format.fractionBits;
  uint64_t fraction = bits % one;
  int exponent = static_cast<int>(bits / one % (1U << format.exponentBits));
  double sign = bits & (one << format.exponentBits) ? -1 : 1;
  if (exponent * one + fraction >= format.getOverflow())
    return fraction ? kNaN : sign * kInf;
  return sign *
         std::ldexp(static_cast<double>(fraction + (exponent ? one : 0)),
                    std::max(exponent, 1) - format.bias - format.fractionBits);
}
