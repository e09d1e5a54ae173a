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

#include "Partition.h"

using namespace mlir;
using namespace mlir::act;

/// The length of the rows into which a lone summed loop is folded.
static constexpr int64_t kFoldedColumns = 256;

static constexpr int64_t kColumnGroup = ScheduleAttr::kColumnsPerPart;

static RowParts cutRow(const KernelOperand &sum, ArrayRef<Index> extents,
                       Magnitude magnitude) {
  RowParts parts;
  SmallVector<Index> kept, summed;
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    bool isKept =
        !(loop < sum.outerDims.size() ? sum.outerDims[loop] : sum.dims.back())
             .empty();
    (isKept ? parts.keptLoops : parts.summedLoops).push_back(loop);
    (isKept ? kept : summed).push_back(extent);
  }
  // Neighbouring threads take neighbouring steps of the last loop. A thread's
  // terms must be many, for the parts to be few beside the row.
  constexpr int64_t kTermsPerLane = 64;
  ImplicitLocOpBuilder &builder = extents.front().getBuilder();
  parts.lanes = sum.hasColumns() ? 1 : kWarpSize;
  parts.termsPerPart = parts.lanes * kTermsPerLane;
  parts.numTerms = getProduct(builder, summed);
  parts.numParts = max(ceilDiv(parts.numTerms, parts.termsPerPart), 1);
  kept.insert(kept.begin(), parts.numParts);
  parts.numItems = getProduct(builder, kept);
  parts.items.emplace(kept, magnitude);
  parts.terms.emplace(summed, magnitude);
  return parts;
}

static Index findEnd(const Layout &layout, unsigned input) {
  const View &view = layout.views[input];
  Index end = layout.extents.back() * view.strides.back();
  for (auto [extent, stride] :
       llvm::zip(ArrayRef(layout.extents).drop_back(), view.strides))
    end = end + max((extent - 1) * stride, 0);
  return end;
}

TileGeometry::TileGeometry(const Layout &layout,
                           const ScheduledKernel &scheduled)
    : extents(layout.extents),
      magnitude(scheduled.schedule.getWideIndices() ? Magnitude::Any
                                                    : Magnitude::Small),
      rowLoops(scheduled.rowLoops), bandRows(scheduled.schedule.getRowLanes()) {
  const Kernel &kernel = *layout.kernel;
  ScheduleAttr schedule = scheduled.schedule;
  if (schedule.getTileRows() != 0 || !schedule.loopsOverRows())
    tileRows = std::max<int64_t>(schedule.getTileRows(), 1);
  if (schedule.getTileCols() != 0)
    tileCols = schedule.getTileCols();
  // The operands of a flat team are one row.
  if (schedule.getTeam() == TeamKind::Flat)
    std::fill(extents.begin(), extents.end() - 1, extents.back().constant(1));
  ImplicitLocOpBuilder &builder = extents.front().getBuilder();
  SmallVector<unsigned> sums = kernel.getSums();
  isFolded = extents.size() == 1 && !sums.empty() && !kernel.isRowWise() &&
             llvm::all_of(sums, [&](unsigned sum) {
               return kernel.getOperands()[sum].usesNoLoop();
             });
  for (unsigned loop : llvm::seq<unsigned>(extents.size() - 1))
    if (!llvm::is_contained(rowLoops, loop))
      batchLoops.push_back(loop);

  numColumns = isFolded ? Index(builder, kFoldedColumns) : extents.back();
  numRows = isFolded ? ceilDiv(extents.back(), kFoldedColumns)
                     : getProduct(builder, getExtents(rowLoops));
  numRowTiles =
      tileRows ? ceilDiv(numRows, *tileRows)
               : countTeams(scheduled, getNumMatrices(), numRows, numColumns);
  numColumnTiles = numColumns.constant(1);
  if (tileCols) {
    numColumnTiles = ceilDiv(numColumns, *tileCols);
    numColumnGroups = numColumns / *tileCols *
                          llvm::divideCeilSigned(*tileCols, kColumnGroup) +
                      ceilDiv(numColumns % *tileCols, kColumnGroup);
  }

  SmallVector<Index> tileCounts = getExtents(batchLoops);
  tileCounts.insert(tileCounts.begin() + countOuterLoops(), numRowTiles);
  tileCounts.push_back(numColumnTiles);
  // A grid has fewer than 2^31 blocks, but may have more threads.
  bool sharesBlocks = schedule.getTeam() == TeamKind::Threads ||
                      schedule.getTeam() == TeamKind::Warp;
  tiles.emplace(tileCounts, sharesBlocks ? magnitude : Magnitude::Small);
  rows.emplace(getExtents(rowLoops), magnitude);

  if (scheduled.isShifted())
    for (unsigned input : llvm::seq(kernel.getNumInputs()))
      ends.push_back(findEnd(layout, input));
  for (unsigned section :
       llvm::seq(kernel.hasSections() ? kernel.getNumSections() : 0))
    sections.emplace_back(layout.getSection(section), magnitude);
  for (unsigned i : kernel.sumsWithinRows() ? sums : SmallVector<unsigned>()) {
    const KernelOperand &sum = kernel.getOperands()[i];
    rowParts.try_emplace(
        sum.memref, cutRow(sum, layout.getSection(*sum.section), magnitude));
  }
}

