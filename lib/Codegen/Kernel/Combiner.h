//===- Combiner.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Applies the region of an act.reduce.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_COMBINER_H
#define ACT_LIB_CODEGEN_KERNEL_COMBINER_H

#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

/// Its values are scalars or vectors. Those of a sum may have any float type,
/// and those of any other the op's own.
class Combiner {
public:
  Combiner() = default;
  explicit Combiner(ReduceOp op) : op(op) {}

  Type getType() const { return op.getType(); }
  bool isSum() const;
  bool isExact() const { return op.isExact(); }

  /// Returns whether both do the same to the same type, from the same identity.
  bool operator==(Combiner other) const;

  Value getIdentity(ImplicitLocOpBuilder &builder, Type type = nullptr) const;

  Value apply(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) const;

  /// Combines the elements of `vector` in order, after `start` if there is one.
  Value fold(ImplicitLocOpBuilder &builder, Value vector,
             Value start = nullptr) const;

  /// Combines `values` as a balanced tree, neighbours first.
  Value applyPairwise(ImplicitLocOpBuilder &builder,
                      ArrayRef<Value> values) const;

private:
  mutable ReduceOp op;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_COMBINER_H
