//===- SumsWithinRows.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the pass over a row that takes the sums within it.
//
//===----------------------------------------------------------------------===//

#include "SumsWithinRows.h"

#include "Reductions.h"
#include "VectorAccess.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the position in view `i` of the point that is `steps` in the loops
/// of `section` from `start`.
static Index locate(const Thread &thread, Index start, size_t i,
                    unsigned section, ArrayRef<Index> steps) {
  const KernelOperand &operand = thread.getOperand(i);
  const View &view = thread.layout.views[i];
  if (operand.section != section)
    return start;
  for (auto [step, stride] : llvm::zip(steps, view.outerStrides))
    start = start + step.widen() * stride;
  return start + steps.back().widen() / operand.group * view.strides.back();
}

/// Returns the kernel's arguments at that point.
static Values loadPoint(const Thread &thread, const Row &row, unsigned section,
                        ArrayRef<Index> steps) {
  auto load = [&](size_t i) {
    return thread.getOperand(i).isIn(section)
               ? thread.layout.views[i].load(
                     locate(thread, row.origin[i], i, section, steps))
               : Value();
  };
  Values point = llvm::map_to_vector(
      llvm::seq<size_t>(thread.kernel.getNumInputs()), load);
  point.append(row.known);
  for (size_t i : llvm::seq(thread.layout.getNumOperands(), row.origin.size()))
    point.push_back(load(i));
  return point;
}

/// The same for each point of the aligned vector that starts there.
static SmallVector<Values> loadPoints(const Thread &thread, const Row &row,
                                      unsigned section, ArrayRef<Index> steps) {
  Index column = steps.front().constant(0);
  for (auto [step, extent] :
       llvm::zip_equal(steps, thread.layout.getSection(section)))
    column = column * extent + step;
  unsigned numInputs = thread.kernel.getNumInputs();
  Vector vector = {thread.geometry.fit(column),
                   Index::getBool(thread.builder, true), Values(numInputs),
                   section};
  loadVector(thread, row, vector,
             llvm::filter_to_vector(llvm::seq(numInputs), [&](unsigned i) {
               return thread.getLength(thread.getOperand(i)) != 0;
             }));
  return unpack(thread, row, vector, vector.inputs, row.known);
}

/// Builds `sums`, which keep the same loops of one section.
static void buildSums(const Thread &thread, const Row &row,
                      ArrayRef<unsigned> sums) {
  ImplicitLocOpBuilder &builder = thread.builder;
  const Kernel &kernel = thread.kernel;
  unsigned section = *thread.getOperand(sums.front()).section;
  const RowParts &parts =
      thread.geometry.getRowParts(thread.getOperand(sums.front()));
  Values terms = llvm::map_to_vector(
      sums, [&](unsigned i) { return kernel.getResult(i); });
  bool takesVectors =
      thread.isDense() && !thread.getOperand(sums.front()).hasColumns();
  Index lane = thread.place.member % parts.lanes;
  SmallVector<Index> steps(parts.keptLoops.size() + parts.summedLoops.size());

  // A lane takes runs of neighbouring terms, which are one vector if it can.
  constexpr int64_t kRun = ScheduleAttr::kRowWidth;
  auto loadRun = [&](Index first, Index end) {
    auto moveTo = [&](Index term) {
      for (auto [loop, step] :
           llvm::zip_equal(parts.summedLoops, parts.terms->delinearize(term)))
        steps[loop] = step;
    };
    if (takesVectors) {
      moveTo(first);
      return loadPoints(thread, row, section, steps);
    }
    // The last term stands in for those beyond it, so that no load is guarded.
    return llvm::map_to_vector(llvm::seq(kRun), [&](int64_t i) {
      moveTo(min(first + i, end - 1));
      return loadPoint(thread, row, section, steps);
    });
  };
  auto addRun = [&](Index first, Index end, Values totals) {
    for (auto [i, values] : llvm::enumerate(
             kernel.evaluate(builder, loadRun(first, end), terms))) {
      Index exists = takesVectors ? Index::getBool(builder, true)
                                  : first + int64_t(i) < end;
      for (auto [sum, value, total] : llvm::zip_equal(sums, values, totals))
        total = builder.createOrFold<arith::SelectOp>(
            exists.getValue(),
            accumulate(builder, thread.getOperand(sum).combiner, total, value),
            total);
    }
    return totals;
  };

  auto buildItem = [&](Index item) {
    SmallVector<Index> digits = parts.items->delinearize(item);
    Index part = thread.geometry.fit(digits.front());
    for (auto [loop, step] :
         llvm::zip_equal(parts.keptLoops, llvm::drop_begin(digits)))
      steps[loop] = step;
    Index first = part * parts.termsPerPart;
    Index end = min(first + parts.termsPerPart, parts.numTerms);
    Values totals = buildFor(
        first + lane * kRun, end, first.constant(parts.lanes * kRun),
        llvm::map_to_vector(sums,
                            [&](unsigned i) {
                              return thread.getOperand(i).combiner.getIdentity(
                                  builder);
                            }),
        [&](Index term, ValueRange before) {
          return addRun(term, end, before);
        });
    for (unsigned loop : parts.summedLoops)
      steps[loop] = first.constant(0);
    for (auto [i, own] : llvm::zip_equal(sums, totals)) {
      const KernelOperand &sum = thread.getOperand(i);
      const View &view = thread.layout.views[i];
      Value total = reduceLanes(sum.combiner, own, first.constant(parts.lanes));
      Index start = thread.geometry.locateParts(sum, view, thread.place.tile,
                                                row.number, parts.numParts) +
                    part.widen() * view.partStride;
      Index position = locate(thread, start, i, section, steps);
      buildIf(lane == 0, [&] { view.store(total, position); });
    }
  };
  buildFor(thread.place.member / parts.lanes,
           thread.geometry.fit(parts.numItems), thread.place.size / parts.lanes,
           buildItem);
}

void act::sumWithinRow(const Thread &thread, const Row &row) {
  SmallVector<unsigned> rest = thread.kernel.getSums();
  while (!rest.empty()) {
    const KernelOperand &first = thread.getOperand(rest.front());
    auto *end = std::partition(rest.begin(), rest.end(), [&](unsigned i) {
      const KernelOperand &sum = thread.getOperand(i);
      return sum.section == first.section &&
             thread.geometry.getRowParts(sum).keptLoops ==
                 thread.geometry.getRowParts(first).keptLoops;
    });
    buildSums(thread, row, ArrayRef(rest.begin(), end));
    rest.erase(rest.begin(), end);
  }
  // A result may overwrite what other threads have just read.
  thread.syncTeam();
}
