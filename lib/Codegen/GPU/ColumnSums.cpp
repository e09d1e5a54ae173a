//===- ColumnSums.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's running totals of the kernel's sums, and their way into the parts.
//
//===----------------------------------------------------------------------===//

#include "ColumnSums.h"

#include "Reductions.h"
#include "Staging.h"
#include "Sums.h"
#include "VectorAccess.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

/// Returns `total` for a part, or rounded for a result.
static Value roundFor(const View &view, Value total) {
  Type type = getElementTypeOrSelf(view.base);
  if (type == total.getType())
    return total;
  return arith::TruncFOp::create(view.offset.getBuilder(), type, total);
}

/// Returns whether the row of `view` that begins at `start` is aligned vectors.
static Index takesVectors(const View &view, Index start) {
  Index address = View{view.base, view.offset + start, {}}.getAddress();
  return (view.strides.back() == 1) &
         (address % TargetAttr::kMaxVectorBytes == 0);
}

/// Stores the totals of `vector` one by one, in a row that begins at `start`.
static void storeApart(const Thread &thread, const Vector &vector,
                       const View &view, Index start, ArrayRef<Value> totals) {
  for (int64_t lane : llvm::seq<int64_t>(totals.size()))
    buildIf(thread.hasPartialVectors() ? vector.has(lane)
                                       : Index::getBool(thread.builder, true),
            [&] {
              view.store(totals[lane], start + (vector.column.widen() + lane) *
                                                   view.strides.back());
            });
}

static Values loadApart(const Vector &vector, const View &view, Index start,
                        int64_t width) {
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    Index column = min(vector.column + lane, vector.end - 1);
    return view.load(start + column.widen() * view.strides.back());
  });
}

ColumnSums::ColumnSums(const Thread &thread)
    : thread(thread), width(thread.schedule.getWidth()) {
  if (!thread.kernel.sumsWithinRows())
    sums = thread.kernel.getSums();
  totals.resize(thread.countVectors() * sums.size() * width);
  for (size_t which : llvm::seq(sums.size()))
    clear(which);
}

void ColumnSums::clear(size_t which) {
  Value identity = getSum(which).combiner.getIdentity(thread.builder);
  for (int64_t i : llvm::seq(thread.countVectors()))
    llvm::fill(getTotals(i, which), identity);
}

bool ColumnSums::keepsRows() const {
  return llvm::any_of(sums, [&](unsigned sum) {
    return thread.geometry.variesWithRow(thread.getOperand(sum));
  });
}

MutableArrayRef<Value> ColumnSums::getTotals(int64_t i) {
  size_t size = sums.size() * width;
  return MutableArrayRef(totals).slice(i * size, size);
}

Values ColumnSums::add(const Vector &vector, ArrayRef<Value> own,
                       ArrayRef<Values> results) const {
  Values updated;
  for (unsigned sum : sums) {
    const KernelOperand &operand = thread.getOperand(sum);
    for (auto [lane, values] : llvm::enumerate(results)) {
      Value old = own[updated.size()];
      Value term = values[sum - thread.kernel.getNumInputs()];
      Value total =
          term ? accumulate(thread.builder, operand.combiner, old, term) : old;
      // A total of a column that does not exist is otherwise never stored.
      if (thread.hasPartialVectors() && !operand.hasColumns())
        total = arith::SelectOp::create(
            thread.builder, vector.has(lane).getValue(), total, old);
      updated.push_back(total);
    }
  }
  return updated;
}

void ColumnSums::storeRow(const Row &row) {
  for (size_t which : llvm::seq(sums.size())) {
    if (!thread.geometry.variesWithRow(getSum(which)))
      continue;
    joinTile(which, row.begin, row.number - thread.place.rowLane);
    clear(which);
  }
}

void ColumnSums::storeParts(const Row &row) {
  for (size_t which : llvm::seq(sums.size())) {
    if (thread.schedule.takesWholeRows())
      storeOwnColumns(which, row);
    else if (!thread.geometry.variesWithRow(getSum(which)))
      joinTile(which, row.begin, thread.place.tile.rowBegin);
  }
}

Index ColumnSums::locateOwnPart(size_t which) const {
  return thread.geometry.locatePart(
      getSum(which), thread.layout.views[sums[which]], thread.place.tile,
      Index(), thread.place.member.constant(0));
}

