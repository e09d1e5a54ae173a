//===- Tiles.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where scales lie in a tiled buffer, and the padding around them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_TILES_H
#define ACT_LIB_CODEGEN_KERNEL_TILES_H

#include "Index.h"
#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

class Layout;

/// The buffer behind an `act.tiled_view`.
struct Tiles {
  Value buffer;
  ScaleLayout layout;
  /// Of the view: any number of matrices, then their rows and columns.
  SmallVector<Index> extents;
  Index tilesAcross;
  /// Of the buffer.
  Index offset;
  SmallVector<Index> sizes, strides;

  Index getNumRows() const { return extents[extents.size() - 2]; }

  /// Returns the position of a scale, from the start of its matrix.
  Index locate(Index row, Index column) const;
};

/// Returns whether operand `i` of `layouts[which]` is the first of `layouts` to
/// write its tiled buffer.
bool isFirstInTiles(ArrayRef<const Layout *> layouts, size_t which, size_t i);

/// The padding of all the tiled buffers that one launch writes. It is cleared
/// in items, each of which is one row of a tile.
class Padding {
public:
  /// Builds the host's part.
  explicit Padding(ArrayRef<const Layout *> layouts);

  bool isEmpty() const { return buffers.empty(); }
  Index getNumItems() const { return numItems; }

  /// Clears `item` if there is one. `inside` are the layouts as the kernel sees
  /// them.
  void clear(ArrayRef<Layout> inside, Index item) const;

private:
  struct Buffer {
    size_t layout, operand;
    Index firstItem, endItem;
    /// The matrices, and the items of each: first those below its last row, and
    /// then one beside each row if the last tile there is not full.
    Space items;
    Index numBelow;
    Divisor tilesAcross;
  };

  SmallVector<Buffer, 1> buffers;
  Index numItems;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_TILES_H
