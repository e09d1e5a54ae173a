//===- Statistics.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Computes the terms of each round of statistics, and has the team combine
// them.
//
//===----------------------------------------------------------------------===//

#include "Statistics.h"

#include "Reductions.h"
#include "VectorAccess.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::act;

namespace {
class RoundBuilder {
public:
  RoundBuilder(const Thread &thread, const Loader &loader, const Round &round,
               Index cells)
      : reduction(thread, round, cells), thread(thread), loader(loader),
        round(round), builder(thread.builder) {}

  void build(Rows &rows);

  RowReduction reduction;

private:
  Combiner getCombiner(size_t i) const {
    return thread.kernel.getStatistics()[round[i]].combiner;
  }
  Values getIdentities() const;
  Index isNeeded(const Rows &rows) const;
  void contribute(const Rows &rows, Index firstSegment);
  /// These return the statistics of each row in turn.
  Values reduceHeldRows(const Rows &rows);
  Values reduceLongRow(const Row &row);

  const Thread &thread;
  const Loader &loader;
  const Round &round;
  ImplicitLocOpBuilder &builder;
};
} // namespace

Values RoundBuilder::getIdentities() const {
  return llvm::map_to_vector(llvm::seq(round.size()), [&](size_t i) {
    return getCombiner(i).getIdentity(builder);
  });
}

/// All threads that meet must agree, so a round that one of their rows needs is
/// made for all.
Index RoundBuilder::isNeeded(const Rows &rows) const {
  Value condition = thread.kernel.getStatistics()[round.front()].condition;
  Index isAny = Index::getBool(builder, !condition);
  if (!condition)
    return isAny;
  for (const Row &row : rows) {
    Values lane(thread.kernel.getNumInputs());
    lane.append(row.known);
    isAny = isAny |
            (row.exists & Index(builder, thread.kernel.evaluate(
                                             builder, lane, condition)[0][0]));
  }
  return thread.schedule.sharesWarps() ? isAnyInWarp(isAny) : isAny;
}

void RoundBuilder::contribute(const Rows &rows, Index firstSegment) {
  SmallVector<SmallVector<Values>> leaves(rows.size());
  for (int64_t i : llvm::seq(thread.countVectors())) {
    Values invariants = loader.getInvariants(i);
    for (auto [row, own] : llvm::zip_equal(rows, leaves))
      own.push_back(
          reduceVector(thread, row.vectors[i],
                       unpack(thread, row, row.vectors[i],
                              loader.getInputs(row, i, invariants), row.known),
                       round));
  }
  reduction.contribute(leaves, firstSegment);
}

Values RoundBuilder::reduceLongRow(const Row &row) {
  constexpr int64_t kTreeLength = kSegmentsPerTree * kSegment;
  auto addTree = [&](Index from, ValueRange totals) {
    Index to = min(from + kTreeLength, row.end);
    loader.reread(row, from, to, [&](Rows &rows) {
      contribute(rows, (rows.front().begin - from) / kSegment);
    });
    Values results = reduction.collect(to - from).front();
    gpu::BarrierOp::create(builder);
    for (auto [i, result] : llvm::enumerate(results))
      result = getCombiner(i).apply(builder, totals[i], result);
    return results;
  };
  return buildFor(row.begin, row.end, row.begin.constant(kTreeLength),
                  getIdentities(), addTree);
}

Values RoundBuilder::reduceHeldRows(const Rows &rows) {
  contribute(rows, rows.front().begin.constant(0));
  Values results;
  for (const Values &totals : reduction.collect(thread.place.tile.columnEnd)) {
    for (auto [i, total] : llvm::enumerate(totals)) {
      // As for a long row. The identity may clear the sign of a zero.
      Combiner combiner = getCombiner(i);
      results.push_back(
          combiner.isExact()
              ? total
              : combiner.apply(builder, combiner.getIdentity(builder), total));
    }
  }
  return results;
}

void RoundBuilder::build(Rows &rows) {
  Values skipped;
  for (size_t row = 0; row < rows.size(); ++row)
    skipped.append(getIdentities());
  Values results = buildIfElse(
      isNeeded(rows),
      [&] {
        return thread.rereads() ? reduceLongRow(rows.front())
                                : reduceHeldRows(rows);
      },
      skipped);
  const Value *result = results.begin();
  for (Row &row : rows)
    for (unsigned position : round)
      row.known[position] = *result++;
}

void act::reduceRows(const Thread &thread, const Loader &loader, Rows &rows,
                     Index parity) {
  int64_t lanes = thread.schedule.getWarpLanes();
  Index copy =
      parity * (kWarpSize / lanes) + thread.place.threadId % kWarpSize / lanes;
  Index cells = copy * thread.shared.rowCellsBytes + thread.shared.rowCells;
  for (const Round &round : thread.kernel.getRounds()) {
    RoundBuilder builder(thread, loader, round, cells);
    builder.build(rows);
    cells = cells + builder.reduction.getBytes();
  }
}

SmallVector<Values> act::reduceGroups(const Thread &thread, const Row &row,
                                      int64_t first, ArrayRef<Values> inputs) {
  ScheduleAttr schedule = thread.schedule;
  SmallVector<Values> known(inputs.size(), row.known);
  for (unsigned position :
       thread.kernel.getGroupStatistics(row.vectors[first].section)) {
    const Statistic &statistic = thread.kernel.getStatistics()[position];
    int64_t numVectors = *statistic.group / schedule.getWidth();
    int64_t distance = schedule.takesWholeRows() ? ScheduleAttr::kPairDistance
                                                 : schedule.getLanes();
    size_t numOwn = numVectors > distance ? inputs.size() : 1;
    for (size_t i = 0; i < inputs.size(); i += numOwn) {
      Values leaves =
          llvm::map_to_vector(llvm::seq(i, i + numOwn), [&](size_t k) {
            const Vector &vector = row.vectors[first + k];
            return reduceVector(
                       thread, vector,
                       unpack(thread, row, vector, inputs[k], known[k]),
                       position)
                .front();
          });
      Value total =
          reduceLanes(statistic.combiner,
                      statistic.combiner.applyPairwise(thread.builder, leaves),
                      row.begin.constant(numVectors / int64_t(numOwn)));
      for (Values &own : MutableArrayRef(known).slice(i, numOwn))
        own[position] = total;
    }
  }
  return known;
}