void ColumnSums::storeOwnColumns(size_t which, const Row &row) {
  ImplicitLocOpBuilder &builder = thread.builder;
  const View &view = thread.layout.views[sums[which]];
  Combiner combiner = getSum(which).combiner;
  Index part = locateOwnPart(which);
  int64_t numVectors = thread.schedule.getVectors();
  if (thread.isExchanged(getSum(which))) {
    for (int64_t first = 0; first < numVectors; first += 2)
      storeByExchange(
          thread, row, sums[which], part, first,
          llvm::map_to_vector(
              llvm::seq(first, std::min(first + 2, numVectors)),
              [&](int64_t i) { return pack(builder, getTotals(i, which)); }));
    return;
  }
  for (int64_t i : llvm::seq(thread.countVectors())) {
    const Vector &vector = row.vectors[i];
    if (!getSum(which).isIn(vector.section))
      continue;
    Values own(getTotals(i, which));
    buildIf(vector.isInside, [&] {
      if (Sums::mayBeTransposed(thread.kernel, getSum(which)))
        return storeApart(thread, vector, view, part, own);
      auto storeTogether = [&] {
        storeElements(
            thread, vector, view,
            [&](Index lane) {
              return Position(part + lane.widen(), vector.column);
            },
            own);
      };
      if (!thread.schedule.getDirectSums())
        return storeTogether();
      // As a part it would meet the identity again, which may clear the sign of
      // a zero.
      for (Value &total : own)
        total = roundFor(
            view,
            combiner.apply(builder, combiner.getIdentity(builder), total));
      buildFirstMatch({{takesVectors(view, part), storeTogether},
                       {Index::getBool(builder, true),
                        [&] { storeApart(thread, vector, view, part, own); }}});
    });
  }
}

void ColumnSums::reload(const Row &row) {
  for (size_t which : llvm::seq(sums.size())) {
    clear(which);
    for (int64_t i : llvm::seq(thread.countVectors())) {
      const Vector &vector = row.vectors[i];
      if (!getSum(which).isIn(vector.section))
        continue;
      MutableArrayRef<Value> own = getTotals(i, which);
      auto load = [&] {
        if (Sums::mayBeTransposed(thread.kernel, getSum(which)))
          return loadApart(vector, thread.layout.views[sums[which]],
                           locateOwnPart(which), width);
        Value loaded = loadElements(
            thread, vector, thread.layout.views[sums[which]],
            [&](Index lane) {
              return Position(locateOwnPart(which) + lane.widen(),
                              vector.column);
            },
            width);
        return Values(
            vector::ToElementsOp::create(thread.builder, loaded).getResults());
      };
      llvm::copy(buildIfElse(vector.isInside &
                                 (row.number > thread.place.tile.rowBegin),
                             load, ArrayRef<Value>(own)),
                 own.begin());
    }
  }
}

void ColumnSums::joinTile(size_t which, Index firstColumn, Index firstRow) {
  constexpr int64_t kPartColumns = ScheduleAttr::kColumnsPerPart;
  ImplicitLocOpBuilder &builder = thread.builder;
  const Place &place = thread.place;
  ScheduleAttr schedule = thread.schedule;
  const KernelOperand &sum = getSum(which);
  int64_t numLanes = schedule.getRowLanes();
  int64_t strip = schedule.getLanes() * schedule.getVectors() * width;

  Index id = place.threadId;
  View cells =
      viewShared(id.constant(thread.shared.sumCells), sum.getElementType());
  auto getCell = [&](Index lane, Index column) {
    return (lane * getSumPitch(schedule) + column + column / kPartColumns)
        .widen();
  };
  for (int64_t i : llvm::seq(schedule.getVectors()))
    for (auto [element, total] : llvm::enumerate(getTotals(i, which)))
      cells.store(total, getCell(place.rowLane, place.getOffset(i)) + element);
  gpu::BarrierOp::create(builder);

  // Combines `count` cells in order, which are `step` apart.
  auto combineCells = [&](Index first, int64_t count, int64_t step) {
    Value total = sum.combiner.getIdentity(builder);
    for (int64_t i : llvm::seq(count))
      total = sum.combiner.apply(builder, total, cells.load(first + i * step));
    return total;
  };
  Index blockSize = id.constant(schedule.getBlockSize());
  bool joinsLanes = !thread.geometry.variesWithRow(sum);
  bool joinsColumns = !thread.geometry.variesWithColumn(sum);
  if (joinsLanes && joinsColumns) {
    buildFor(id, id.constant(strip), blockSize, [&](Index column) {
      Index top = getCell(id.constant(0), column);
      cells.store(combineCells(top, numLanes, getSumPitch(schedule)), top);
    });
    gpu::BarrierOp::create(builder);
  }

  int64_t columnsPerPart = joinsColumns ? kPartColumns : 1;
  int64_t partsPerLane = strip / columnsPerPart;
  Index numParts = id.constant((joinsLanes ? 1 : numLanes) * partsPerLane);
  buildFor(id, numParts, blockSize, [&](Index part) {
    Index lane = part / partsPerLane;
    Index offset = part % partsPerLane * columnsPerPart;
    Index row = firstRow + thread.geometry.fit(lane);
    Index column = firstColumn + thread.geometry.fit(offset);
    buildIf((row < place.tile.rowEnd) & (column < place.tile.columnEnd), [&] {
      Index first = getCell(lane, offset);
      Value total = joinsColumns
                        ? combineCells(first, kPartColumns, 1)
                        : combineCells(first, joinsLanes ? numLanes : 1,
                                       getSumPitch(schedule));
      const View &view = thread.layout.views[sums[which]];
      view.store(
          roundFor(view, total),
          thread.geometry.locatePart(sum, view, place.tile, row, column));
    });
  });
  gpu::BarrierOp::create(builder);
}
