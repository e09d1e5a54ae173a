//===- Tiles.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where scales lie in a tiled buffer, and the padding around them.
//
//===----------------------------------------------------------------------===//

#include "Tiles.h"

#include "Layout.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kColumns = ScaleTile::kColumns;

Index Tiles::locate(Index row, Index column) const {
  if (layout == ScaleLayout::Packed) {
    ArrayRef<Index> own = ArrayRef(strides).take_back(3);
    return row * own[0] + column / kColumns * own[1] +
           column % kColumns * own[2];
  }
  // A launch check keeps a matrix within 32 bits.
  row = row.narrow();
  column = column.narrow();
  Index tile = row / ScaleTile::kRows * tilesAcross + column / kColumns;
  Index line = row % ScaleTile::kBandRows * ScaleTile::kBands +
               row / ScaleTile::kBandRows % ScaleTile::kBands;
  Index position =
      (tile * ScaleTile::kRows + line) * kColumns + column % kColumns;
  return position.widen() * strides.back();
}

bool act::isFirstInTiles(ArrayRef<const Layout *> layouts, size_t which,
                         size_t i) {
  const View &own = layouts[which]->views[i];
  if (!own.tiles)
    return false;
  for (const Layout *layout : layouts)
    for (const View &view : layout->views)
      if (view.tiles && view.tiles->buffer == own.tiles->buffer)
        return &view == &own;
  llvm_unreachable("the view itself is among them");
}

Padding::Padding(ArrayRef<const Layout *> layouts)
    : numItems(layouts.front()->getBuilder(), 0) {
  for (auto [which, layout] : llvm::enumerate(layouts)) {
    for (auto [i, view] : llvm::enumerate(layout->views)) {
      if (!isFirstInTiles(layouts, which, i))
        continue;
      const Tiles &tiles = *view.tiles;
      Index rows = tiles.getNumRows(), across = tiles.tilesAcross;
      Index zero = rows.constant(0);
      Index numBelow =
          ((zero - rows) & (ScaleTile::getRows(tiles.layout) - 1)) * across;
      SmallVector<Index> extents(ArrayRef(tiles.extents).drop_back(2));
      extents.push_back(
          numBelow + select(tiles.extents.back() % kColumns == 0, zero, rows));
      Index first = numItems;
      numItems = first + getProduct(layout->getBuilder(), extents);
      for (Index &extent : extents)
        extent = max(extent, 1);
      buffers.push_back({which, i, first, numItems,
                         Space(extents, Magnitude::Any), numBelow,
                         Divisor(max(across, 1), Magnitude::Any)});
    }
  }
}

void Padding::clear(ArrayRef<Layout> inside, Index item) const {
  ImplicitLocOpBuilder &builder = item.getBuilder();
  auto clearIn = [&](const Buffer &buffer) {
    View view = inside[buffer.layout].views[buffer.operand];
    const Tiles &tiles = *view.tiles;
    view.offset = tiles.offset;
    SmallVector<Index> matrix =
        buffer.items.delinearize(item - buffer.firstItem);
    Index own = matrix.pop_back_val();
    for (auto [number, stride] : llvm::zip(matrix, tiles.strides))
      view.offset = view.offset + number * stride;

    auto [below, tile] = buffer.tilesAcross.divide(own);
    Index isBelow = own < buffer.numBelow;
    Index row =
        select(isBelow, tiles.getNumRows() + below, own - buffer.numBelow);
    tile = select(isBelow, tile, buffer.tilesAcross.getValue() - 1);
    Value zero =
        arith::BitcastOp::create(builder, getElementTypeOrSelf(view.base),
                                 buildZero(builder, builder.getI8Type()));
    for (int64_t i : llvm::seq(kColumns)) {
      Index column = tile * kColumns + i;
      buildIf(isBelow | negate(column < tiles.extents.back()),
              [&] { view.store(zero, tiles.locate(row, column)); });
    }
  };
  SmallVector<Branch> branches;
  for (const Buffer &buffer : buffers)
    branches.push_back({item < buffer.endItem, [&] { clearIn(buffer); }});
  buildFirstMatch(branches);
}
