//===- Overlap.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides whether strided views of memory share a byte.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_OVERLAP_H
#define ACT_LIB_RUNTIME_OVERLAP_H

#include "act/Runtime/Program.h"

#include <optional>

namespace actrt {

/// The absolute value, which is also defined for the smallest integer.
inline uint64_t getMagnitude(int64_t value) {
  return value < 0 ? -static_cast<uint64_t>(value) : value;
}

/// The smallest range of addresses that holds a tensor. `end` is not in it.
struct Bounds {
  int64_t begin = 0;
  int64_t end = 0;

  bool isEmpty() const { return begin == end; }
  bool intersects(const Bounds &other) const {
    return !isEmpty() && !other.isEmpty() && begin < other.end &&
           other.begin < end;
  }
};

/// Returns nothing if an extent is negative, or if the tensor reaches outside
/// any address space.
std::optional<Bounds> getBounds(const Tensor &tensor);

enum class Overlap : uint8_t {
  No,
  Yes,
  /// The search gave up. The general problem is NP-complete, but slices,
  /// chunks and permutations of a dense tensor take a few steps.
  Unknown,
};

/// Returns whether a byte belongs to both tensors.
Overlap findOverlap(const Tensor &lhs, const Tensor &rhs);

/// Returns whether two different indices name one element.
Overlap findSelfOverlap(const Tensor &tensor);

} // namespace actrt

#endif // ACT_LIB_RUNTIME_OVERLAP_H
