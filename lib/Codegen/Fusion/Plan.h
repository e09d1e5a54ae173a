//===- Plan.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides which tensors of a function are stored, and cuts each into pieces.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_PLAN_H
#define ACT_LIB_CODEGEN_FUSION_PLAN_H

#include "Encodings.h"

#include <deque>

namespace mlir::act {

/// A tensor that kernels write.
struct Target {
  /// What it holds: a result of the function, or what pieces load.
  Value value;
  RankedTensorType type;
  Shape shape;
  std::deque<Piece> pieces = {};
  /// The kernels that must have run before it can be read.
  std::optional<unsigned> numLevels = {};
  /// As far as the kernels that are built so far have written it.
  Value written = {};
  /// For scales that a result has in tiles.
  std::optional<ScaleLayout> layout = {};
};

struct Plan {
  /// The first are the function's results.
  std::deque<Target> targets;
  /// The others, by the value that pieces load.
  DenseMap<Value, Target *> stored;
};

/// Fails with a diagnostic if a tensor can neither be traced nor stored.
FailureOr<Plan> makePlan(func::FuncOp function, ArrayRef<Encoding> encodings,
                         Extents &facts);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_PLAN_H
