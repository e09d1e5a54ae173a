//===- Loops.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The loops of a CPU kernel along a row. It is walked once for each round of
// its statistics, and once more for the results.
//
//===----------------------------------------------------------------------===//

#include "Loops.h"

#include "../Kernel/Widening.h"
#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

/// The running totals of a statistic, on which its last bits depend.
static constexpr int64_t kStatisticLanes = 16;
static_assert(KernelOp::kLeastGroup % kStatisticLanes == 0);

/// The lanes of a step whose elements are fetched one by one.
static constexpr int64_t kGatherLanes = 8;

Type act::getAccumulatorType(Combiner combiner) {
  Type type = combiner.getType();
  return combiner.isSum() ? Float64Type::get(type.getContext()) : type;
}

bool act::canReorderLoops(const Kernel &kernel) {
  return kernel.getSums().empty() && !kernel.isRowWise();
}

int64_t act::getStepWidth(const Kernel &kernel, int64_t registerBytes) {
  // A formula is one long chain of dependent instructions, so a core is kept
  // busy only by several vectors at once. LLVM cuts these into registers.
  constexpr int64_t kRegisters = 4;
  // A 16-bit map holds so few values that it has room for twice as many.
  int64_t laneBytes = std::clamp<int64_t>(kernel.getWidestPitch(),
                                          canReorderLoops(kernel) ? 2 : 4, 8);
  int64_t width = kRegisters * registerBytes / laneBytes;
  for (const KernelOperand &operand : kernel.getOperands())
    if (operand.hasGroups())
      width = std::min(width, operand.group);
  for (const Statistic &statistic : kernel.getStatistics())
    width = std::min(width, statistic.group.value_or(width));
  return width;
}

namespace {
/// The columns that one step works on.
struct Step {
  Index first;
  int64_t width;
  /// If present, the lanes are accessed one by one, and those from here on
  /// repeat the column before it.
  Index end = {};

  Index getColumn(int64_t lane) const {
    return end ? min(first + lane, end - 1) : first + lane;
  }
};

/// Builds the work on one strip.
class RowLoops {
public:
  RowLoops(const Layout &layout, std::optional<int64_t> stepWidth,
           ArrayRef<Index> row, const Strip &strip)
      : strip(strip), layout(layout), kernel(*layout.kernel),
        stepWidth(stepWidth), row(row),
        builder(layout.extents.front().getBuilder()),
        known(kernel.getKnown().size()) {}

  void build();

private:
  Index locate(size_t i, Index column) const {
    return row[i] +
           column / layout.getOperand(i).group * layout.views[i].strides.back();
  }
  SmallVector<Position> locateAll(Index column) const {
    return llvm::map_to_vector(llvm::seq(row.size()), [&](size_t i) {
      return Position(locate(i, column));
    });
  }
  Value load(size_t i, const Step &step, Index offset) const;
  void store(size_t i, const Step &step, Value value) const;
  void prefetchAhead(const Step &step) const;
  /// Adds up the parts of an input that has some.
  Value loadInput(size_t i, const Step &step) const;
  Values evaluate(const Step &step, ArrayRef<Value> wanted) const;

  /// Builds `body` on each run of the last loop of section `which`, from loop
  /// `depth` of that on. It carries `state`.
  using RunBody = function_ref<Values(Index begin, Index end, ValueRange)>;
  Values forEachRun(unsigned which, ValueRange state, RunBody body,
                    size_t depth = 0);

  /// Returns the statistics at `positions` over the given columns, in the types
  /// of their accumulators.
  Values reduce(ArrayRef<unsigned> positions, Index begin, Index end) const;
  void reduceRow(const Round &round);
  void setKnown(ArrayRef<unsigned> positions, ValueRange totals);
  void finishRun(Index begin, Index end);
  /// Returns what the sum `i` comes to with `terms`.
  Value accumulate(size_t i, const Step &step, Value terms) const;
  /// Computes and stores some elements of each output and sum.
  void buildStep(const Step &step) const;
  void buildSteps(Index begin, Index end) const;

