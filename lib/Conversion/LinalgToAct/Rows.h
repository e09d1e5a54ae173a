//===- Rows.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sees the tensors of an expression as matrices with the same rows. A reshape
// keeps the order of elements, so it changes nothing of how one lies in those.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_LINALGTOACT_ROWS_H
#define ACT_LIB_CONVERSION_LINALGTOACT_ROWS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <optional>

namespace mlir::act::rows {

/// How the elements of a tensor, in their order, fill the matrix.
enum class Spread : uint8_t {
  Whole,
  /// Each is repeated in a run.
  PerRow,
  /// All of them are repeated in turn.
  PerColumn,
  Other,
};

/// A node keeps its spread as a map from the row and the column.
AffineMap toMap(Spread spread, MLIRContext *context);
Spread toSpread(AffineMap map);

/// Returns the spread of an input of a linalg op whose points have `points`.
Spread getInputSpread(OpOperand &input, Spread points);

/// Returns what `tensor` is a reshape of, or null. A row of dynamic width is
/// followed only where it is known to stay a row.
Value getReshaped(Value tensor, Spread spread);

/// One value for each run of `width` terms. A dynamic width is the last extent.
struct Reduction {
  Value term;
  int64_t width;
  bool isMaximum;
};

std::optional<Reduction> matchReduction(Value tensor);

/// Half of each run of `width` elements, if it has half of the elements.
struct Half {
  Value whole;
  int64_t width;
  bool isSecond;
};

std::optional<Half> matchHalf(Value tensor);

/// Runs of `width` elements, whose halves come from two tensors, if each of
/// those has half of the elements.
struct Join {
  Value first, second;
  int64_t width;
};

std::optional<Join> matchJoin(Value tensor);

} // namespace mlir::act::rows

#endif // ACT_LIB_CONVERSION_LINALGTOACT_ROWS_H
