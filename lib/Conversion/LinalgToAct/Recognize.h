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
};

std::optional<Match> recognize(const Expression &expression);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_LINALGTOACT_RECOGNIZE_H
