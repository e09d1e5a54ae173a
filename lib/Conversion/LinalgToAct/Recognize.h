//===- Recognize.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tells which act op an expression is.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_LINALGTOACT_RECOGNIZE_H
#define ACT_LIB_CONVERSION_LINALGTOACT_RECOGNIZE_H

#include "Expression.h"

#include <variant>

namespace mlir::act {

struct Match {
  using Operand = std::variant<const Node *, double>;

  StringRef opName;
  SmallVector<Operand> operands;
  /// Whether the op takes `approximate(tanh)`.
  bool isTanh = false;
  std::optional<double> epsilon = std::nullopt;
  /// Whether the op takes `layout(interleaved)`.
  bool isInterleaved = false;
  /// Of the rows, if the operands were read by rows.
  std::optional<int64_t> width = std::nullopt;
};

/// These two take an expression that was read by loops.
std::optional<Match> recognizeActivation(const Expression &expression);
std::optional<Match> recognizeRope(const Expression &expression);

/// Recognises norms and softmax in an expression that was read by rows.
std::optional<Match> recognizeRowOp(const Expression &expression);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_LINALGTOACT_RECOGNIZE_H
