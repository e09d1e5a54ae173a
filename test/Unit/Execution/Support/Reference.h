//===- Reference.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What each op and its gradients are, exactly. The gradients are derived by
// hand, and nothing is shared with the compiler.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_REFERENCE_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_REFERENCE_H

#include "Numbers.h"

#include <array>

namespace actrt::test {

inline constexpr size_t kMaxOperands = 5;
using Operands = std::array<Real, kMaxOperands>;

struct Exact {
  Real value = 0;
  /// If the value is a sum that may cancel, the magnitude of its largest term.
  Real largestTerm = 0;
};

/// An op at one point.
struct Evaluation {
  Exact result;
  std::array<Exact, kMaxOperands> partials = {};
};

struct OperandInfo {
  /// Where samples are drawn from.
  double low;
  double high;
  /// What stands in for an optional operand.
  double fallback = kNaN;
};

struct ReferenceOp {
  const char *mnemonic;
  const char *clause;
  /// The leading operands, which are full tensors in ordinary use.
  size_t numTensors;
  size_t numRequired;
  std::vector<OperandInfo> operands;
  Evaluation (*evaluate)(const Operands &);

  std::string getName() const { return std::string(mnemonic) + clause; }

  /// Evaluates the op on the leading operands and the defaults of the rest.
  Evaluation operator()(const std::vector<Real> &given) const;
};

extern const ReferenceOp kGolu, kGelu, kTanhGelu, kSilu, kGeluMul, kTanhGeluMul,
    kSiluMul, kSiluMulClamp, kModulate;

/// An op, with or without its optional operands.
struct Form {
  const ReferenceOp *op;
  size_t numOperands;
};

std::vector<Form> getAllForms();

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_REFERENCE_H
