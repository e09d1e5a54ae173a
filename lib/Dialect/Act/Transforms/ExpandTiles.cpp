//===- ExpandTiles.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Spells act.tile_scales out in upstream's ops.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::act;

/// Returns `scales` in the corner of zero bytes of `extents`.
static Value pad(ImplicitLocOpBuilder &builder, Value scales,
                 ArrayRef<OpFoldResult> extents) {
  auto type = cast<FloatType>(getElementTypeOrSelf(scales));
  APFloat zero(type.getFloatSemantics(), APInt::getZero(type.getWidth()));
  Value zeros =
      linalg::FillOp::create(
          builder,
          arith::ConstantFloatOp::create(builder, type, zero).getResult(),
          tensor::EmptyOp::create(builder, extents, type).getResult())
          .getResult(0);
  return tensor::InsertSliceOp::create(
      builder, scales, zeros,
      SmallVector<OpFoldResult>(extents.size(), builder.getIndexAttr(0)),
      tensor::getMixedSizes(builder, builder.getLoc(), scales),
      SmallVector<OpFoldResult>(extents.size(), builder.getIndexAttr(1)));
}

Value act::expandTiles(OpBuilder &opBuilder, TileScalesOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), opBuilder);
  SmallVector<OpFoldResult> padded = getPaddedExtents(
      builder, op.getLoc(), op.getLayout(),
      tensor::getMixedSizes(builder, op.getLoc(), op.getScales()));
  Value tiles = pad(builder, op.getScales(), padded);

  // Each dimension is cut into a number of tiles, and then `inner`.
  SmallVector<OpFoldResult> extents;
  SmallVector<ReassociationIndices> groups;
  auto cut = [&](OpFoldResult extent, ArrayRef<int64_t> inner) {
    auto first = static_cast<int64_t>(extents.size());
    extents.push_back(computeIndex<arith::DivUIOp>(
        builder, op.getLoc(), extent,
        builder.getIndexAttr(llvm::product_of(inner))));
    extents.append(getAsIndexOpFoldResult(op.getContext(), inner));
    groups.emplace_back(
        llvm::to_vector(llvm::seq<int64_t>(first, extents.size())));
  };
  bool isSwizzled = op.getLayout() == ScaleLayout::Swizzled;
  size_t numBatch = padded.size() - 2;
  for (OpFoldResult extent : ArrayRef(padded).drop_back(isSwizzled ? 2 : 1))
    cut(extent, {});
  if (isSwizzled)
    cut(padded[numBatch], {ScaleTile::kBands, ScaleTile::kBandRows});
  cut(padded.back(), ScaleTile::kColumns);
  tiles = tensor::ExpandShapeOp::create(
      builder, op.getType().clone(decomposeMixedValues(extents).first), tiles,
      groups, extents);
  if (!isSwizzled)
    return castTo(builder, tiles, op.getType());

  // The band trades places with the tile's number in its row.
  auto order = llvm::to_vector(llvm::seq<unsigned>(extents.size()));
  std::swap(order[numBatch + 1], order[numBatch + 3]);
  std::swap(extents[numBatch + 1], extents[numBatch + 3]);
  tiles =
      buildView(builder, op.getLoc(), tiles,
                AffineMap::getPermutationMap(order, op.getContext()), extents);
  ReassociationIndices columns = groups.pop_back_val();
  groups.back().append(columns);
  return castTo(builder,
                tensor::CollapseShapeOp::create(builder, tiles, groups),
                op.getType());
}
