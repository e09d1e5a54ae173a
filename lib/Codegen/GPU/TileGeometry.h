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
#include "Schedule.h"

namespace mlir::act {

/// Where a team's tile lies.
struct Tile {
  SmallVector<Index> batch;
  Index rowTile;
  Index columnTile;
  Index rowBegin, rowEnd;
  /// The distance between bands: the rows that a block works on side by side.
  Index bandStep;
  Index columnBegin, columnEnd;
};

/// How a sum that keeps only some loops of a section is cut into parts, each of
/// which some lanes combine.
struct RowParts {
  /// The positions of the section's loops.
  SmallVector<unsigned> keptLoops, summedLoops;
  int64_t lanes;
  int64_t termsPerPart;
  /// Of one element, in one row.
  Index numTerms, numParts;
  /// Of all elements.
  Index numItems;
  /// A part, and the kept loops.
  std::optional<Space> items = {};
  std::optional<Space> terms = {};
};

class TileGeometry {
public:
  /// Builds the host's share of the arithmetic. Unless the schedule says how
  /// many rows a tile has, the tiles take the bands in turns, so that together
  /// they move through memory as a copy does.
  TileGeometry(const Layout &layout, const ScheduledKernel &scheduled);

  Index getNumMatrices() const;
  Index getNumColumns() const { return numColumns; }
  Index getNumTiles() const;
  Index getNumParts(const KernelOperand &sum) const;

  bool variesWithRow(const KernelOperand &operand) const;
  bool variesWithColumn(const KernelOperand &operand) const;

  /// Returns whether there are fewer than `kSmallLimit` rows and columns.
  Index isSmall() const;
  Magnitude getMagnitude() const { return magnitude; }

  // The rest build a kernel's share.

  /// Returns `index` as narrow or as wide as the schedule has its indices.
  Index fit(Index index) const {
    return magnitude == Magnitude::Small ? index.narrow() : index.widen();
  }

  Tile getTile(Index number) const;

  /// Returns a bound on the distance from a tile's first row to its end.
  Index getMostTileRows() const;

  /// Returns the position of column 0 of `row` in each view. A null row stands
  /// for any, in the views that do not vary with it.
  SmallVector<Index> locateRow(ArrayRef<View> views, const Tile &tile,
                               Index row) const;

  /// Returns the column at which `row` ends in `tile`.
  Index getRowEnd(const Tile &tile, Index row) const;

  /// For shifted rows, returns the position that follows the last element of
  /// `input` in memory.
  Index getEnd(unsigned input) const { return ends[input]; }

  /// Returns the step of each loop of `section` at `column`.
  SmallVector<Index> splitColumn(unsigned section, Index column) const {
    return sections[section].delinearize(column);
  }

  /// For a kernel that sums within rows.
  const RowParts &getRowParts(const KernelOperand &sum) const {
    return rowParts.at(sum.memref);
  }

  /// Returns the position of column 0 of the first of the `numParts` parts of
  /// `sum` that `row` has.
  Index locateParts(const KernelOperand &sum, const View &view,
                    const Tile &tile, Index row, Index numParts) const;

  /// Returns the position of the part of `sum` that takes the given point.
  Index locatePart(const KernelOperand &sum, const View &view, const Tile &tile,
                   Index row, Index column) const;

private:
  SmallVector<Index> getExtents(ArrayRef<unsigned> loops) const;
  /// Returns how many of the batch loops come before the rows.
  size_t countOuterLoops() const;

  SmallVector<Index> extents;
  /// The only loop is summed, and is folded into rows to give it two levels.
  bool isFolded;
  Magnitude magnitude;
  SmallVector<unsigned> batchLoops;
  SmallVector<unsigned> rowLoops;
  Index numRows, numColumns;
  std::optional<int64_t> tileRows;
  std::optional<int64_t> tileCols;
  int64_t bandRows;
  Index numRowTiles, numColumnTiles, numColumnGroups;
  /// The tiles, as the batch loops, the row tile and the column tile. They are
  /// in the order of the loops, so that neighbouring teams take the heads of
  /// one token, and share its tables.
  std::optional<Space> tiles;
  std::optional<Space> rows;
  SmallVector<Index, 0> ends;
  SmallVector<Space, 0> sections;
  DenseMap<Value, RowParts> rowParts;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TILEGEOMETRY_H
