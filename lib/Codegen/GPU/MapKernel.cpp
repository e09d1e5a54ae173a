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

/// The unit in which a GPU's caches move memory.
static constexpr int64_t kSectorBytes = 32;

/// Processes the columns `first`, `first + step` and so on of the row that
/// starts at `row`: one access for each of `isInside`, if that holds.
static void buildSteps(const VectorAccess &access, ArrayRef<Index> row,
                       Index first, Index step, ArrayRef<Index> isInside) {
  SmallVector<SmallVector<Index>> positions = {access.advance(row, first)};
  SmallVector<Values> loaded(isInside.size());
  for (auto [i, condition] : llvm::enumerate(isInside)) {
    if (i != 0)
      positions.push_back(access.advance(positions.back(), step));
    access.load(condition, positions[i], loaded[i]);
  }
  for (size_t i : llvm::seq(isInside.size()))
    buildIf(isInside[i],
            [&] { access.computeAndStore(loaded[i], positions[i]); });
}

/// Returns whether each of `first`, `first + step` and so on is below `end`.
static SmallVector<Index> areBelow(Index first, Index step, Index end,
                                   int64_t count) {
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t i) { return first < end - step * i; });
}

/// Returns where the row with the given outer coordinates starts in each view.
static SmallVector<Index> locateRow(const Layout &layout,
                                    ArrayRef<Index> coordinates) {
  auto loops = llvm::to_vector(llvm::seq<unsigned>(coordinates.size()));
  return llvm::map_to_vector(layout.views, [&](const View &view) {
    return view.locate(loops, coordinates);
  });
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
        Index step = first.constant(*tiling.blockSize);
        buildSteps(VectorAccess(thread.layout, width), origin, first * width,
                   step * width,
                   areBelow(first, step, numVectors, *tiling.unroll));
        buildSteps(VectorAccess(thread.layout, 1), origin,
                   numVectors * width + first, step, first < numLeft);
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
          SmallVector<Index> isInside =
              areBelow(first, extents.back(), numVectors, count);
          isInside.front() = Index::getBool(id.getBuilder(), true);
          buildSteps(VectorAccess(thread.layout, width),
                     locateRow(thread.layout, coordinates), first * width,
                     extents.back() * width, isInside);
        });
      });
}

/// For rows without gaps that no vector fits. A warp takes a run of
/// neighbouring elements, so its accesses differ by constants and cost no
/// address arithmetic. The runs are shifted so that the stores fill whole
/// sectors.
static void launchRuns(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling, int64_t widest) {
  const Kernel &kernel = *layout.kernel;
  int64_t count = widest * std::max<int64_t>(*tiling.unroll / 2, 1);

  int64_t elementBytes =
      kernel.getOperands()[kernel.getNumInputs()].getElementBytes();
  int64_t sector = kSectorBytes / elementBytes;
  Index length = layout.extents.back();
  SmallVector<Index> extents = layout.extents;
  extents.back() = ceilDiv(length + (sector - 1), count * kWarpSize);
  Index numRuns = getProduct(length.getBuilder(), extents);
  Space runs(extents, Magnitude::Small);
  int64_t warpsPerBlock = *tiling.blockSize / kWarpSize;
  launcher.launch(
      layout, "runs",
      llvm::formatv("map over rows, {0}, {1} a thread",
                    describeAccess(kernel, 1, widest), count),
      ceilDiv(numRuns, warpsPerBlock), *tiling.blockSize,
      [&](const Thread &thread) {
        Layout dense = thread.layout;
        for (auto [operand, view] :
             llvm::zip_equal(kernel.getOperands(), dense.views))
          view.strides.back() =
              length.constant(operand.uses(extents.size() - 1));
        Index id = thread.blockId * warpsPerBlock + thread.threadId / kWarpSize;
        buildIf(id < numRuns, [&] {
          SmallVector<Index> coordinates = runs.delinearize(id);
          Index run = coordinates.pop_back_val();
          SmallVector<Index> row = locateRow(dense, coordinates);
          Index shift =
              (dense.views[kernel.getNumInputs()].getAddress() / elementBytes +
               row[kernel.getNumInputs()]) %
              sector;
          Index first =
              run * (count * kWarpSize) + thread.threadId % kWarpSize - shift;
          // Clamped, this fits in 32 bits, and the mask lets LLVM see that.
          Index room =
              max(min(length - first, count * kWarpSize), 0) & UINT16_MAX;
          SmallVector<Index> isInside;
          for (int64_t i : llvm::seq(count))
            isInside.push_back(room > i * kWarpSize);
          isInside.front() = isInside.front() & (first > -1);
          buildSteps(VectorAccess(dense, 1), row, first,
                     first.constant(kWarpSize), isInside);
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

  SmallVector<Variant> variants;
  Index length = layout.extents.back();
  Index numPoints = layout.getNumPoints();
  if (hasFlat)
    variants.push_back({layout.hasAlignedRows(widest) & (numPoints == length),
                        [&] { launchFlat(launcher, layout, tiling, widest); }});
  for (int64_t width : ArrayRef(widths).drop_back())
    variants.push_back(
        {layout.hasAlignedRows(width) & (length % width == 0) &
             (numPoints < kSmallLimit * width),
         [&, width] { launchRows(launcher, layout, tiling, width, widest); }});
  // Shorter rows would leave most of a warp idle.
  constexpr int64_t kShortestRun = 2 * kWarpSize;
  if (widest > 1)
    variants.push_back({layout.hasDenseRows(/*asPairs=*/false) &
                            (length > kShortestRun) &
                            (numPoints < kSmallLimit * kWarpSize),
                        [&] { launchRuns(launcher, layout, tiling, widest); }});
  buildFirstMatch(builder, variants,
                  [&] { launchRows(launcher, layout, tiling, 1, widest); });
}
