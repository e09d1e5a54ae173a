//===- Indices.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Arithmetic on extents, and the groups that a dimension is divided into.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_INDICES_H
#define ACT_DIALECT_ACT_IR_INDICES_H

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <optional>

namespace mlir::act {

/// Applies the arith op `OpTy` to two indices. Constants give an attribute.
template <typename OpTy>
OpFoldResult computeIndex(OpBuilder &builder, Location loc, OpFoldResult lhs,
                          OpFoldResult rhs) {
  Value first = getValueOrCreateConstantIndexOp(builder, loc, lhs);
  Value second = getValueOrCreateConstantIndexOp(builder, loc, rhs);
  return getAsOpFoldResult(builder.createOrFold<OpTy>(loc, first, second));
}

/// The index `loop floordiv size`.
struct GroupedLoop {
  unsigned loop;
  int64_t size;
};

inline std::optional<GroupedLoop> matchGroups(AffineExpr index) {
  auto division = dyn_cast<AffineBinaryOpExpr>(index);
  if (!division || division.getKind() != AffineExprKind::FloorDiv)
    return std::nullopt;
  auto loop = dyn_cast<AffineDimExpr>(division.getLHS());
  auto size = dyn_cast<AffineConstantExpr>(division.getRHS());
  if (!loop || !size || size.getValue() < 1)
    return std::nullopt;
  return GroupedLoop{loop.getPosition(), size.getValue()};
}

/// Returns the reassociation that joins `dim` and the next of `rank`
/// dimensions.
inline SmallVector<ReassociationIndices> joinAt(int64_t dim, int64_t rank) {
  SmallVector<ReassociationIndices> groups(rank - 1);
  for (int64_t own : llvm::seq(rank))
    groups[own - (own > dim)].push_back(own);
  return groups;
}

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_IR_INDICES_H
