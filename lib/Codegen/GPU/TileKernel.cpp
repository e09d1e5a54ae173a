//===- TileKernel.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels whose blocks each take a tile: those with sums, and those for which a
// tile was asked.
//
// A block's threads form lanes, and each lane walks every n-th row of a strip
// of columns. A thread adds its own terms in row order. Shared memory then
// joins the lanes, and the columns of a group, again in order. Which thread
// holds which column does not matter to any of this, so neither do the block
// size, the vector width and the unrolling.
//
//===----------------------------------------------------------------------===//

#include "TileKernel.h"

#include "VectorAccess.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// Builds one variant's body.
class TileBuilder {
public:
  TileBuilder(const Thread &thread, const TileGeometry &geometry,
              const BlockShape &shape, int64_t width, int64_t unroll)
      : thread(thread), kernel(*thread.layout.kernel), geometry(geometry),
        shape(shape), builder(thread.threadId.getBuilder()),
        access(thread.layout, width), width(width), unroll(unroll),
        sums(kernel.getSums()), tile(geometry.getTile(thread.blockId)),
        lane(thread.threadId / shape.threadsPerLane) {
    for (int64_t column = 0; column < shape.strip;
         column += shape.threadsPerLane * width)
      columns.push_back(thread.threadId % shape.threadsPerLane * width +
                        column);
  }

  void build() {
    thread.warmUp([&] {
      for (int64_t i : llvm::seq(unroll))
        for (const Step &step : getSteps(tile.columnBegin, tile.rowBegin, i))
          access.prefetch(step.isInside, step.positions);
    });
    if (geometry.getTileColumns() <= shape.strip)
      return buildStrip(tile.columnBegin);

    buildFor(tile.columnBegin, tile.columnEnd, lane.constant(shape.strip),
             [&](Index stripBegin) { buildStrip(stripBegin); });
  }

private:
  /// One vector's worth of a thread's work.
  struct Step {
    Index isInside;
    SmallVector<Position> positions;
    Values loaded = {};
  };

  /// Returns the thread's steps in the band that is `band` after `rowBase`.
  SmallVector<Step, 1> getSteps(Index stripBegin, Index rowBase, int64_t band);
  void buildStrip(Index stripBegin);
  Values buildRows(Index stripBegin, Index rowBase, Values totals);
  /// Joins the threads' totals for sum number `which`, and stores the parts.
  /// Lane 0 held row `rowBase`.
  void flush(unsigned which, ArrayRef<Value> totals, Index stripBegin,
             Index rowBase);

  const KernelOperand &getSum(unsigned which) const {
    return kernel.getOperands()[sums[which]];
  }
  /// A thread has a total for each of its vectors, each sum and each element.
  size_t getSlot(size_t vector, unsigned which, int64_t element) const {
    return (vector * sums.size() + which) * width + element;
  }
  Value getZero(unsigned which) {
    return buildZero(builder, getSum(which).getElementType());
  }

  void clear(unsigned which, Values &totals) {
    for (size_t vector : llvm::seq(columns.size()))
      std::fill_n(&totals[getSlot(vector, which, 0)], width, getZero(which));
  }

  const Thread &thread;
  const Kernel &kernel;
  const TileGeometry &geometry;
  const BlockShape &shape;
  ImplicitLocOpBuilder &builder;
  VectorAccess access;
  int64_t width;
  int64_t unroll;
  SmallVector<unsigned> sums;
  Tile tile;
  Index lane;
  /// Where this thread's vectors start within a strip.
  SmallVector<Index> columns;
  DenseMap<Type, Value> shared;
};
} // namespace

SmallVector<TileBuilder::Step, 1>
TileBuilder::getSteps(Index stripBegin, Index rowBase, int64_t band) {
  Index row = rowBase + lane + tile.bandStep * band;
  SmallVector<Index> origin =
      geometry.locateRow(thread.layout.views, tile, row);
  return llvm::map_to_vector<1>(columns, [&](Index offset) {
    Index column = stripBegin + offset;
    return Step{(row < tile.rowEnd) & (column < tile.columnEnd) &
                    geometry.contains(row, column),
                access.locate(origin, column)};
  });
}

void TileBuilder::buildStrip(Index stripBegin) {
  Values totals(columns.size() * sums.size() * width);
  for (unsigned which : llvm::seq<unsigned>(sums.size()))
    clear(which, totals);

  // Every thread makes every trip, since there may be barriers inside.
  totals = buildFor(tile.rowBegin, tile.rowEnd, tile.bandStep * unroll, totals,
                    [&](Index rowBase, ValueRange state) {
                      return buildRows(stripBegin, rowBase, state);
                    });
  for (unsigned which : llvm::seq<unsigned>(sums.size()))
    if (!geometry.variesWithRow(getSum(which)))
      flush(which, totals, stripBegin, tile.rowBegin);
}

