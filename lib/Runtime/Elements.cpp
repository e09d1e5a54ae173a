//===- Elements.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions between doubles and stored elements on the host.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

using namespace actrt;

template <typename T>
static T load(const void *source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return value;
}

template <typename T>
static void store(T value, void *destination) {
  std::memcpy(destination, &value, sizeof(T));
}

namespace {

/// A 16-bit binary float with the given number of stored fraction bits.
template <int FractionBits>
struct Float16 {
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << FractionBits;
  static constexpr int kMaxExponent = (kSign - 1) >> FractionBits;
  static constexpr int kBias = kMaxExponent / 2;
  static constexpr int kInfinity = kMaxExponent << FractionBits;

  static constexpr int kDoubleFractionBits = 52;
  static constexpr int kDoubleBias = 1023;

  /// Works on the double's own bits, as going through f32 would round twice.
  static uint16_t fromDouble(double value) {
    int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value))
      return sign | kInfinity | kOne / 2;

    double magnitude = std::fabs(value);
    auto bits = load<uint64_t>(&magnitude);
    int exponent =
        static_cast<int>(bits >> kDoubleFractionBits) - kDoubleBias + kBias;
    if (exponent >= kMaxExponent)
      return sign | kInfinity;
    int dropped =
        kDoubleFractionBits - FractionBits + std::max(0, 1 - exponent);
    if (dropped > kDoubleFractionBits + 1)
      return sign;

    constexpr uint64_t kHiddenBit = uint64_t{1} << kDoubleFractionBits;
    uint64_t significand = kHiddenBit | (bits & (kHiddenBit - 1));
    uint64_t belowHalf = (uint64_t{1} << (dropped - 1)) - 1;
    uint64_t isOdd = (significand >> dropped) & 1;
    uint64_t rounded = (significand + belowHalf + isOdd) >> dropped;
    // The hidden bit, and any carry out of the fraction, add to the exponent.
    return sign | (((std::max(exponent, 1) - 1) << FractionBits) + rounded);
  }

  static double toDouble(uint16_t bits) {
    int exponent = (bits >> FractionBits) & kMaxExponent;
    int fraction = bits & (kOne - 1);
    double magnitude = fraction ? std::numeric_limits<double>::quiet_NaN()
                                : std::numeric_limits<double>::infinity();
    if (exponent != kMaxExponent) {
      uint64_t unit =
          std::max(exponent, 1) - kBias - FractionBits + kDoubleBias;
      unit <<= kDoubleFractionBits;
      magnitude = (exponent ? kOne + fraction : fraction) * load<double>(&unit);
    }
    return std::copysign(magnitude, bits & kSign ? -1.0 : 1.0);
  }
};

using Half = Float16<10>;
using BFloat = Float16<7>;

} // namespace

void actrt::storeElement(double value, ElementType type, void *destination) {
  switch (type) {
  case ElementType::F16:
    return store(Half::fromDouble(value), destination);
  case ElementType::BF16:
    return store(BFloat::fromDouble(value), destination);
  case ElementType::F32:
    return store(static_cast<float>(value), destination);
  case ElementType::F64:
    return store(value, destination);
  }
}

double actrt::loadElement(ElementType type, const void *source) {
  switch (type) {
  case ElementType::F16:
    return Half::toDouble(load<uint16_t>(source));
  case ElementType::BF16:
    return BFloat::toDouble(load<uint16_t>(source));
  case ElementType::F32:
    return load<float>(source);
  case ElementType::F64:
    break;
  }
  return load<double>(source);
}
