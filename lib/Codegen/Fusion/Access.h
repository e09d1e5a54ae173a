//===- Access.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which element of a tensor each point of some loops takes.
//
// An index is linear in the loops, so slices, transposes, broadcasts and
// expansions only change its coefficients. A collapse needs the index's digits,
// and an insertion needs to know which side of its edge the index is on. Where
// that differs from point to point, the loops must first change.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_ACCESS_H
#define ACT_LIB_CODEGEN_FUSION_ACCESS_H

#include "Extents.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <variant>

namespace mlir::act {

struct Step {
  unsigned loop;
  Polynomial stride;
  /// So many steps of the loop make one.
  int64_t group = 1;

  auto tie() const { return std::tie(loop, stride, group); }
  bool operator<(const Step &other) const { return tie() < other.tie(); }
  bool operator==(const Step &other) const { return tie() == other.tie(); }
};

/// An index: an offset, and a stride for each loop that it depends on.
struct Linear {
  Polynomial offset = 0;
  /// In the order of the loops.
  SmallVector<Step, 1> steps = {};

  static Linear getLoop(unsigned loop) { return {0, {{loop, 1}}}; }

  const Step *find(unsigned loop) const;
  /// Returns this with `replacements[i]` in the place of each loop `i`.
  Linear substitute(ArrayRef<Linear> replacements) const;

  Linear operator+(const Linear &other) const;
  Linear operator*(const Polynomial &factor) const;
  auto tie() const { return std::tie(offset, steps); }
  bool operator<(const Linear &other) const { return tie() < other.tie(); }
  bool operator==(const Linear &other) const { return tie() == other.tie(); }
};

/// An index for each dimension of a tensor.
using Access = SmallVector<Linear, 0>;

bool uses(const Access &access, unsigned loop);

/// A change of one loop.
struct Reshaping {
  enum class Kind : uint8_t {
    /// Into the steps before `size`, and the rest.
    Cut,
    /// Into two nested loops, of which the inner has `size` steps.
    Split,
    /// Into the steps with each remainder modulo `size`, which is a constant.
    Unroll,
  };
  Kind kind;
  unsigned loop;
  Polynomial size;
};

/// Loops that run over some elements of a tensor.
struct Domain {
  /// Runs over all of a tensor of `shape`.
  explicit Domain(const Shape &shape);

  bool isEmpty() const { return llvm::is_contained(extents, 0); }
  /// Returns the domains that make up this one after `change`, in order.
  SmallVector<Domain, 2> apply(const Reshaping &change, Extents &facts) const;

  Shape extents;
  /// For each loop, the dimension that it came from.
  SmallVector<unsigned> origins;
  /// The element at each point. It has no loop of one step.
  Access point;
};

/// The element that a view takes its own from.
struct Source {
  Value tensor;
  Access access;
};
/// No change of the loops is known to help.
struct Unresolved {};
using Resolution = std::variant<Source, Reshaping, Unresolved>;

bool isView(Operation *op);

/// Follows `access`, in loops of `extents`, through the view `op`.
Resolution resolve(Operation *op, const Access &access, const Shape &extents,
                   const Extents &facts);

/// Returns `access` into a slice as one into the whole.
Access applySlice(OffsetSizeAndStrideOpInterface slice,
                  const llvm::SmallBitVector &dropped, const Access &access,
                  const Extents &facts);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_ACCESS_H
