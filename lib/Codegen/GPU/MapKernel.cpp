//===- MapKernel.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels without sums. Threads are numbered across all rows, so no width
// wastes any, and each makes all of its loads before it computes.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"
#include "VectorAccess.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;

/// Processes the vectors `first`, `first + step` and so on of the row that
/// starts at `row`, as far as they are below `end`.
static void buildSteps(const VectorAccess &access, int64_t width,
                       ArrayRef<Index> row, Index first, Index step, Index end,
                       int64_t count, bool firstIsInside) {
  SmallVector<Index> isInside;
  SmallVector<SmallVector<Index>> positions = {
      access.advance(row, first * width)};
  SmallVector<Values> loaded(count);
  for (int64_t i : llvm::seq(count)) {
    isInside.push_back(i == 0 && firstIsInside
                           ? Index::getBool(first.getBuilder(), true)
                           : first < end - step * i);
    if (i != 0)
      positions.push_back(access.advance(positions.back(), step * width));
    access.load(isInside[i], positions[i], loaded[i]);
  }
  for (int64_t i : llvm::seq(count))
    buildIf(isInside[i],
            [&] { access.computeAndStore(loaded[i], positions[i]); });
}

/// For operands that are one row: no division, and a scalar tail.
static void launchFlat(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling, int64_t width) {
  Index length = layout.extents.back();
  Index numVectors = length / width;
  Index numLeft = length % width;
  int64_t vectorsPerBlock = *tiling.blockSize * *tiling.unroll;
  launcher.launch(
      layout, "flat",
      llvm::formatv("contiguous map, {0}, {1} a thread",
                    describeAccess(*layout.kernel, width, width),
                    *tiling.unroll),
      max(ceilDiv(numVectors, vectorsPerBlock), 1), *tiling.blockSize,
      [&](const Thread &thread) {
        SmallVector<Index> origin(layout.views.size(), length.constant(0));
        Index first = thread.blockId * vectorsPerBlock + thread.threadId;
        buildSteps(VectorAccess(thread.layout, width), width, origin, first,
                   first.constant(*tiling.blockSize), numVectors,
                   *tiling.unroll,
                   /*firstIsInside=*/false);
        buildIf(first < numLeft, [&] {
          buildSteps(VectorAccess(thread.layout, 1), 1, origin,
                     numVectors * width + first, first.constant(1), length, 1,
                     /*firstIsInside=*/true);
        });
      });
}

/// For any strides. The threads of a row cover it `count` times over, so that
/// neighbours access neighbouring memory however narrow the vectors are, and
/// one division serves all of a thread's accesses.
static void launchRows(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling, int64_t width, int64_t widest) {
  // More accesses would spread a short row too thinly over its threads.
  int64_t count = std::max(*tiling.unroll, widest / width);
  Index numVectors = layout.extents.back() / width;
  SmallVector<Index> extents = layout.extents;
  extents.back() = ceilDiv(numVectors, count);
  Index numThreads = getProduct(numVectors.getBuilder(), extents);
  Space threads(extents, width > 1 ? Magnitude::Small : Magnitude::Any);
  launcher.launch(
      layout, "rows_v" + Twine(width),
      llvm::formatv("map over rows, {0}, {1} a thread",
                    describeAccess(*layout.kernel, width, widest), count),
      ceilDiv(numThreads, *tiling.blockSize), *tiling.blockSize,
      [&](const Thread &thread) {
        Index id = thread.blockId * *tiling.blockSize + thread.threadId;
        buildIf(id < numThreads, [&] {
          SmallVector<Index> coordinates = threads.delinearize(id);
          Index first = coordinates.pop_back_val();
          auto loops = llvm::to_vector(llvm::seq<unsigned>(coordinates.size()));
          SmallVector<Index> row =
              llvm::map_to_vector(thread.layout.views, [&](const View &view) {
                return view.locate(loops, coordinates);
              });
          buildSteps(VectorAccess(thread.layout, width), width, row, first,
                     extents.back(), numVectors, count, /*firstIsInside=*/true);
        });
      });
}

/// Returns whether the operands become one row when the caller's tensors are
/// contiguous, and so deserve a variant for that.
static bool canBeFlat(const Kernel &kernel) {
  return kernel.getNumLoops() == 1 ||
         llvm::all_of(kernel.getOperands(), [](const KernelOperand &operand) {
           bool hasGaps = operand.memref.getDefiningOp<memref::SubViewOp>() &&
                          !operand.odd && !operand.even;
           return operand.usesNoLoop() || (operand.usesAllLoops() && !hasGaps);
         });
}

void act::buildMapKernels(Launcher &launcher, Layout layout,
                          const Tiling &tiling) {
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  layout.optimize();
  SmallVector<int64_t> widths = getVectorWidths(*layout.kernel, tiling);
  // A single element has no row to take vectors from.
  if (layout.kernel->getOperands().back().usesNoLoop())
    widths = {1};
  int64_t widest = widths.front();
  bool hasFlat = widest > 1 && canBeFlat(*layout.kernel);
  // With one loop, the flat variant takes all that the widest other one could.
  if (hasFlat && layout.extents.size() == 1)
    widths.erase(widths.begin());

  SmallVector<Index> conditions;
  if (hasFlat)
    conditions.push_back(layout.hasAlignedRows(widest) &
                         (layout.getNumPoints() == layout.extents.back()));
  for (int64_t width : ArrayRef(widths).drop_back())
    conditions.push_back(layout.hasAlignedRows(width) &
                         (layout.extents.back() % width == 0) &
                         (layout.getNumPoints() < kSmallLimit * width));
  buildFirstMatch(builder, conditions, [&](unsigned variant) {
    if (hasFlat && variant == 0)
      launchFlat(launcher, layout, tiling, widest);
    else
      launchRows(launcher, layout, tiling, widths[variant - hasFlat], widest);
  });
}
