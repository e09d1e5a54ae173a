//===- TileGeometry.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How an iteration space is cut into tiles, and each sum into parts.
//
//===----------------------------------------------------------------------===//

#include "TileGeometry.h"

using namespace mlir;
using namespace mlir::act;

/// The length of the rows into which a lone summed loop is folded.
static constexpr int64_t kFoldedColumns = 256;

SmallVector<unsigned> act::chooseRowLoops(const Kernel &kernel) {
  SmallVector<unsigned> loops =
      llvm::to_vector(llvm::seq(kernel.getNumLoops() - 1));
  for (unsigned sum : kernel.getSums()) {
    SmallVector<unsigned> summed =
        llvm::filter_to_vector(loops, [&](unsigned loop) {
          return !kernel.getOperands()[sum].uses(loop);
        });
    if (!summed.empty())
      loops = summed;
  }
  return loops;
}

TileGeometry::TileGeometry(const Layout &layout, const Request &request)
    : extents(layout.extents), rowLoops(request.rowLoops),
      tileRows(request.tileRows), tileCols(request.tileCols),
      bandRows(request.bandRows) {
  const Kernel &kernel = *layout.kernel;
  ImplicitLocOpBuilder &builder = extents.front().getBuilder();
  SmallVector<unsigned> sums = kernel.getSums();
  isFolded = extents.size() == 1 && !sums.empty() &&
             llvm::all_of(sums, [&](unsigned sum) {
               return kernel.getOperands()[sum].usesNoLoop();
             });
  for (unsigned loop : llvm::seq<unsigned>(extents.size() - 1))
    if (!llvm::is_contained(rowLoops, loop))
      batchLoops.push_back(loop);

  numColumns = isFolded ? Index(builder, kFoldedColumns) : extents.back();
  numRows = isFolded ? ceilDiv(extents.back(), kFoldedColumns)
                     : getProduct(builder, getExtents(rowLoops));
  numRowTiles = tileRows ? ceilDiv(numRows, *tileRows)
                         : request.chooseNumRowTiles(getNumMatrices(), numRows,
                                                     numColumns);
  numColumnTiles = numColumns.constant(1);
  if (tileCols) {
    numColumnTiles = ceilDiv(numColumns, *tileCols);
    numColumnGroups = numColumns / *tileCols *
                          llvm::divideCeilSigned(*tileCols, kColumnGroup) +
                      ceilDiv(numColumns % *tileCols, kColumnGroup);
  }

  SmallVector<Index> tileCounts = getExtents(batchLoops);
  tileCounts.append({numRowTiles, numColumnTiles});
  // A grid has fewer than 2^31 blocks.
  tiles.emplace(tileCounts, Magnitude::Small);
  rows.emplace(getExtents(rowLoops), Magnitude::Any);
}

Index TileGeometry::isSmall() const {
  return max(numRows, numColumns) < kSmallLimit;
}

TileGeometry TileGeometry::asSmall() const {
  TileGeometry geometry = *this;
  geometry.magnitude = Magnitude::Small;
  geometry.rows.emplace(getExtents(rowLoops), Magnitude::Small);
  return geometry;
}

SmallVector<Index> TileGeometry::getExtents(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return extents[loop]; });
}

Index TileGeometry::getNumMatrices() const {
  return getProduct(numRows.getBuilder(), getExtents(batchLoops));
}

Index TileGeometry::getNumTiles() const {
  return getNumMatrices() * numRowTiles * numColumnTiles;
}

bool TileGeometry::variesWithMatrix(const KernelOperand &operand) const {
  return llvm::any_of(batchLoops,
                      [&](unsigned loop) { return operand.uses(loop); });
}

bool TileGeometry::variesWithRow(const KernelOperand &operand) const {
  if (isFolded)
    return variesWithColumn(operand);
  return llvm::any_of(rowLoops,
                      [&](unsigned loop) { return operand.uses(loop); });
}

bool TileGeometry::variesWithColumn(const KernelOperand &operand) const {
  return operand.uses(extents.size() - 1);
}

Index TileGeometry::getNumParts(const KernelOperand &sum) const {
  Index count = variesWithRow(sum) ? numRows.constant(1) : numRowTiles;
  for (unsigned loop : llvm::seq<unsigned>(extents.size() - 1))
    if (!sum.uses(loop) &&
        (variesWithRow(sum) || llvm::is_contained(batchLoops, loop)))
      count = count * extents[loop];
  return variesWithColumn(sum) ? count : count * numColumnGroups;
}

Tile TileGeometry::getTile(Index blockId) const {
  Tile tile;
  tile.batch = tiles->delinearize(blockId);
  auto takeLast = [&] {
    Index last = tile.batch.pop_back_val();
    return magnitude == Magnitude::Small ? last.narrow() : last.widen();
  };
  tile.columnTile = takeLast();
  tile.rowTile = takeLast();
  tile.rowBegin = tile.rowTile * tileRows.value_or(bandRows);
  tile.rowEnd = tileRows ? min(tile.rowBegin + *tileRows, numRows) : numRows;
  tile.bandStep = (tileRows ? blockId.constant(1) : numRowTiles) * bandRows;
  tile.columnBegin = tile.columnTile * tileCols.value_or(0);
  tile.columnEnd =
      tileCols ? min(tile.columnBegin + *tileCols, numColumns) : numColumns;
  return tile;
}

SmallVector<Index> TileGeometry::locateRow(ArrayRef<View> views,
                                           const Tile &tile, Index row) const {
  SmallVector<unsigned> loops = batchLoops;
  SmallVector<Index> coordinates = tile.batch;
  if (row && isFolded) {
    loops.push_back(0);
    coordinates.push_back(row.widen() * kFoldedColumns);
  } else if (row) {
    loops.append(rowLoops);
    coordinates.append(rows->delinearize(row));
  }
  return llvm::map_to_vector(
      views, [&](const View &view) { return view.locate(loops, coordinates); });
}

Index TileGeometry::contains(Index row, Index column) const {
  return isFolded
             ? row.widen() * kFoldedColumns + column.widen() < extents.back()
             : Index::getBool(row.getBuilder(), true);
}

Index TileGeometry::locatePart(const KernelOperand &sum, const View &view,
                               const Tile &tile, Index row,
                               Index column) const {
  // The digits of the part's number are the factors of `getNumParts`.
  Index part = variesWithRow(sum) ? column.constant(0) : tile.rowTile.widen();
  auto addDigits = [&](ArrayRef<unsigned> loops, ArrayRef<Index> coordinates) {
    for (auto [loop, coordinate] : llvm::zip_equal(loops, coordinates))
      if (!sum.uses(loop))
        part = part * extents[loop] + coordinate.widen();
  };
  addDigits(batchLoops, tile.batch);
  if (variesWithRow(sum))
    addDigits(rowLoops, rows->delinearize(row));

  Index position =
      locateRow(view, tile, variesWithRow(sum) ? row : Index()).front();
  if (variesWithColumn(sum))
    position = position + column.widen() * view.strides.back();
  else
    part = part * numColumnGroups +
           (tile.columnTile * llvm::divideCeilSigned(*tileCols, kColumnGroup) +
            (column - tile.columnBegin) / kColumnGroup)
               .widen();
  return position + part * view.partStride;
}