Values TileBuilder::buildRows(Index stripBegin, Index rowBase, Values totals) {
  // What all rows share is loaded on each trip, from the cache. Before the
  // loop, a thread would wait for it before it asked for its first rows.
  SmallVector<Index> anyRow =
      geometry.locateRow(thread.layout.views, tile, Index());
  SmallVector<Values> invariants(columns.size());
  for (auto [column, loaded] : llvm::zip_equal(columns, invariants))
    access.load(stripBegin + column < tile.columnEnd,
                access.locate(anyRow, stripBegin + column), loaded,
                [&](const KernelOperand &input) {
                  return !geometry.variesWithRow(input);
                });

  SmallVector<SmallVector<Step, 1>, 1> steps(unroll);
  for (auto [i, rowSteps] : llvm::enumerate(steps)) {
    rowSteps = getSteps(stripBegin, rowBase, i);
    for (auto [step, invariant] : llvm::zip_equal(rowSteps, invariants)) {
      step.loaded = invariant;
      access.load(step.isInside, step.positions, step.loaded,
                  [&](const KernelOperand &input) {
                    return geometry.variesWithRow(input);
                  });
    }
  }

  for (auto [i, rowSteps] : llvm::enumerate(steps)) {
    for (size_t vector : llvm::seq(rowSteps.size())) {
      const Step &step = rowSteps[vector];
      auto own = MutableArrayRef(totals).slice(getSlot(vector, 0, 0),
                                               sums.size() * width);
      auto addTerms = [&] {
        Values terms = access.computeAndStore(step.loaded, step.positions);
        for (auto [term, total] : llvm::zip_equal(terms, own))
          term = arith::AddFOp::create(builder, total, term);
        return terms;
      };
      llvm::copy(buildIfElse(step.isInside, addTerms, ArrayRef<Value>(own)),
                 own.begin());
    }
    // A sum that keeps the rows apart is complete after each of them.
    for (unsigned which : llvm::seq<unsigned>(sums.size())) {
      if (!geometry.variesWithRow(getSum(which)))
        continue;
      flush(which, totals, stripBegin, rowBase + tile.bandStep * i);
      clear(which, totals);
    }
  }
  return totals;
}

void TileBuilder::flush(unsigned which, ArrayRef<Value> totals,
                        Index stripBegin, Index rowBase) {
  const KernelOperand &sum = getSum(which);
  Value &memory = shared[sum.getElementType()];
  if (!memory)
    memory = thread.allocateShared(sum.getElementType(),
                                   shape.lanes * shape.getSharedPitch());
  auto getCell = [&](Index row, Index column) -> Value {
    return row * shape.getSharedPitch() + column + column / kColumnGroup;
  };
  for (auto [vector, column] : llvm::enumerate(columns))
    for (int64_t element : llvm::seq(width))
      memref::StoreOp::create(builder, totals[getSlot(vector, which, element)],
                              memory, getCell(lane, column + element));
  gpu::BarrierOp::create(builder);

  Index blockSize = lane.constant(shape.lanes * shape.threadsPerLane);
  // Adds `count` cells in order, down the lanes or else along the columns.
  auto addCells = [&](Index row, Index column, int64_t count, bool isDown) {
    Value total = getZero(which);
    for (int64_t i : llvm::seq(count))
      total = arith::AddFOp::create(
          builder, total,
          memref::LoadOp::create(builder, memory,
                                 isDown ? getCell(row + i, column)
                                        : getCell(row, column + i)));
    return total;
  };
  bool joinsLanes = !geometry.variesWithRow(sum);
  bool joinsColumns = !geometry.variesWithColumn(sum);
  if (joinsLanes && joinsColumns) {
    Index first = lane.constant(0);
    buildFor(thread.threadId, lane.constant(shape.strip), blockSize,
             [&](Index column) {
               memref::StoreOp::create(
                   builder,
                   addCells(first, column, shape.lanes, /*isDown=*/true),
                   memory, getCell(first, column));
             });
    gpu::BarrierOp::create(builder);
  }

  int64_t columnsPerPart = joinsColumns ? kColumnGroup : 1;
  int64_t partsPerLane = shape.strip / columnsPerPart;
  Index numParts = lane.constant((joinsLanes ? 1 : shape.lanes) * partsPerLane);
  buildFor(thread.threadId, numParts, blockSize, [&](Index part) {
    Index firstLane = part / partsPerLane;
    Index firstColumn = part % partsPerLane * columnsPerPart;
    Index row = rowBase + firstLane;
    Index column = stripBegin + firstColumn;
    buildIf((row < tile.rowEnd) & (column < tile.columnEnd), [&] {
      Value total =
          joinsColumns
              ? addCells(firstLane, firstColumn, kColumnGroup, /*isDown=*/false)
              : addCells(firstLane, firstColumn, joinsLanes ? shape.lanes : 1,
                         /*isDown=*/true);
      const View &view = thread.layout.views[sums[which]];
      storeSum(view, total, geometry.locatePart(sum, view, tile, row, column));
    });
  });
  gpu::BarrierOp::create(builder);
}

void act::buildTileBody(const Thread &thread, const TileGeometry &geometry,
                        const BlockShape &shape, int64_t width,
                        int64_t unroll) {
  TileBuilder(thread, geometry, shape, width, unroll).build();
}
