//===- Rounds.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Orders the statistics of a row, and what follows from them alone.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include <map>

using namespace mlir;
using namespace mlir::act;

SmallVector<Round> Kernel::findRounds() const {
  size_t count = statistics.size();
  SmallVector<SmallVector<unsigned>> needs(count);
  for (auto [i, statistic] : llvm::enumerate(statistics)) {
    DenseSet<Value> slice = getSlice({statistic.term, statistic.condition});
    for (unsigned earlier : llvm::seq<unsigned>(statistic.group ? 0 : i))
      if (slice.contains(arguments[numInputs + earlier]))
        needs[i].push_back(earlier);
  }

  // Each goes as late as it can, so that its terms are not held for long. Those
  // with a condition do not count as a round.
  SmallVector<int> roundsAfter(count, 0);
  for (unsigned i : llvm::reverse(llvm::seq<unsigned>(count)))
    for (unsigned earlier : needs[i])
      roundsAfter[earlier] = std::max(
          roundsAfter[earlier], roundsAfter[i] + !statistics[i].condition);

  // They go in between, as early as they can.
  using Time = std::pair<int, unsigned>;
  SmallVector<Time> times(count, {INT_MIN, 0});
  std::map<Time, SmallVector<Round, 1>> ordered;
  for (auto [i, statistic] : llvm::enumerate(statistics)) {
    if (statistic.group)
      continue;
    for (unsigned earlier : needs[i])
      times[i] =
          std::max(times[i], {times[earlier].first, times[earlier].second + 1});
    if (!statistic.condition)
      times[i] = {-roundsAfter[i], 0};
    SmallVector<Round, 1> &rounds = ordered[times[i]];
    Round *round = llvm::find_if(
        rounds, [&, condition = statistic.condition](const Round &other) {
          return statistics[other.front()].condition == condition;
        });
    (round == rounds.end() ? rounds.emplace_back() : *round).push_back(i);
  }
  SmallVector<Round> rounds;
  for (auto &some : llvm::make_second_range(ordered))
    rounds.append(some);
  for (Round &round : rounds)
    std::reverse(round.begin(), round.end());
  return rounds;
}

int64_t Kernel::countUsualRounds() const {
  return llvm::count_if(phases,
                        [](const Phase &phase) { return !phase.condition; });
}

void Kernel::findPhases() {
  // For each value that is the same along the row, the number of phases that it
  // waits for. Those from outside the body wait for none.
  DenseMap<Value, size_t> waits;
  for (const Round &round : findRounds()) {
    Value condition = statistics[round.front()].condition;
    if (!condition || phases.empty() || phases.back().condition != condition)
      phases.push_back({{}, condition});
    phases.back().rounds.push_back(round);
    for (unsigned position : round)
      waits[arguments[numInputs + position]] = phases.size();
  }
  if (phases.empty())
    return;
  Block &body = *op.getBody();
  auto isUniform = [&](Value value) {
    return value.getParentBlock() != &body || waits.contains(value);
  };
  for (Operation &nested : body) {
    if (isa<ReduceOp, IndexOp>(nested) ||
        !llvm::all_of(nested.getOperands(), isUniform))
      continue;
    size_t most = 0;
    for (Value operand : nested.getOperands())
      most = std::max(most, waits.lookup(operand));
    for (Value result : nested.getResults())
      waits[result] = most;
  }

  // What only a summary needs is left to the thread that stores that.
  SmallVector<Value> roots;
  for (unsigned section : llvm::seq(getNumSections()))
    roots.append(getResults(section));
  for (const Statistic &statistic : statistics)
    roots.append({statistic.term, statistic.condition});
  DenseSet<Value> needed = getSlice(roots), kept(roots.begin(), roots.end());
  for (Operation &nested : body)
    for (Value result : nested.getResults())
      if (needed.contains(result))
        for (Value operand : nested.getOperands())
          if (waits.lookup(operand) != waits.lookup(result))
            kept.insert(operand);
  for (Operation &nested : body)
    for (Value result : nested.getResults())
      if (!isa<ReduceOp>(nested) && waits.lookup(result) &&
          kept.contains(result)) {
        phases[waits[result] - 1].derived.push_back(result);
        arguments.push_back(result);
      }
}
