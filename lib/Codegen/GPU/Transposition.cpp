//===- Transposition.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads a square tile of inputs that may be transposed.
//
// Which inputs are is known only at launch. So a thread loads its vectors with
// rows and columns exchanged or not, and in the first case trades their
// elements with the other threads through shared memory.
//
//===----------------------------------------------------------------------===//

#include "Transposition.h"

#include "VectorAccess.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::act;

static Index liesAlong(const Layout &layout, size_t i, size_t loop) {
  const View &view = layout.views[i];
  if (i >= layout.kernel->getNumInputs() ||
      !layout.kernel->getOperands()[i].usesAllLoops())
    return Index::getBool(view.offset.getBuilder(), false);
  return (view.strides[loop] == 1) & (view.strides.back() != 1);
}

void act::bringRowsNextToColumns(Layout &layout) {
  size_t rowLoop = layout.extents.size() - 2;
  for (size_t loop : llvm::seq(rowLoop)) {
    Index isWanted = liesAlong(layout, 0, loop);
    for (size_t i : llvm::seq<size_t>(1, layout.getNumOperands()))
      isWanted = isWanted | liesAlong(layout, i, loop);
    layout.exchangeLoops(loop, rowLoop, isWanted);
  }
}

Index act::isTransposed(const Layout &layout, size_t i) {
  return liesAlong(layout, i, layout.extents.size() - 2);
}

void act::loadTransposed(const Thread &thread, Rows &rows,
                         ArrayRef<unsigned> chosen) {
  ImplicitLocOpBuilder &builder = thread.builder;
  const Place &place = thread.place;
  const Tile &tile = place.tile;
  int64_t width = thread.schedule.getWidth();
  int64_t side = thread.schedule.getTileCols();
  int64_t lanes = thread.schedule.getLanes();

  // Exchanging the vectors of each line by its number spreads the elements of a
  // column over the banks.
  auto getCell = [&](Index line, Index element) {
    Index vector = (element / width + line / width) % lanes;
    return (line * side + vector * width + element % width).widen();
  };
  auto viewTile = [&](unsigned i) {
    return viewShared(place.threadId.constant(thread.shared.blockSlots[i]),
                      thread.getOperand(i).getElementType());
  };
  Index across = place.getOffset(0);

  for (unsigned i : chosen) {
    const View &view = thread.layout.views[i];
    Index isTurned = isTransposed(thread.layout, i);
    Index origin = thread.geometry.locateRow(view, tile, tile.rowBegin).front();
    for (Row &row : rows) {
      Vector &vector = row.vectors.front();
      Index column = tile.columnBegin + (row.number - tile.rowBegin);
      Index position =
          select(isTurned,
                 origin + across.widen() + column.widen() * view.strides.back(),
                 row.origin[i] + vector.column.widen() * view.strides.back());
      Index isInside = select(isTurned,
                              (tile.rowBegin + across < tile.rowEnd) &
                                  (column < tile.columnEnd),
                              vector.isInside);
      vector.inputs[i] =
          buildIfElse(isInside, [&] {
            return Values{
                view.load(position, width, thread.schedule.getVectorBytes())};
          }).front();
    }
  }
  for (unsigned i : chosen)
    buildIf(isTransposed(thread.layout, i), [&] {
      for (const Row &row : rows)
        viewTile(i).store(row.vectors.front().inputs[i],
                          getCell(row.number - tile.rowBegin, across),
                          kMaxVectorBytes);
    });
  gpu::BarrierOp::create(builder);

  for (unsigned i : chosen) {
    auto readColumns = [&] {
      View cells = viewTile(i);
      return llvm::map_to_vector(rows, [&](const Row &row) {
        return pack(builder,
                    llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                      return cells.load(
                          getCell(across + lane, row.number - tile.rowBegin));
                    }));
      });
    };
    Values loaded = llvm::map_to_vector(
        rows, [&](const Row &row) { return row.vectors.front().inputs[i]; });
    for (auto [row, value] :
         llvm::zip_equal(rows, buildIfElse(isTransposed(thread.layout, i),
                                           readColumns, loaded)))
      row.vectors.front().inputs[i] = value;
  }
}
