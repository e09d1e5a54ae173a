//===- TileGeometry.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How an iteration space is cut into rectangular tiles, and each sum into
// parts.
//
// The last loop gives the columns. Some of the others, taken together, give the
// rows, and the rest number independent matrices. A sum over the rows has one
// part for each tile's rows. A sum over the columns has one part for each group
// of columns. Both depend on the shape and the tile alone.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_TILEGEOMETRY_H
#define ACT_LIB_CODEGEN_GPU_TILEGEOMETRY_H

#include "../Kernel/Layout.h"
#include "Tiling.h"

namespace mlir::act {

/// Columns that are added into one part of a sum over the columns.
inline constexpr int64_t kColumnGroup = 32;

/// Where a block's tile lies.
struct Tile {
  SmallVector<Index> batch;
  Index rowTile;
  Index columnTile;
  Index rowBegin, rowEnd;
  Index columnBegin, columnEnd;
};

class TileGeometry {
public:
  /// Builds the host's share of the arithmetic. If `tileRows` is absent, the
  /// shape decides.
  TileGeometry(const Layout &layout, std::optional<int64_t> tileRows,
               int64_t tileCols);

  int64_t getTileColumns() const { return tileCols; }
  Index getNumRows() const { return numRows; }
  Index getNumTiles() const;
  Index getNumParts(const KernelOperand &sum) const;

  bool variesWithRow(const KernelOperand &operand) const;
  bool variesWithColumn(const KernelOperand &operand) const;

  /// Returns the geometry of a variant that runs only on fewer than
  /// `kSmallLimit` rows.
  TileGeometry withFewRows() const;

  // The rest build a kernel's share.

  Tile getTile(Index blockId) const;

  /// Returns `row`, marked as fitting in 32 bits if it does. That also stops
  /// LLVM from keeping an address in registers for every unrolled access.
  Index narrow(Index row) const { return hasFewRows ? row & UINT32_MAX : row; }

  /// Returns the position of column 0 of `row` in each view. A null row stands
  /// for any, in the views that do not vary with it.
  SmallVector<Index> locateRow(ArrayRef<View> views, const Tile &tile,
                               Index row) const;

  /// Returns whether the point exists, given that it lies inside its tile.
  Index contains(Index row, Index column) const;

  /// Returns the position of the part of `sum` that takes the given point.
  Index locatePart(const KernelOperand &sum, const View &view, const Tile &tile,
                   Index row, Index column) const;

private:
  SmallVector<Index> getExtents(ArrayRef<unsigned> loops) const;

  SmallVector<Index> extents;
  /// The only loop is summed, and is folded into rows to give it two levels.
  bool isFolded;
  bool hasFewRows = false;
  SmallVector<unsigned> batchLoops;
  SmallVector<unsigned> rowLoops;
  Index numRows, numColumns;
  Index tileRows;
  int64_t tileCols;
  Index numRowTiles, numColumnTiles, numColumnGroups;
  /// The tiles, as the batch loops, the row tile and the column tile.
  std::optional<Space> tiles;
  std::optional<Space> rows;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TILEGEOMETRY_H
