//===- TileVariants.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of a tile kernel, and the host code that chooses among them.
//
//===----------------------------------------------------------------------===//

#include "TileKernel.h"
#include "VectorAccess.h"
#include "llvm/Support/FormatVariadic.h"

#include <list>
#include <numeric>

using namespace mlir;
using namespace mlir::act;

/// The shared memory that a block gets without asking for more.
static constexpr int64_t kMaxSharedBytes = 48 * 1024;

/// The columns of a map's tile if only its rows were given.
static constexpr int64_t kDefaultTileColumns = 256;

/// The elements that a thread of a spread launch takes of a row.
static constexpr int64_t kSpreadWidth = 4;

/// Returns whether there is so little to do that each sum is to have one part,
/// which saves the second launch.
static Index isLittle(Index numMatrices, Index numRows, Index numColumns) {
  constexpr int64_t kMostRows = 128;
  constexpr int64_t kMostColumns = 1 << 14;
  return (numRows < kMostRows + 1) &
         (numMatrices * numColumns < kMostColumns + 1);
}

/// Returns into how many tiles the rows of each of `numMatrices` are cut.
static Index chooseNumRowTiles(const Kernel &kernel, Index numMatrices,
                               Index numRows, Index numColumns) {
  // Parts are written and read once more, so a tile must be tall: with 96 rows,
  // two f32 sums take 4% of a 16-bit input.
  constexpr int64_t kMinRows = 96;
  Index most = min(max(numRows / kMinRows, 1), numRows);

  // These are the figures of a large GPU and the default tiling, since neither
  // may change a sum's order.
  constexpr int64_t kColumnsPerBlock = 128;
  constexpr int64_t kBlocksPerWave = 384;
  Index strips = max(numMatrices * ceilDiv(numColumns, kColumnsPerBlock), 1);
  Index oneWave = max((strips / 2 + kBlocksPerWave) / strips, 1);
  // A wave that is not full waits for memory once for each trip, so there a few
  // short tiles are better.
  constexpr int64_t kRowsPerTrip = 2 * kSumRowLanes;
  constexpr int64_t kFewParts = 16;
  Index few = min(min(ceilDiv(numRows, kRowsPerTrip), kFewParts), oneWave);

  // A scalar's parts are small, but a block takes long to join them. So there
  // are only enough waves to make up for a last one that is part full.
  if (llvm::all_of(kernel.getSums(), [&](unsigned sum) {
        return kernel.getOperands()[sum].usesNoLoop();
      })) {
    constexpr int64_t kMostWaves = 9;
    return max(min(most, ceilDiv(strips.constant(kMostWaves * kBlocksPerWave),
                                 strips)),
               few);
  }

  // Beyond some 128 parts, more only slow the kernel that adds them.
  constexpr int64_t kMaxParts = 128;
  most = min(most, kMaxParts);
  // Blocks run long, so a last wave that is part full leaves the GPU idle for a
  // while. Unless there are many waves, one is best.
  constexpr int64_t kManyWaves = 5;
  return select(isLittle(numMatrices, numRows, numColumns), min(numRows, 1),
                select(strips * most < kManyWaves * kBlocksPerWave,
                       max(min(most, oneWave), few), most));
}

static TileGeometry getGeometry(const Layout &layout,
                                std::optional<int64_t> tileRows,
                                int64_t tileCols, int64_t lanes) {
  auto choose = [&](Index numMatrices, Index numRows, Index numColumns) {
    return chooseNumRowTiles(*layout.kernel, numMatrices, numRows, numColumns);
  };
  return {layout,
          {chooseRowLoops(*layout.kernel), tileRows, tileCols, lanes, choose}};
}

static BlockShape getBlockShape(const Kernel &kernel, const Tiling &tiling,
                                int64_t width) {
  int64_t blockSize = *tiling.blockSize;
  if (!kernel.getSums().empty()) {
    int64_t threadsPerLane = blockSize / kSumRowLanes;
    return {kSumRowLanes, threadsPerLane,
            std::lcm(threadsPerLane * width, kColumnGroup)};
  }
  int64_t vectors = llvm::divideCeilSigned(
      tiling.tileCols.value_or(kDefaultTileColumns), width);
  int64_t threadsPerLane =
      std::gcd<int64_t>(blockSize, llvm::PowerOf2Ceil(vectors));
  return {blockSize / threadsPerLane, threadsPerLane, threadsPerLane * width};
}

static int64_t getSharedBytes(const Kernel &kernel, const BlockShape &shape) {
  // Sums of one type share their memory, and the sizes are distinct bits.
  int64_t cellBytes = 0;
  for (unsigned sum : kernel.getSums())
    cellBytes |= kernel.getOperands()[sum].getElementBytes();
  return shape.lanes * shape.getSharedPitch() * cellBytes;
}

/// Returns the other loops along which a permuted tensor may have its rows, and
/// which make as good a last loop: no sum is over them, unless it is over all.
/// The first of three or more loops is a batch, and is not worth a variant.
static SmallVector<unsigned> getOtherLastLoops(const Kernel &kernel) {
  unsigned last = kernel.getNumLoops() - 1;
  if (kernel.getSums().empty())
    return {};
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(last > 1, last), [&](unsigned loop) {
        return llvm::all_of(kernel.getSums(), [&](unsigned i) {
          const KernelOperand &sum = kernel.getOperands()[i];
          return sum.uses(loop) || sum.usesNoLoop();
        });
      });
}

namespace {
/// One choice of the last loop.
struct Orientation {
  Layout layout;
  TileGeometry geometry;

  Index takesVectors(int64_t width) const {
    return layout.hasVectorRows(width) & geometry.isSmall();
  }
};
} // namespace