Index TileGeometry::isSmall() const {
  return max(numRows, numColumns) < kSmallLimit;
}

SmallVector<Index> TileGeometry::getExtents(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return extents[loop]; });
}

size_t TileGeometry::countOuterLoops() const {
  return llvm::count_if(batchLoops, [&](unsigned loop) {
    return rowLoops.empty() || loop < rowLoops.back();
  });
}

Index TileGeometry::getNumMatrices() const {
  return getProduct(numRows.getBuilder(), getExtents(batchLoops));
}

Index TileGeometry::getNumTiles() const {
  return getNumMatrices() * numRowTiles * numColumnTiles;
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
  if (!rowParts.empty())
    return count * getRowParts(sum).numParts;
  return variesWithColumn(sum) ? count : count * numColumnGroups;
}

Tile TileGeometry::getTile(Index number) const {
  Tile tile;
  tile.batch = tiles->delinearize(number);
  tile.columnTile = fit(tile.batch.pop_back_val());
  const Index *rowTile = tile.batch.begin() + countOuterLoops();
  tile.rowTile = fit(*rowTile);
  tile.batch.erase(rowTile);
  tile.rowBegin = tile.rowTile * tileRows.value_or(bandRows);
  tile.rowEnd =
      fit(tileRows ? min(tile.rowBegin + *tileRows, numRows) : numRows);
  tile.bandStep = fit((tileRows ? number.constant(1) : numRowTiles) * bandRows);
  tile.columnBegin = tile.columnTile * tileCols.value_or(0);
  tile.columnEnd = fit(tileCols ? min(tile.columnBegin + *tileCols, numColumns)
                                : numColumns);
  return tile;
}

Index TileGeometry::getMostTileRows() const {
  return fit(tileRows ? min(numRows, *tileRows) : numRows);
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

Index TileGeometry::getRowEnd(const Tile &tile, Index row) const {
  if (!isFolded)
    return tile.columnEnd;
  return fit(min(extents.back() - row.widen() * kFoldedColumns,
                 tile.columnEnd.widen()));
}

Index TileGeometry::locateParts(const KernelOperand &sum, const View &view,
                                const Tile &tile, Index row,
                                Index numParts) const {
  // The digits of the part's number are the factors of `getNumParts`.
  Index part = variesWithRow(sum) ? numParts.constant(0) : tile.rowTile.widen();
  auto addDigits = [&](ArrayRef<unsigned> loops, ArrayRef<Index> coordinates) {
    for (auto [loop, coordinate] : llvm::zip_equal(loops, coordinates))
      if (!sum.uses(loop))
        part = part * extents[loop] + coordinate.widen();
  };
  addDigits(batchLoops, tile.batch);
  if (variesWithRow(sum))
    addDigits(rowLoops, rows->delinearize(row));
  return locateRow(view, tile, variesWithRow(sum) ? row : Index()).front() +
         part * numParts * view.partStride;
}

Index TileGeometry::locatePart(const KernelOperand &sum, const View &view,
                               const Tile &tile, Index row,
                               Index column) const {
  if (variesWithColumn(sum))
    return locateParts(sum, view, tile, row, column.constant(1)) +
           column.widen() * view.strides.back();
  Index group =
      tile.columnTile * llvm::divideCeilSigned(*tileCols, kColumnGroup) +
      (column - tile.columnBegin) / kColumnGroup;
  return locateParts(sum, view, tile, row, numColumnGroups) +
         group.widen() * view.partStride;
}
