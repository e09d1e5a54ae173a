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
#include <type_traits>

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

/// A signed binary float that is narrower than f32.
template <ElementType Type>
struct NarrowFloat {
  static constexpr ElementFormat kFormat = getFormat(Type);
  using Bits = std::conditional_t<kFormat.bits == 16, uint16_t, uint8_t>;

  static constexpr int kFractionBits = kFormat.fractionBits;
  static constexpr int kSign = 1 << (kFormat.bits - 1);
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kMaxExponent = (1 << kFormat.exponentBits) - 1;
  static constexpr int kBias = kFormat.getBias();
  /// The magnitude that an overflow gives.
  static constexpr int kOverflow = kFormat.specials == Specials::IEEE
                                       ? kMaxExponent << kFractionBits
                                       : kSign - 1;

  static constexpr int kDoubleFractionBits = 52;
  static constexpr int kDoubleBias = 1023;

  /// Works on the double's own bits, as going through f32 would round twice.
  static Bits fromDouble(double value) {
    int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value))
      return sign | kOverflow | kOne / 2;

    double magnitude = std::fabs(value);
    auto bits = load<uint64_t>(&magnitude);
    int exponent =
        static_cast<int>(bits >> kDoubleFractionBits) - kDoubleBias + kBias;
    if (exponent > kMaxExponent)
      return sign | kOverflow;
    int dropped =
        kDoubleFractionBits - kFractionBits + std::max(0, 1 - exponent);
    if (dropped > kDoubleFractionBits + 1)
      return sign;

    constexpr uint64_t kHiddenBit = uint64_t{1} << kDoubleFractionBits;
    uint64_t significand = kHiddenBit | (bits & (kHiddenBit - 1));
    uint64_t belowHalf = (uint64_t{1} << (dropped - 1)) - 1;
    uint64_t isOdd = (significand >> dropped) & 1;
    uint64_t rounded = (significand + belowHalf + isOdd) >> dropped;
    // The hidden bit, and any carry out of the fraction, add to the exponent.
    rounded += (std::max(exponent, 1) - 1) << kFractionBits;
    return sign | std::min<uint64_t>(rounded, kOverflow);
  }

  static double toDouble(Bits bits) {
    int exponent = (bits >> kFractionBits) & kMaxExponent;
    int fraction = bits & (kOne - 1);
    double magnitude = fraction ? std::numeric_limits<double>::quiet_NaN()
                                : std::numeric_limits<double>::infinity();
    if ((bits & (kSign - 1)) < kOverflow ||
        kFormat.specials == Specials::None) {
      uint64_t unit =
          std::max(exponent, 1) - kBias - kFractionBits + kDoubleBias;
      unit <<= kDoubleFractionBits;
      magnitude = (exponent ? kOne + fraction : fraction) * load<double>(&unit);
    }
    return std::copysign(magnitude, bits & kSign ? -1.0 : 1.0);
  }
};

using Half = NarrowFloat<ElementType::F16>;
using BFloat = NarrowFloat<ElementType::BF16>;
using E4M3 = NarrowFloat<ElementType::F8E4M3FN>;
using E5M2 = NarrowFloat<ElementType::F8E5M2>;
using E2M1 = NarrowFloat<ElementType::F4E2M1FNx2>;

/// A power of two, with neither a sign nor a zero.
struct E8M0 {
  static constexpr int kBias = getFormat(ElementType::F8E8M0FNU).getBias();
  static constexpr int kNaN = 0xff;

  static uint8_t fromDouble(double value) {
    if (!std::isfinite(value) || value < 0)
      return kNaN;
    int exponent = std::ilogb(std::max(value, std::ldexp(1.0, -kBias)));
    exponent += std::ldexp(value, -exponent) >= 1.5;
    return std::min(exponent + kBias, kNaN);
  }

  static double toDouble(uint8_t bits) {
    return bits == kNaN ? std::numeric_limits<double>::quiet_NaN()
                        : std::ldexp(1.0, bits - kBias);
  }
};

} // namespace

template <typename T>
static T roundToInteger(double value) {
  using Limits = std::numeric_limits<T>;
  value = std::nearbyint(value);
  if (value >= -static_cast<double>(Limits::min()))
    return Limits::max();
  return std::isnan(value)
             ? 0
             : static_cast<T>(std::max<double>(value, Limits::min()));
}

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
  case ElementType::F8E4M3FN:
    return store(E4M3::fromDouble(value), destination);
  case ElementType::F8E5M2:
    return store(E5M2::fromDouble(value), destination);
  case ElementType::I32:
    return store(roundToInteger<int32_t>(value), destination);
  case ElementType::I1:
    return store<uint8_t>(value != 0, destination);
  case ElementType::I8:
    return store(roundToInteger<int8_t>(value), destination);
  case ElementType::I16:
    return store(roundToInteger<int16_t>(value), destination);
  case ElementType::I64:
    return store(roundToInteger<int64_t>(value), destination);
  case ElementType::F8E8M0FNU:
    return store(E8M0::fromDouble(value), destination);
  case ElementType::F4E2M1FNx2:
    return store<uint8_t>(E2M1::fromDouble(value) * 0x11, destination);
  }
}

double actrt::loadElement(ElementType type, const void *source, int lane) {
  switch (type) {
  case ElementType::F16:
    return Half::toDouble(load<uint16_t>(source));
  case ElementType::BF16:
    return BFloat::toDouble(load<uint16_t>(source));
  case ElementType::F32:
    return load<float>(source);
  case ElementType::F8E4M3FN:
    return E4M3::toDouble(load<uint8_t>(source));
  case ElementType::F8E5M2:
    return E5M2::toDouble(load<uint8_t>(source));
  case ElementType::I32:
    return load<int32_t>(source);
  case ElementType::I1:
    return load<uint8_t>(source) != 0;
  case ElementType::I8:
    return load<int8_t>(source);
  case ElementType::I16:
    return load<int16_t>(source);
  case ElementType::I64:
    return static_cast<double>(load<int64_t>(source));
  case ElementType::F8E8M0FNU:
    return E8M0::toDouble(load<uint8_t>(source));
  case ElementType::F4E2M1FNx2:
    return E2M1::toDouble(load<uint8_t>(source) >> lane * E2M1::kFormat.bits);
  case ElementType::F64:
    break;
  }
  return load<double>(source);
}
