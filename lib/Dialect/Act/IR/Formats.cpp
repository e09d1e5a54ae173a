//===- Formats.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Looks types up in the table of formats, and works out the sizes of tiled
// scales.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/Formats.h"

#include "act/Dialect/Act/IR/Indices.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

const actrt::ElementFormat *act::findFormat(Type type) {
  std::string name =
      type.isSignlessInteger()
          ? "i" + std::to_string(type.getIntOrFloatBitWidth())
          : type.getAbstractType().getName().rsplit("builtin.").second.str();
  for (const actrt::ElementFormat &format : actrt::kFormats)
    if (name == StringRef(format.name).split('x').first)
      return &format;
  return nullptr;
}

bool act::isQuantizedType(Type type) {
  const actrt::ElementFormat *format = findFormat(type);
  return format && format->largest != 0;
}

bool act::isScaleType(Type type) {
  const actrt::ElementFormat *format = findFormat(type);
  return format && format->isScale;
}

std::pair<float, float> act::getRange(Type type) {
  float largest = getLargestFinite(type);
  return {isa<IntegerType>(type) ? -largest - 1 : -largest, largest};
}

Scalar act::saturate(Scalar x, Type type) {
  if (findFormat(type)->specials == actrt::Specials::None)
    x = select(isNaN(x), x.constant(0), x);
  auto [least, most] = getRange(type);
  return clamp(x, x.constant(least), x.constant(most));
}

bool act::isFloat4(Type type) {
  return isa<Float4E2M1FNType>(getElementTypeOrSelf(type));
}

static OpFoldResult countTiles(OpBuilder &builder, Location loc,
                               OpFoldResult extent, int64_t size) {
  return computeIndex<arith::DivUIOp>(
      builder, loc,
      computeIndex<arith::AddIOp>(builder, loc, extent,
                                  builder.getIndexAttr(size - 1)),
      builder.getIndexAttr(size));
}

SmallVector<OpFoldResult>
act::getPaddedExtents(OpBuilder &builder, Location loc, ScaleLayout layout,
                      ArrayRef<OpFoldResult> extents) {
  SmallVector<OpFoldResult> padded(extents.drop_back(2));
  for (auto [extent, size] : llvm::zip_equal(
           extents.take_back(2),
           std::array{ScaleTile::getRows(layout), ScaleTile::kColumns}))
    padded.push_back(computeIndex<arith::MulIOp>(
        builder, loc, countTiles(builder, loc, extent, size),
        builder.getIndexAttr(size)));
  return padded;
}

SmallVector<OpFoldResult> act::getTiledExtents(OpBuilder &builder, Location loc,
                                               ScaleLayout layout,
                                               ArrayRef<OpFoldResult> extents) {
  SmallVector<OpFoldResult> tiled(extents);
  if (layout == ScaleLayout::Packed) {
    tiled.back() = countTiles(builder, loc, tiled.back(), ScaleTile::kColumns);
    tiled.push_back(builder.getIndexAttr(ScaleTile::kColumns));
    return tiled;
  }
  tiled = getPaddedExtents(builder, loc, layout, extents);
  OpFoldResult columns = tiled.pop_back_val();
  tiled.back() =
      computeIndex<arith::MulIOp>(builder, loc, tiled.back(), columns);
  return tiled;
}

SmallVector<int64_t> act::getTiledShape(ScaleLayout layout,
                                        ArrayRef<int64_t> shape) {
  auto count = [](int64_t extent, int64_t size) {
    return SaturatedInteger::wrap(ShapedType::isDynamic(extent)
                                      ? extent
                                      : llvm::divideCeilSigned(extent, size));
  };
  SmallVector<int64_t> tiled(shape);
  SaturatedInteger across = count(tiled.pop_back_val(), ScaleTile::kColumns);
  if (layout == ScaleLayout::Packed)
    tiled.append({across.asInteger(), ScaleTile::kColumns});
  else
    tiled.back() =
        (count(tiled.back(), ScaleTile::kRows) * across *
         SaturatedInteger::wrap(ScaleTile::kRows * ScaleTile::kColumns))
            .asInteger();
  return tiled;
}
