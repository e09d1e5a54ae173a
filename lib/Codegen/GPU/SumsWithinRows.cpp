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
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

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
  Index lane = thread.place.member % parts.lanes;
  SmallVector<Index> steps(parts.keptLoops.size() + parts.summedLoops.size());

  auto addTerm = [&](Index term, ValueRange totals) {
    for (auto [loop, step] :
         llvm::zip_equal(parts.summedLoops, parts.terms->delinearize(term)))
      steps[loop] = step;
    auto load = [&](size_t i) {
      return thread.getOperand(i).isIn(section)
                 ? thread.layout.views[i].load(
                       locate(thread, row.origin[i], i, section, steps))
                 : Value();
    };
    Values point =
        llvm::map_to_vector(llvm::seq<size_t>(kernel.getNumInputs()), load);
    point.append(row.known);
    for (size_t i :
         llvm::seq(thread.layout.getNumOperands(), row.origin.size()))
      point.push_back(load(i));
    Values updated = kernel.evaluate(builder, point, terms).front();
    for (auto [sum, value, total] : llvm::zip_equal(sums, updated, totals))
      value =
          accumulate(builder, thread.getOperand(sum).combiner, total, value);
    return updated;
  };

  auto buildItem = [&](Index item) {
    SmallVector<Index> digits = parts.items->delinearize(item);
    Index part = thread.geometry.fit(digits.front());
    for (auto [loop, step] :
         llvm::zip_equal(parts.keptLoops, llvm::drop_begin(digits)))
      steps[loop] = step;
    Index first = part * parts.termsPerPart;
    Values totals = buildFor(
        first + lane, min(first + parts.termsPerPart, parts.numTerms),
        first.constant(parts.lanes),
        llvm::map_to_vector(sums,
                            [&](unsigned i) {
                              return thread.getOperand(i).combiner.getIdentity(
                                  builder);
                            }),
        addTerm);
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
  if (thread.place.clusterSize) {
    arriveInCluster(thread.builder);
    waitForCluster(thread.builder);
  } else {
    gpu::BarrierOp::create(thread.builder);
  }
}