  const Strip &strip;
  const Layout &layout;
  const Kernel &kernel;
  /// Absent unless the rows are dense.
  std::optional<int64_t> stepWidth;
  /// The section that is being walked, and where its run starts in each view.
  unsigned section = 0;
  SmallVector<Index> row;
  ImplicitLocOpBuilder &builder;
  /// The statistics so far.
  Values known;
};
} // namespace

static Value convert(ImplicitLocOpBuilder &builder, Value value, Type type) {
  ScalarBuilder scalars(builder.getLoc(), builder,
                        ScalarBuilder::Arithmetic::Rounded);
  return scalars.wrap(value).convertTo(type);
}

static Value castBits(ImplicitLocOpBuilder &builder, Type type, Value value) {
  if (value.getType() == type)
    return value;
  return arith::BitcastOp::create(builder, type, value);
}

Value RowLoops::load(size_t i, const Step &step, Index offset) const {
  const View &view = layout.views[i];
  const KernelOperand &operand = layout.getOperand(i);
  if (!operand.isIn(section))
    return nullptr;
  bool mayBeAnyLoop = (!stepWidth || !view.base) && canReorderLoops(kernel);
  if (mayBeAnyLoop ? operand.usesNoLoop() : !operand.hasColumns())
    return view.load(locate(i, step.first) + offset);
  if (step.width == 1 || (view.base && !step.end))
    return view.load(locate(i, step.first) + offset, step.width);
  // LLVM would move a single bf16 by way of f32.
  Type type = view.base ? operand.getElementType() : builder.getIndexType();
  Type carrier = type.isBF16() ? builder.getI16Type() : type;
  Values lanes = llvm::map_to_vector(llvm::seq(step.width), [&](int64_t lane) {
    return castBits(builder, carrier,
                    view.load(locate(i, step.getColumn(lane)) + offset));
  });
  return castBits(builder, VectorType::get(step.width, type),
                  vector::FromElementsOp::create(
                      builder, VectorType::get(step.width, carrier), lanes));
}

void RowLoops::store(size_t i, const Step &step, Value value) const {
  const View &view = layout.views[i];
  bool isPacked = layout.getOperand(i).isPacked();
  if (isPacked)
    value = getBytes(builder, value);
  if (!step.end || !isa<VectorType>(value.getType()))
    return view.store(value, locate(i, step.first));
  if (isPacked) {
    for (int64_t lane = 0; lane < step.width; lane += KernelOp::kPair)
      buildIf(step.first + lane < step.end, [&] {
        view.store(
            vector::ExtractOp::create(builder, value, lane / KernelOp::kPair),
            locate(i, step.first + lane));
      });
    return;
  }
  for (int64_t lane : llvm::seq(step.width))
    view.store(vector::ExtractOp::create(builder, value, lane),
               locate(i, step.getColumn(lane)));
}

/// A step has so many instructions that a core cannot see the next one's
/// accesses in time, and its own prefetcher stops at the end of each page.
void RowLoops::prefetchAhead(const Step &step) const {
  constexpr int64_t kLineBytes = 64;
  // What one core streams while it waits for memory, and as much again.
  constexpr int64_t kAheadBytes = 2048;
  for (auto [i, operand] : llvm::enumerate(kernel.getOperands())) {
    if (!operand.usesAllLoops() || operand.role == Role::Sum ||
        !operand.isIn(section))
      continue;
    int64_t bytes = operand.getElementBytes();
    for (int64_t lane = 0; lane < step.width; lane += kLineBytes / bytes)
      layout.views[i].prefetch(locate(i, step.first) +
                               (kAheadBytes / bytes + lane));
  }
}

Value RowLoops::loadInput(size_t i, const Step &step) const {
  const View &view = layout.views[i];
  Value first = load(i, step, step.first.constant(0));
  if (!view.numParts || !first)
    return first;
  Index one = step.first.constant(1);
  return buildFor(
      one, view.numParts, one, first, [&](Index part, ValueRange total) {
        return Values{view.combiner.apply(
            builder, total[0], load(i, step, part * view.partStride))};
      })[0];
}

Values RowLoops::evaluate(const Step &step, ArrayRef<Value> wanted) const {
  Values lane =
      llvm::map_to_vector(llvm::seq(kernel.getNumInputs()),
                          [&](unsigned i) { return loadInput(i, step); });
  lane.append(known);
  for (size_t i : llvm::seq(layout.getNumOperands(), layout.views.size()))
    lane.push_back(load(i, step, step.first.constant(0)));
  return kernel.evaluate(builder, lane, wanted, step.width).front();
}

