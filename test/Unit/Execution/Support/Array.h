//===- Array.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Strided tensors on the host, whose unused bytes are canaries.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_ARRAY_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_ARRAY_H

#include "Numbers.h"
#include "act/Runtime/Program.h"

#include <gtest/gtest.h>

namespace actrt::test {

using Bytes = std::vector<uint8_t>;

/// Fills new arrays. It reads as a huge finite number in every type, so an
/// element that was never written passes for neither a result nor a NaN.
inline constexpr uint8_t kCanary = 0x7a;

/// Where an array lies in its allocation, in elements.
struct Layout {
  /// Empty for row-major.
  std::vector<int64_t> strides;
  /// From a 16-byte boundary to the lowest element.
  int64_t misalignment = 0;
  /// Canaries before and after. Arguments do without, so that reading past one
  /// meets a guard page or the sanitizer.
  bool hasMargins = false;
};

/// Copies share their memory, as views do. A scalar is an array of rank 0.
class Array {
public:
  Array(ElementType type, Shape shape, Layout layout = {});

  /// Returns a row-major array of the values, rounded to `type`.
  static Array of(ElementType type, Shape shape,
                  const std::vector<double> &values);

  /// Returns memory for a result: canaries inside and all around.
  static Array poisoned(ElementType type, Shape shape, Layout layout = {});

  Array &fill(const std::function<double()> &next);
  Array &fillUniform(Random &random, double low, double high);

  /// Returns a copy in memory of its own.
  Array copy(Layout layout = {}) const;

  /// Returns a view of `count` indices of one dimension.
  Array slice(size_t dim, int64_t first, int64_t count, int64_t step = 1) const;

  /// Returns a view that repeats dimensions of extent 1, or a rank-0 array.
  Array broadcast(const Shape &wider) const;

  /// These list the elements in row-major order of their indices.
  std::vector<int64_t> getByteOffsets() const;
  std::vector<uint64_t> getBits() const;
  std::vector<double> getValues() const;

  ElementType type;
  Shape shape;
  std::vector<int64_t> strides;
  std::shared_ptr<Bytes> memory;
  /// The bytes from the start of `memory` to the element at index 0.
  int64_t origin = 0;
};

using Arrays = std::vector<Array>;

/// Compares types, shapes and every bit, whatever the layouts.
testing::AssertionResult haveSameBits(const Array &lhs, const Array &rhs);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_ARRAY_H
