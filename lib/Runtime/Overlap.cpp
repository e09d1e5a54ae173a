//===- Overlap.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides whether strided views of memory share a byte.
//
// Both questions come down to one: can multiples of some strides, each multiple
// bounded by an extent, add up to a given distance? The search tries the
// largest stride first, and prunes by how far the smaller ones reach and by
// their common divisor.
//
//===----------------------------------------------------------------------===//

#include "Overlap.h"

#include <algorithm>
#include <numeric>

using namespace actrt;

/// Beyond the 57 bits of the largest address space, and small enough that sums
/// of a few distances cannot overflow.
static constexpr uint64_t kAddressLimit = uint64_t{1} << 59;

/// About a millisecond of searching.
static constexpr int64_t kMaxSteps = 100000;

namespace {

/// Any of `0, stride, ..., count * stride`. Both are positive.
struct Term {
  int64_t stride;
  int64_t count;
};

/// Looks for a sum of terms that is at most `slack` short of a distance.
class Search {
public:
  Search(std::vector<Term> terms, int64_t initialSlack) : slack(initialSlack) {
    std::sort(terms.begin(), terms.end(),
              [](Term lhs, Term rhs) { return lhs.stride < rhs.stride; });
    for (Term term : terms) {
      int64_t reach = term.stride * term.count;
      if (levels.empty() && term.stride <= slack + 1) {
        // The term leaves no gap that the slack does not fill.
        slack += reach;
      } else if (levels.empty()) {
        levels.push_back({term, slack, term.stride});
      } else if (Level &last = levels.back(); last.term.stride == term.stride) {
        last.term.count += term.count;
      } else {
        levels.push_back({term,
                          last.reachBelow + last.term.stride * last.term.count,
                          std::gcd(last.divisor, term.stride)});
      }
    }
  }

  Overlap run(int64_t distance) {
    return distance < 0 ? Overlap::No : search(levels.size(), distance);
  }

private:
  struct Level {
    Term term;
    /// The largest distance that the lower levels and the slack cover.
    int64_t reachBelow;
    /// Divides the strides of this level and all lower ones.
    int64_t divisor;
  };

  Overlap search(size_t numLevels, int64_t distance) {
    if (numLevels == 0)
      return distance <= slack ? Overlap::Yes : Overlap::No;
    const Level &level = levels[numLevels - 1];
    if (distance % level.divisor > slack)
      return Overlap::No;

    int64_t stride = level.term.stride;
    for (int64_t multiple = std::min(level.term.count, distance / stride);
         multiple >= 0 && distance - multiple * stride <= level.reachBelow;
         --multiple) {
      if (++steps > kMaxSteps)
        return Overlap::Unknown;
      Overlap found = search(numLevels - 1, distance - multiple * stride);
      if (found != Overlap::No)
        return found;
    }
    return Overlap::No;
  }

  /// By increasing stride.
  std::vector<Level> levels;
  int64_t slack;
  int64_t steps = 0;
};

} // namespace

/// Appends the dimensions that move, with strides in units of `scale` bytes.
static void appendTerms(const Tensor &tensor, int64_t scale,
                        std::vector<Term> &terms) {
  for (size_t dim = 0; dim < tensor.shape.size(); ++dim)
    if (tensor.shape[dim] > 1 && tensor.strides[dim] != 0)
      terms.push_back(
          {std::abs(tensor.strides[dim]) * scale, tensor.shape[dim] - 1});
}

std::optional<Bounds> actrt::getBounds(const Tensor &tensor) {
  const Shape &shape = tensor.shape;
  if (auto least = std::min_element(shape.begin(), shape.end());
      least != shape.end() && *least <= 0)
    return *least == 0 ? std::optional(Bounds()) : std::nullopt;

  uint64_t width = getByteWidth(tensor.type);
  uint64_t begin = reinterpret_cast<uintptr_t>(tensor.data);
  uint64_t end = begin + width;
  if (begin > kAddressLimit)
    return std::nullopt;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    uint64_t reach = 0;
    if (__builtin_mul_overflow(getMagnitude(tensor.strides[dim]),
                               shape[dim] - 1, &reach) ||
        reach > kAddressLimit)
      return std::nullopt;
    if (tensor.strides[dim] < 0)
      begin -= reach * width;
    else
      end += reach * width;
    // A `begin` that went below zero has wrapped.
    if (begin > kAddressLimit || end > kAddressLimit)
      return std::nullopt;
  }
  return Bounds{static_cast<int64_t>(begin), static_cast<int64_t>(end)};
}

Overlap actrt::findOverlap(const Tensor &lhs, const Tensor &rhs) {
  std::optional<Bounds> lhsBounds = getBounds(lhs);
  std::optional<Bounds> rhsBounds = getBounds(rhs);
  if (!lhsBounds || !rhsBounds)
    return Overlap::Unknown;
  if (!lhsBounds->intersects(*rhsBounds))
    return Overlap::No;

  // Walk up from the first byte of one and down from the last of the other.
  // They meet if the two walks add up to the distance between those bytes.
  int64_t lhsWidth = getByteWidth(lhs.type);
  int64_t rhsWidth = getByteWidth(rhs.type);
  std::vector<Term> terms;
  terms.reserve(lhs.shape.size() + rhs.shape.size());
  appendTerms(lhs, lhsWidth, terms);
  appendTerms(rhs, rhsWidth, terms);
  return Search(std::move(terms), (lhsWidth - 1) + (rhsWidth - 1))
      .run(rhsBounds->end - 1 - lhsBounds->begin);
}

/// Returns whether each stride steps over all that the smaller ones reach, as
/// in every slice of a permuted dense tensor.
static bool isNested(const Tensor &tensor) {
  const Shape &shape = tensor.shape;
  for (size_t outer = 0; outer < shape.size(); ++outer) {
    if (shape[outer] == 1)
      continue;
    uint64_t stride = getMagnitude(tensor.strides[outer]);
    uint64_t reach = 0;
    for (size_t inner = 0; inner < shape.size(); ++inner)
      if (uint64_t step = getMagnitude(tensor.strides[inner]);
          inner != outer && step <= stride)
        reach += step * (shape[inner] - 1);
    if (stride <= reach)
      return false;
  }
  return true;
}

Overlap actrt::findSelfOverlap(const Tensor &tensor) {
  std::optional<Bounds> bounds = getBounds(tensor);
  if (!bounds)
    return Overlap::Unknown;
  if (bounds->isEmpty() || isNested(tensor))
    return Overlap::No;
  for (size_t dim = 0; dim < tensor.shape.size(); ++dim)
    if (tensor.shape[dim] > 1 && tensor.strides[dim] == 0)
      return Overlap::Yes;

  // Two indices collide if their difference moves nowhere. Let `last` be the
  // last dimension in which they differ: there the difference is 1 to `count`,
  // and before it -`count` to `count`. Shift those ranges to start at 0.
  std::vector<Term> dims;
  appendTerms(tensor, /*scale=*/1, dims);
  std::vector<Term> before;
  int64_t shift = 0;
  Overlap answer = Overlap::No;
  for (Term last : dims) {
    std::vector<Term> terms = before;
    if (last.count > 1)
      terms.push_back({last.stride, last.count - 1});
    Overlap found = Search(std::move(terms), 0).run(shift - last.stride);
    if (found == Overlap::Yes)
      return found;
    if (found == Overlap::Unknown)
      answer = found;
    before.push_back({last.stride, 2 * last.count});
    shift += last.stride * last.count;
  }
  return answer;
}
