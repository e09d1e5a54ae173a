//===- Tasks.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Divides a kernel into tasks.
//
//===----------------------------------------------------------------------===//

#include "Tasks.h"

using namespace mlir;
using namespace mlir::act;

/// The fewest points of a task, unless it is the only one. They take some ten
/// microseconds, which is what it costs to wake a thread.
static constexpr int64_t kTaskPoints = 1 << 15;

/// Returns the outer loops that all sums use, or the other outer loops.
static SmallVector<unsigned> getOuterLoops(const Kernel &kernel, bool areKept) {
  return llvm::filter_to_vector(
      llvm::seq(kernel.getNumLoops() - 1), [&](unsigned loop) {
        return areKept == llvm::all_of(kernel.getSums(), [&](unsigned sum) {
                 return kernel.getOperands()[sum].uses(loop);
               });
      });
}

static SmallVector<Index> gather(ArrayRef<Index> extents,
                                 ArrayRef<unsigned> loops) {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return extents[loop]; });
}

static Index countRows(const Layout &layout, bool areKept) {
  return getProduct(
      layout.extents.back().getBuilder(),
      gather(layout.extents, getOuterLoops(*layout.kernel, areKept)));
}

Index act::getNumParts(const Layout &layout, Index largestSum) {
  // Enough to keep a large machine busy.
  constexpr int64_t kWantedCells = 64;
  // With this many terms in each element, parts cost little time and memory.
  constexpr int64_t kLeastTerms = 32;
  Index wanted = ceilDiv(largestSum.constant(kWantedCells),
                         max(countRows(layout, /*areKept=*/true), 1));
  Index affordable =
      layout.getNumPoints() / max(largestSum * kLeastTerms, kTaskPoints);
  return max(min(min(wanted, affordable), countRows(layout, /*areKept=*/false)),
             1);
}

/// Returns whether the columns of a row have nothing to do with each other,
/// beyond a group.
static bool canCutRows(const Kernel &kernel) {
  return kernel.getPhases().empty() && !kernel.hasSections() &&
         llvm::all_of(kernel.getSums(), [&](unsigned sum) {
           return kernel.getOperands()[sum].hasColumns();
         });
}

Tasks::Tasks(const Layout &layout)
    : extents(layout.extents),
      keptLoops(getOuterLoops(*layout.kernel, /*areKept=*/true)),
      summedLoops(getOuterLoops(*layout.kernel, /*areKept=*/false)) {
  Index length = extents.back();
  Index one = length.constant(1);
  SmallVector<unsigned> sums = layout.kernel->getSums();
  numParts = sums.empty() ? one : layout.views[sums.front()].numParts;
  numSummedRows = countRows(layout, /*areKept=*/false);
  rowsPerPart = ceilDiv(numSummedRows, numParts);

  // The last range of a row, and the last task, also take what is left over.
  numRanges = canCutRows(*layout.kernel) ? max(length / kTaskPoints, 1) : one;
  numCells = countRows(layout, /*areKept=*/true) * numParts * numRanges;
  cellsPerTask =
      ceilDiv(length.constant(kTaskPoints), max(rowsPerPart * length, 1));
  count = max(numCells / cellsPerTask, 1);
}

void Tasks::forEachStrip(Index begin, Index end,
                         function_ref<void(const Strip &)> body) const {
  SmallVector<Index> cellExtents = gather(extents, keptLoops);
  cellExtents.append({numParts, numRanges});
  Space cells(cellExtents, Magnitude::Any);
  Space summedRows(gather(extents, summedLoops), Magnitude::Any);
  Index one = begin.constant(1);

  auto buildCell = [&](Index number) {
    SmallVector<Index> cell = cells.delinearize(number);
    Index range = cell.pop_back_val();
    Strip strip{SmallVector<Index>(extents.size() - 1), range * kTaskPoints,
                select(range + 1 == numRanges, extents.back(),
                       (range + 1) * kTaskPoints),
                cell.pop_back_val()};
    for (auto [loop, coordinate] : llvm::zip_equal(keptLoops, cell))
      strip.coordinates[loop] = coordinate;
    if (summedLoops.empty())
      return body(strip);

    Index first = strip.part * rowsPerPart;
    buildFor(first, min(first + rowsPerPart, numSummedRows), one,
             [&](Index row) {
               for (auto [loop, coordinate] :
                    llvm::zip_equal(summedLoops, summedRows.delinearize(row)))
                 strip.coordinates[loop] = coordinate;
               body(strip);
             });
  };
  buildFor(begin * cellsPerTask,
           select(end == count, numCells, end * cellsPerTask), one, buildCell);
}