Values RowLoops::forEachRun(unsigned which, ValueRange state, RunBody body,
                            size_t depth) {
  section = which;
  if (!kernel.hasSections())
    return body(strip.begin, strip.end, state);
  ArrayRef<Index> loops = layout.getSection(which);
  Index zero = strip.begin.constant(0);
  if (depth + 1 == loops.size())
    return body(zero, loops.back(), state);
  return buildFor(zero, loops[depth], zero + 1, state,
                  [&](Index step, ValueRange inner) {
                    llvm::SaveAndRestore saved(row);
                    for (auto [i, view] : llvm::enumerate(layout.views))
                      if (layout.getOperand(i).section == which)
                        row[i] = row[i] + step * view.outerStrides[depth];
                    return forEachRun(which, inner, body, depth + 1);
                  });
}

Values RowLoops::reduce(ArrayRef<unsigned> positions, Index begin,
                        Index end) const {
  SmallVector<Statistic> statistics = llvm::map_to_vector(
      positions, [&](unsigned i) { return kernel.getStatistics()[i]; });
  Values terms = llvm::map_to_vector(statistics,
                                     [](const Statistic &s) { return s.term; });
  auto walk = [&](Index from, Index to, int64_t width, ValueRange initial) {
    return buildFor(
        from, to, from.constant(width), initial,
        [&](Index column, ValueRange totals) {
          Index stepEnd = stepWidth || width == 1 ? Index() : column + width;
          Values updated = evaluate({column, width, stepEnd}, terms);
          for (auto [statistic, term, total] :
               llvm::zip_equal(statistics, updated, totals))
            term = statistic.combiner.apply(
                builder, convert(builder, term, total.getType()), total);
          return updated;
        });
  };

  Values totals = llvm::map_to_vector(statistics, [&](const Statistic &s) {
    return s.combiner.getIdentity(
        builder,
        VectorType::get(kStatisticLanes, getAccumulatorType(s.combiner)));
  });
  Index middle = end / kStatisticLanes * kStatisticLanes;
  totals = walk(begin, middle, kStatisticLanes, totals);
  for (auto [statistic, total] : llvm::zip_equal(statistics, totals))
    total = statistic.combiner.fold(builder, total);
  if (!statistics.front().group)
    totals = walk(middle, end, 1, totals);
  return totals;
}

void RowLoops::setKnown(ArrayRef<unsigned> positions, ValueRange totals) {
  for (auto [position, total] : llvm::zip_equal(positions, totals))
    known[position] = convert(builder, total,
                              kernel.getStatistics()[position].term.getType());
}

void RowLoops::reduceRow(const Round &round) {
  ArrayRef<Statistic> statistics = kernel.getStatistics();
  Index isNeeded = Index::getBool(builder, true);
  if (Value condition = statistics[round.front()].condition) {
    Values lane(kernel.getNumInputs());
    lane.append(known);
    isNeeded = {builder, kernel.evaluate(builder, lane, condition)[0][0]};
  }
  for (unsigned which : llvm::seq(kernel.getNumSections())) {
    Round own = llvm::filter_to_vector(
        round, [&](unsigned i) { return statistics[i].section == which; });
    if (own.empty())
      continue;
    Values identities = llvm::map_to_vector(own, [&](unsigned i) {
      Combiner combiner = statistics[i].combiner;
      return combiner.getIdentity(builder, getAccumulatorType(combiner));
    });
    auto addRun = [&](Index begin, Index end, ValueRange before) {
      Values totals = reduce(own, begin, end);
      if (layout.getSection(which).size() > 1)
        for (auto [i, total, earlier] : llvm::zip_equal(own, totals, before))
          total = statistics[i].combiner.apply(builder, earlier, total);
      return totals;
    };
    setKnown(own, buildIfElse(
                      isNeeded,
                      [&] { return forEachRun(which, identities, addRun); },
                      identities));
  }
}

