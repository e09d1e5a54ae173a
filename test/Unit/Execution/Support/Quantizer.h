//===- Quantizer.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A mode of act.quantize: its text, and a plain quantiser to compare with.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_QUANTIZER_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_QUANTIZER_H

#include "Script.h"

namespace actrt::test {

/// Returns the fp8 values of `x` divided by `scale`, which broadcasts to it.
Array quantizeBy(const Array &x, const Array &scale, ElementType type);

/// Compares every bit but the signs and payloads of NaNs.
testing::AssertionResult areSameNumbers(const Arrays &actual,
                                        const Arrays &expected);

/// A quantiser that computes its scales.
struct Quantizer {
  static constexpr int64_t kPerToken = 0;

  ElementType type = kE4M3;
  int64_t group = 128;
  bool isPowerOfTwo = false;
  /// An MLIR literal, or empty for the default.
  std::string floor = "";

  /// Returns every group size and type.
  static std::vector<Quantizer> getAll();

  /// Both give the values, then the scales.
  Names addTo(Script &script, const std::string &x) const;
  Arrays quantize(const Array &x) const;
};

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_QUANTIZER_H
