//===- Loops.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The loops of a kernel on one CPU thread. A row is walked once for each round
// of its statistics, and once more for the results.
//
//===----------------------------------------------------------------------===//

#include "Loops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

static_assert(kLeastGroup % kVectorWidth == 0);

namespace {
/// Builds the work on one row.
class RowLoops {
public:
  RowLoops(const Layout &layout, bool isDense, ArrayRef<Index> row)
      : layout(layout), kernel(*layout.kernel), isDense(isDense), row(row),
        builder(layout.extents.front().getBuilder()),
        known(kernel.getStatistics().size()) {}

  void build();

private:
  Index locate(size_t i, Index column) const {
    return row[i] + column / kernel.getOperands()[i].group *
                        layout.views[i].strides.back();
  }
  SmallVector<Position> locateAll(Index column) const {
    return llvm::map_to_vector(llvm::seq(row.size()), [&](size_t i) {
      return Position(locate(i, column));
    });
  }
  Value load(size_t i, Index column, int64_t width) const;
  Values evaluate(Index column, int64_t width, ArrayRef<Value> wanted) const;

  /// Computes the statistics at `positions` over the given columns.
  void reduce(ArrayRef<unsigned> positions, Index begin, Index end);
  /// Computes and stores `width` elements of each output and sum.
  void buildStep(Index column, int64_t width) const;
  void buildSteps(Index begin, Index end) const;

  const Layout &layout;
  const Kernel &kernel;
  bool isDense;
  ArrayRef<Index> row;
  ImplicitLocOpBuilder &builder;
  /// The statistics so far.
  Values known;
};
} // namespace

Value RowLoops::load(size_t i, Index column, int64_t width) const {
  const View &view = layout.views[i];
  if (!kernel.getOperands()[i].hasColumns())
    width = 1;
  if (isDense || width == 1)
    return view.load(locate(i, column), width);
  Values elements = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    return view.load(locate(i, column + lane));
  });
  return vector::FromElementsOp::create(
      builder, VectorType::get(width, elements[0].getType()), elements);
}

Values RowLoops::evaluate(Index column, int64_t width,
                          ArrayRef<Value> wanted) const {
  Values lane =
      llvm::map_to_vector(llvm::seq(kernel.getNumInputs()),
                          [&](unsigned i) { return load(i, column, width); });
  lane.append(known);
  return kernel.evaluate(builder, lane, wanted, width).front();
}

/// Converts a float, or a vector of them.
static Value convert(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (getElementTypeOrSelf(type).isF64())
    return arith::ExtFOp::create(builder, type, value);
  return arith::TruncFOp::create(builder, type, value);
}

void RowLoops::reduce(ArrayRef<unsigned> positions, Index begin, Index end) {
  SmallVector<Statistic> statistics = llvm::map_to_vector(
      positions, [&](unsigned i) { return kernel.getStatistics()[i]; });
  Values terms = llvm::map_to_vector(statistics,
                                     [](const Statistic &s) { return s.term; });
  auto getKind = [&](size_t i) {
    return statistics[i].isMaximum ? vector::CombiningKind::MAXIMUMF
                                   : vector::CombiningKind::ADD;
  };
  auto walk = [&](Index from, Index to, int64_t width, ValueRange initial) {
    return buildFor(from, to, from.constant(width), initial,
                    [&](Index column, ValueRange totals) {
                      Values updated = evaluate(column, width, terms);
                      for (auto [i, term, total] :
                           llvm::enumerate(updated, totals))
                        term = vector::makeArithReduction(
                            builder, builder.getLoc(), getKind(i),
                            convert(builder, term, total.getType()), total);
                      return updated;
                    });
  };

  // Each lane adds many terms in turn, so sums are f64.
  Values totals =
      llvm::map_to_vector(statistics, [&](const Statistic &s) -> Value {
        auto type =
            VectorType::get(kVectorWidth, s.isMaximum ? s.term.getType()
                                                      : builder.getF64Type());
        return buildZero(builder, type);
      });
  Index middle = end / kVectorWidth * kVectorWidth;
  totals = walk(begin, middle, kVectorWidth, totals);
  for (auto [i, total] : llvm::enumerate(totals))
    total = vector::ReductionOp::create(builder, getKind(i), total);
  totals = walk(middle, end, 1, totals);
  for (auto [position, term, total] : llvm::zip_equal(positions, terms, totals))
    known[position] = convert(builder, total, term.getType());
}

void RowLoops::buildStep(Index column, int64_t width) const {
  size_t next = kernel.getNumInputs();
  for (Value result : evaluate(column, width, kernel.getResults())) {
    size_t i = next++;
    const KernelOperand &operand = kernel.getOperands()[i];
    if (operand.role == Role::Summary)
      continue;
    if (operand.role == Role::Sum) {
      Value total = load(i, column, width);
      // The reduction is in order, so it adds as the scalar variant does.
      result = total.getType() == result.getType()
                   ? Value(arith::AddFOp::create(builder, total, result))
                   : vector::ReductionOp::create(
                         builder, vector::CombiningKind::ADD, result, total);
    }
    layout.views[i].store(result, locate(i, column));
  }
}

void RowLoops::buildSteps(Index begin, Index end) const {
  if (isDense) {
    Index middle = end / kVectorWidth * kVectorWidth;
    buildFor(begin, middle, begin.constant(kVectorWidth),
             [&](Index column) { buildStep(column, kVectorWidth); });
    begin = middle;
  }
  buildFor(begin, end, begin.constant(1),
           [&](Index column) { buildStep(column, 1); });
}

void RowLoops::build() {
  Index length = layout.extents.back();
  Index zero = length.constant(0);
  for (ArrayRef<unsigned> round : kernel.getRounds())
    reduce(round, zero, length);

  // A summary may overwrite an input, and so is stored after the steps.
  SmallVector<unsigned> groups = kernel.getGroupStatistics();
  if (groups.empty()) {
    buildSteps(zero, length);
  } else {
    int64_t size = *kernel.getStatistics()[groups.front()].group;
    buildFor(zero, length, zero.constant(size), [&](Index begin) {
      for (unsigned position : groups)
        reduce(position, begin, begin + size);
      buildSteps(begin, begin + size);
      layout.storeSummaries(/*ofGroups=*/true, known, locateAll(begin));
    });
  }
  layout.storeSummaries(/*ofGroups=*/false, known, locateAll(zero));
}

/// Builds the loops that follow those with the given `coordinates`.
static void buildRest(const Layout &layout, bool isDense,
                      ArrayRef<Index> coordinates) {
  Index extent = layout.extents[coordinates.size()];
  if (coordinates.size() + 1 < layout.extents.size())
    return buildFor(extent.constant(0), extent, extent.constant(1),
                    [&](Index index) {
                      SmallVector<Index> inner(coordinates);
                      inner.push_back(index);
                      buildRest(layout, isDense, inner);
                    });

  SmallVector<Index> row = layout.locate(coordinates);
  Index isLive = Index::getBool(extent.getBuilder(), true);
  if (const std::optional<LiveRows> &live = layout.kernel->getLiveRows())
    isLive = layout.isLive(live->tokenLoop ? coordinates[*live->tokenLoop]
                                           : extent.constant(0),
                           row);
  buildIf(isLive, [&] { RowLoops(layout, isDense, row).build(); });
}

void act::buildLoops(const Layout &layout, bool isDense) {
  buildRest(layout, isDense, {});
}
