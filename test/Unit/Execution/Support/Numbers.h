//===- Numbers.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Floating-point formats and random numbers. The tests round with their own
// code, so that a fault in the product's cannot hide itself.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_NUMBERS_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_NUMBERS_H

#include "act/Artifact/Manifest.h"

#include <limits>
#include <random>

namespace actrt::test {

/// The type of exact results. Its eleven bits beyond f64 absorb the reference's
/// own error, which the tails amplify a thousandfold.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

inline constexpr ElementType kF16 = ElementType::F16;
inline constexpr ElementType kBF16 = ElementType::BF16;
inline constexpr ElementType kF32 = ElementType::F32;
inline constexpr ElementType kF64 = ElementType::F64;
inline constexpr ElementType kAllTypes[] = {kF16, kBF16, kF32, kF64};
inline constexpr ElementType kE4M3 = ElementType::F8E4M3FN;
inline constexpr ElementType kE5M2 = ElementType::F8E5M2;
inline constexpr ElementType kFp8Types[] = {kE4M3, kE5M2};
inline constexpr ElementType kI32 = ElementType::I32;

/// Returns the spacing of the type's numbers at `value`.
Real getUlp(Real value, ElementType type);

/// Rounds to nearest, with ties to even.
double roundTo(Real value, ElementType type);

/// These two also take i32.
uint64_t encode(Real value, ElementType type);
double decode(uint64_t bits, ElementType type);

/// Gives the same numbers with every standard library, which the standard's
/// distributions do not.
class Random {
public:
  explicit Random(uint64_t seed = 1) : engine(seed) {}

  uint64_t bits() { return engine(); }

  /// Both bounds are included.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % (high - low + 1));
  }

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }

  bool oneIn(int64_t count) { return integer(1, count) == 1; }

  template <typename T>
  T pick(const std::vector<T> &choices) {
    return choices[bits() % choices.size()];
  }

private:
  std::mt19937_64 engine;
};

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_NUMBERS_H
