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
    thread.syncTeam();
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
  Values results =
      thread.rereads() ? reduceLongRow(rows.front()) : reduceHeldRows(rows);
  const Value *result = results.begin();
  for (Row &row : rows)
    for (unsigned position : round)
      row.known[position] = *result++;
}

namespace {
/// Takes rows through the phases of their statistics.
struct PhaseBuilder {
  /// `cells` is where the rounds of `phases` start in shared memory.
  Values build(ArrayRef<Phase> phases, Rows rows, int64_t cells) const;

  Values evaluate(const Row &row, ArrayRef<Value> wanted) const;
  Index isNeeded(const Phase &phase, const Rows &rows) const;
  void derive(const Phase &phase, Rows &rows) const;
  void skip(const Phase &phase, Rows &rows) const;

  const Thread &thread;
  const Loader &loader;
  Index firstCell;
  function_ref<Values(Rows &)> finish;
};
} // namespace

Values PhaseBuilder::evaluate(const Row &row, ArrayRef<Value> wanted) const {
  Values lane(thread.kernel.getNumInputs());
  lane.append(row.known);
  return thread.kernel.evaluate(thread.builder, lane, wanted).front();
}

/// All threads that meet must agree, so a phase that one of their rows needs is
/// made for all.
Index PhaseBuilder::isNeeded(const Phase &phase, const Rows &rows) const {
  Index isAny = Index::getBool(thread.builder, !phase.condition);
  if (!phase.condition)
    return isAny;
  for (const Row &row : rows)
    isAny = isAny | (row.exists &
                     Index(thread.builder, evaluate(row, phase.condition)[0]));
  return thread.schedule.sharesWarps() ? isAnyInWarp(isAny) : isAny;
}

void PhaseBuilder::derive(const Phase &phase, Rows &rows) const {
  ArrayRef<Value> known = thread.kernel.getKnown();
  for (Row &row : rows)
    for (auto [value, own] :
         llvm::zip_equal(phase.derived, evaluate(row, phase.derived)))
      row.known[llvm::find(known, value) - known.begin()] = own;
}

/// With the condition known to be false, little is left of what is derived.
void PhaseBuilder::skip(const Phase &phase, Rows &rows) const {
  const Kernel &kernel = thread.kernel;
  for (Row &row : rows) {
    for (auto [value, known] : llvm::zip_equal(kernel.getKnown(), row.known))
      if (value == phase.condition)
        known = Index::getBool(thread.builder, false).getValue();
    for (const Round &round : phase.rounds)
      for (unsigned position : round)
        row.known[position] =
            kernel.getStatistics()[position].combiner.getIdentity(
                thread.builder);
  }
}

Values PhaseBuilder::build(ArrayRef<Phase> phases, Rows rows,
                           int64_t cells) const {
  if (phases.empty())
    return finish(rows);
  const Phase &phase = phases.consume_front();
  // Registers that stayed alive through a rare phase would spill in the usual
  // path too. So the last such phase loads its own, and finishes its rows
  // itself.
  bool forks =
      phase.condition &&
      thread.schedule.getStorage() == StorageKind::Registers &&
      llvm::none_of(phases, [](const Phase &later) { return later.condition; });

  // The places of what this phase finds.
  SmallVector<Value *> found;
  auto conclude = [&](Rows &own) {
    derive(phase, own);
    if (forks)
      return build(phases, own, cells);
    Values values;
    found.clear();
    for (auto [row, after] : llvm::zip_equal(rows, own))
      for (auto [place, value] : llvm::zip_equal(row.known, after.known))
        if (!place && value) {
          found.push_back(&place);
          values.push_back(value);
        }
    return values;
  };
  auto take = [&] {
    Rows own = rows;
    for (const Round &round : phase.rounds) {
      if (forks)
        loader.reload(own);
      RoundBuilder builder(thread, loader, round, firstCell + cells);
      builder.build(own);
      cells += builder.reduction.getBytes();
    }
    if (forks)
      loader.reload(own);
    return conclude(own);
  };
  auto leave = [&] {
    Rows own = rows;
    skip(phase, own);
    return conclude(own);
  };
  Values results = buildIfElse(isNeeded(phase, rows), take, leave);
  if (forks)
    return results;
  for (auto [place, result] : llvm::zip_equal(found, results))
    *place = result;
  return build(phases, std::move(rows), cells);
}

Values act::reduceRows(const Thread &thread, const Loader &loader,
                       const Rows &rows, Index parity,
                       function_ref<Values(Rows &)> finish) {
  int64_t lanes = thread.schedule.getWarpLanes();
  Index copy =
      parity * (kWarpSize / lanes) + thread.place.threadId % kWarpSize / lanes;
  Index cells = copy * thread.shared.rowCellsBytes + thread.shared.rowCells;
  return PhaseBuilder{thread, loader, cells, finish}.build(
      thread.kernel.getPhases(), rows, 0);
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
