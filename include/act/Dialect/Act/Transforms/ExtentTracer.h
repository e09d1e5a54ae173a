//===- ExtentTracer.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds where the dynamic extents of a tensor come from.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_TRANSFORMS_EXTENTTRACER_H
#define ACT_DIALECT_ACT_TRANSFORMS_EXTENTTRACER_H

#include "mlir/IR/Builders.h"

namespace mlir::act {

/// Returns the tensor of the same rank that casts turn into `tensor`, whether
/// or not those between have a rank. Returns null if there is none.
Value getRankedSource(Value tensor);

/// Expresses the extents of tensors by those that they come from.
///
/// The canonicalizer takes a `tensor.cast` at its word, and makes the types of
/// the ops before it static. A check that asked those ops for their extents
/// could be folded away by the very claim that it tests.
class ExtentTracer {
public:
  OpFoldResult trace(ImplicitLocOpBuilder &builder, Value tensor, unsigned dim);

private:
  using Dimension = std::pair<Value, unsigned>;

  /// The first tensor that has each extent, which keeps long chains linear.
  DenseMap<Dimension, Dimension> origins;
};

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_TRANSFORMS_EXTENTTRACER_H
