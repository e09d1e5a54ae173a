//===- TileGeometry.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How an iteration space is cut into tiles, and each sum into parts.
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
  /// The distance between bands: the rows that a block works on side by side.
  Index bandStep;
  Index columnBegin, columnEnd;
};

/// Returns as many as possible of the loops before the last, such that each sum
/// over any of them is over all.
SmallVector<unsigned> chooseRowLoops(const Kernel &kernel);

class TileGeometry {
public:
  struct Request {
    /// The loops that make the rows.
    SmallVector<unsigned> rowLoops;
    /// If absent, `chooseNumRowTiles` says how many tiles the rows of each
    /// matrix are cut into, and those take the bands in turns, so that together
    /// they move through memory as a copy does.
    std::optional<int64_t> tileRows;
    /// If absent, a tile has whole rows.
    std::optional<int64_t> tileCols;
    int64_t bandRows;
    function_ref<Index(Index numMatrices, Index numRows, Index numColumns)>
        chooseNumRowTiles;
  };

  /// Builds the host's share of the arithmetic.
  TileGeometry(const Layout &layout, const Request &request);

  int64_t getTileColumns() const { return *tileCols; }

  Index getNumMatrices() const;
  Index getNumRows() const { return numRows; }
  Index getNumColumns() const { return numColumns; }
  Index getNumTiles() const;
  Index getNumParts(const KernelOperand &sum) const;

  bool variesWithMatrix(const KernelOperand &operand) const;
  bool variesWithRow(const KernelOperand &operand) const;
  bool variesWithColumn(const KernelOperand &operand) const;

  /// Returns whether there are fewer than `kSmallLimit` rows and columns.
  Index isSmall() const;
  /// Returns the geometry of a variant that runs only if so. Its tiles have
  /// narrow indices.
  TileGeometry asSmall() const;

  // The rest build a kernel's share.

  Tile getTile(Index blockId) const;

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
  Magnitude magnitude = Magnitude::Any;
  SmallVector<unsigned> batchLoops;
  SmallVector<unsigned> rowLoops;
  Index numRows, numColumns;
  std::optional<int64_t> tileRows;
  std::optional<int64_t> tileCols;
  int64_t bandRows;
  Index numRowTiles, numColumnTiles, numColumnGroups;
  /// The tiles, as the batch loops, the row tile and the column tile.
  std::optional<Space> tiles;
  std::optional<Space> rows;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TILEGEOMETRY_H
