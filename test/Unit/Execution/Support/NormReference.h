//===- NormReference.h ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The norms and their gradients, derived by hand, and the bounds that results
// are held to.
//
// The bounds are those of Contract.h. A difference from the mean counts as a
// sum that cancels, whose largest term is the mean deviation: the magnitude of
// the mean itself earns no allowance, except in bf16.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_NORMREFERENCE_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_NORMREFERENCE_H

#include "Array.h"
#include "Reference.h"

namespace actrt::test {

using Reals = std::vector<Real>;

Reals getReals(const Array &array);

struct Norm {
  const char *op;
  bool isCentered;
};

inline constexpr Norm kLayerNorm = {"act.layer_norm", true};
inline constexpr Norm kRmsNorm = {"act.rms_norm", false};
inline constexpr Norm kNorms[] = {kLayerNorm, kRmsNorm};

/// Row-major operands. A shorter weight or bias repeats.
struct NormOperands {
  size_t width;
  Reals x;
  Reals cotangent;
  Reals weight = {1};
  Reals bias = {0};
  Real epsilon = 1e-6L;
  /// The type of x, which decides the bounds alone.
  ElementType type = kF64;
};

/// A value and three gradients, or the terms of their sums, at each point of x.
struct NormResults {
  std::vector<Exact> y, dx, dweight, dbias;
};

NormResults evaluateNorm(Norm norm, const NormOperands &operands);

/// Checks each element of `actual` against the sum of the `terms` that fall on
/// it when it is repeated. `f32Ulps` bounds an f32 that does not cancel.
testing::AssertionResult isWithinBounds(const Array &actual,
                                        const std::vector<Exact> &terms,
                                        Real f32Ulps);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_NORMREFERENCE_H