Value RowLoops::accumulate(size_t i, const Step &step, Value terms) const {
  Value total = load(i, step, step.first.constant(0));
  Combiner combiner = layout.views[i].combiner;
  terms = convert(
      builder, terms,
      cast<VectorType>(terms.getType()).clone(getElementTypeOrSelf(total)));
  if (total.getType() == terms.getType())
    return combiner.apply(builder, total, terms);
  if (step.end) {
    Values flags =
        llvm::map_to_vector(llvm::seq(step.width), [&](int64_t lane) {
          return (step.first + lane < step.end).getValue();
        });
    Value isNew = vector::FromElementsOp::create(
        builder, VectorType::get(step.width, builder.getI1Type()), flags);
    terms = arith::SelectOp::create(
        builder, isNew, terms, combiner.getIdentity(builder, terms.getType()));
  }
  // The reduction is in order, so the width changes nothing.
  return combiner.fold(builder, terms, total);
}

void RowLoops::buildStep(const Step &step) const {
  SmallVector<size_t> written = llvm::filter_to_vector(
      llvm::seq<size_t>(kernel.getNumInputs(), layout.getNumOperands()),
      [&](size_t i) {
        return layout.getOperand(i).role != Role::Summary &&
               layout.getOperand(i).isIn(section);
      });
  Values results = evaluate(step, llvm::map_to_vector(written, [&](size_t i) {
                              return kernel.getResult(i);
                            }));
  for (auto [i, result] : llvm::zip_equal(written, results))
    store(i, step,
          layout.getOperand(i).role == Role::Sum ? accumulate(i, step, result)
                                                 : result);
}

void RowLoops::buildSteps(Index begin, Index end) const {
  if (stepWidth) {
    auto walk = [&](int64_t width) {
      Index middle = end / width * width;
      buildFor(begin, middle, begin.constant(width), [&](Index column) {
        prefetchAhead({column, width});
        buildStep({column, width});
      });
      begin = middle;
    };
    walk(*stepWidth);
    // A group is a whole number of steps.
    if (!kernel.getGroupStatistics(section).empty())
      return;
    // Gathering is too slow for all that a very wide step leaves.
    if (int64_t quarter = *stepWidth / 4; quarter > kGatherLanes)
      walk(quarter);
  }
  buildFor(begin, end, begin.constant(kGatherLanes),
           [&](Index column) { buildStep({column, kGatherLanes, end}); });
}

void RowLoops::finishRun(Index begin, Index end) {
  SmallVector<unsigned> groups = kernel.getGroupStatistics(section);
  if (groups.empty())
    return buildSteps(begin, end);
  int64_t size = *kernel.getStatistics()[groups.front()].group;
  buildFor(begin, end, begin.constant(size), [&](Index first) {
    for (unsigned position : groups)
      setKnown(position, reduce(position, first, first + size));
    buildSteps(first, first + size);
    layout.storeSummaries(section, known, locateAll(first));
  });
}

void RowLoops::build() {
  for (const Phase &phase : kernel.getPhases())
    for (const Round &round : phase.rounds)
      reduceRow(round);
  for (unsigned which : llvm::seq(kernel.getNumSections()))
    if (kernel.writesColumns(which))
      forEachRun(which, {}, [&](Index begin, Index end, ValueRange) {
        finishRun(begin, end);
        return Values();
      });
  // A summary may overwrite an input, and so is stored after the steps.
  layout.storeSummaries(std::nullopt, known,
                        SmallVector<Position>(row.begin(), row.end()));
}

void act::buildLoops(const Layout &layout, std::optional<int64_t> stepWidth,
                     const Strip &strip) {
  SmallVector<Index> row = layout.locate(strip.coordinates);
  for (unsigned sum : layout.kernel->getSums())
    row[sum] = row[sum] + strip.part * layout.views[sum].partStride;

  Index isLive = Index::getBool(strip.begin.getBuilder(), true);
  if (const std::optional<LiveRows> &live = layout.kernel->getLiveRows())
    isLive = layout.isLive(live->tokenLoop ? strip.coordinates[*live->tokenLoop]
                                           : strip.begin.constant(0),
                           row);
  buildIf(isLive, [&] {
    RowLoops(stepWidth ? layout.withDenseRows(/*asPairs=*/false) : layout,
             stepWidth, row, strip)
        .build();
  });
}
