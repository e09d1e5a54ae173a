//===- Contract.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Holds an op's results to the accuracy that the project promises.
//
// A 16-bit result is within 1 ULP (`silu` in bf16, 0.501), an f32 value within
// 4 and an f32 gradient within 8, and an f64 result within 1e-12 of itself. A
// sum that cancels may instead be off by 8 f32 ULP (for f64, 1e-12) of its
// largest term. With more than one operand, an f32 result may also be off by
// what one ULP of an input would change. A gradient that adds up n terms gets
// their allowances, and n - 1 roundings of their total magnitude. In an f32 sum
// over 16-bit inputs, a term with an exponential or a sigmoid is allowed 24
// ULP, and what 16 f32 ULP of an input would change.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_CONTRACT_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_CONTRACT_H

#include "OpCase.h"

namespace actrt::test {

/// The largest error of a result.
struct WorstError {
  double ulps = 0;
  /// Its row-major position.
  size_t index = 0;
};

/// Checks every element of `results`, which `c` gave for `arguments`.
testing::AssertionResult meetsContract(const OpCase &c, const Arrays &arguments,
                                       const Arrays &results,
                                       WorstError *worst = nullptr);

/// Checks that every element is the exact result, rounded once. This can be
/// asked of polynomials in small integers, and unlike a bound that grows with
/// a sum's length it notices a single missing term.
testing::AssertionResult isCorrectlyRounded(const OpCase &c,
                                            const Arrays &arguments,
                                            const Arrays &results);

/// Checks that each element is within `tolerance * (1 + |expected|)`.
testing::AssertionResult
isClose(const Array &actual, const std::vector<Real> &expected, Real tolerance);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_CONTRACT_H