/// For sums that `isLittle` holds of: narrow strips, so that there are many
/// blocks, and many rows in flight, so that those make few trips.
static void launchSpread(Launcher &launcher, const Layout &layout) {
  constexpr int64_t kRowsInFlight = 4;
  BlockShape shape = {kSumRowLanes, kColumnGroup / kSpreadWidth, kColumnGroup};
  TileGeometry geometry =
      getGeometry(layout, std::nullopt, shape.strip, shape.lanes).asSmall();
  launcher.launch(
      layout, "spread_tiles",
      "small map and whole sums, " +
          describeAccess(*layout.kernel, kSpreadWidth, kSpreadWidth),
      geometry.getNumTiles(), shape.lanes * shape.threadsPerLane,
      [&](const Thread &thread) {
        buildTileBody(thread, geometry, shape, kSpreadWidth, kRowsInFlight);
      });
}

void act::buildTileKernels(Launcher &launcher, Layout layout,
                           const Tiling &tiling, Sums &sums) {
  const Kernel &kernel = *layout.kernel;
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  bool hasSums = !kernel.getSums().empty();

  SmallVector<int64_t> widths = getVectorWidths(kernel, tiling);
  llvm::erase_if(widths, [&](int64_t width) {
    return width > 1 &&
           (tiling.tileCols.value_or(width) % width != 0 ||
            getSharedBytes(kernel, getBlockShape(kernel, tiling, width)) >
                kMaxSharedBytes);
  });
  BlockShape shape = getBlockShape(kernel, tiling, widths.front());

  std::optional<int64_t> tileRows = tiling.tileRows;
  if (!hasSums && !tileRows)
    tileRows = shape.lanes * *tiling.unroll;
  int64_t tileCols =
      tiling.tileCols.value_or(hasSums ? shape.strip : kDefaultTileColumns);
  SmallVector<Orientation, 2> orientations;
  auto addOrientation = [&](const Layout &own) {
    orientations.push_back(
        {own, getGeometry(own, tileRows, tileCols, shape.lanes)});
  };
  addOrientation(layout);
  std::list<Kernel> turnedKernels;
  if (widths.front() > 1) {
    for (unsigned loop : getOtherLastLoops(kernel)) {
      Layout turned = layout;
      turned.kernel = &turnedKernels.emplace_back(kernel.withLastLoop(loop));
      std::swap(turned.extents[loop], turned.extents.back());
      for (View &view : turned.views)
        std::swap(view.strides[loop], view.strides.back());
      addOrientation(turned);
    }
  }
  auto others = MutableArrayRef(orientations).drop_front();

  // The sums' own strides are to have no say in which variant runs.
  for (Orientation &own : orientations)
    for (unsigned sum : kernel.getSums())
      own.layout.views[sum].numParts = Index(builder, 0);
  for (unsigned sum : kernel.getSums()) {
    Index count =
        orientations.front().geometry.getNumParts(kernel.getOperands()[sum]);
    Index capacity = count;
    for (const Orientation &other : llvm::reverse(others)) {
      Index own =
          other.geometry.getNumParts(other.layout.kernel->getOperands()[sum]);
      count = select(other.takesVectors(widths.front()), own, count);
      capacity = max(capacity, own);
    }
    sums.allocateParts(kernel.getOperands()[sum], count, capacity,
                       layout.views[sum]);
    for (Orientation &own : orientations) {
      View &view = own.layout.views[sum];
      view = {layout.views[sum].base, view.offset, view.strides, count,
              layout.views[sum].partStride};
    }
  }

  auto launch = [&](const Orientation &orientation, int64_t width,
                    StringRef prefix = "") {
    const TileGeometry &geometry = orientation.geometry;
    // A narrow variant has more accesses in each row, and so needs fewer rows.
    int64_t unroll = std::clamp<int64_t>(
        2 * *tiling.unroll * width / widths.front(), 1, *tiling.unroll);
    TileGeometry own = width > 1 ? geometry.asSmall() : geometry;
    launcher.launch(
        orientation.layout, prefix + "tiles_v" + Twine(width),
        llvm::formatv("{0} over tiles, {1}, {2} row(s) in flight a thread",
                      hasSums ? "map and partial sums" : "map",
                      describeAccess(kernel, width, widths.front()), unroll),
        geometry.getNumTiles(), *tiling.blockSize, [&](const Thread &thread) {
          buildTileBody(thread, own, shape, width, unroll);
        });
  };
  const Orientation &given = orientations.front();
  std::optional<Sums::Direct> direct;
  if (hasSums && tiling.maySpread && !tiling.tileRows && !tiling.tileCols) {
    const TileGeometry &geometry = given.geometry;
    Index fits = given.takesVectors(kSpreadWidth) &
                 isLittle(geometry.getNumMatrices(), geometry.getNumRows(),
                          geometry.getNumColumns());
    for (const Orientation &other : others)
      fits = select(other.takesVectors(widths.front()),
                    Index::getBool(builder, false), fits);
    direct = sums.storeDirectly(given.layout, fits);
  }
  buildIf(layout.getNumPoints() > 0, [&] {
    SmallVector<Variant> variants;
    if (direct)
      variants.push_back(
          {direct->condition, [&] { launchSpread(launcher, direct->layout); }});
    for (const Orientation &other : others)
      variants.push_back({other.takesVectors(widths.front()),
                          [&] { launch(other, widths.front(), "turned_"); }});
    for (int64_t width : ArrayRef(widths).drop_back())
      variants.push_back(
          {given.takesVectors(width), [&, width] { launch(given, width); }});
    buildFirstMatch(builder, variants, [&] { launch(given, 1); });
  });
}
