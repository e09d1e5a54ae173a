//===- Random.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Seeded random tensors, fast enough for benchmark sizes.
//
// A logarithm and a rounding for each of 10^8 elements would take seconds, so
// elements are drawn from a table of normal samples that are already rounded.
//
//===----------------------------------------------------------------------===//

#include "Random.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>

using namespace mlir::act;
using namespace mlir::act::tool;

static constexpr unsigned kTableBits = 16;

namespace {
/// The SplitMix64 generator.
class Generator {
public:
  explicit Generator(uint64_t seed) : state(seed) {}

  uint64_t next() {
    uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  /// Returns a value in (0, 1].
  double nextUniform() {
    return static_cast<double>((next() >> 11) + 1) * 0x1p-53;
  }

  /// The Box-Muller transform.
  double nextNormal() {
    double radius = std::sqrt(-2 * std::log(nextUniform()));
    return radius * std::cos(2 * llvm::numbers::pi * nextUniform());
  }

private:
  uint64_t state;
};
} // namespace

/// Fills `array`, whose elements are as wide as `Bits`. The lowest `noiseBits`
/// of each are drawn afresh, so that a wide type is not held to the table's
/// values.
template <typename Bits>
static void fill(Array &array, uint64_t seed, unsigned noiseBits) {
  Generator generator(seed);
  std::vector<Bits> table(1 << kTableBits);
  for (Bits &entry : table)
    actrt::storeElement(generator.nextNormal(), array.getType(), &entry);

  auto noiseMask = llvm::maskTrailingOnes<uint64_t>(noiseBits);
  char *data = array.getData();
  for (int64_t i = 0, end = array.getNumElements(); i < end; ++i) {
    uint64_t bits = generator.next();
    Bits element = table[bits >> (64 - kTableBits)] ^ (bits & noiseMask);
    std::memcpy(data + i * sizeof(Bits), &element, sizeof(Bits));
  }
}

Result<Array> tool::createRandomArray(const Shape &shape, ElementType type,
                                      uint64_t seed) {
  // The table decides as many bits of the significand as f16 has.
  constexpr unsigned kKeptDigits = 11;

  Result<Array> array = Array::allocate(shape, type);
  if (!array.ok())
    return array;
  if (type == ElementType::F64)
    fill<uint64_t>(*array, seed,
                   std::numeric_limits<double>::digits - kKeptDigits);
  else if (type == ElementType::F32)
    fill<uint32_t>(*array, seed,
                   std::numeric_limits<float>::digits - kKeptDigits);
  else if (isWideFloat(type))
    fill<uint16_t>(*array, seed, 0);
  else
    fill<uint8_t>(*array, seed, 0);
  return array;
}
