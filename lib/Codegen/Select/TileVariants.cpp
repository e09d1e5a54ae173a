//===- TileVariants.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of kernels whose blocks each take a tile: those with sums, and
// maps for which a tile was asked.
//
//===----------------------------------------------------------------------===//

#include "../GPU/Partition.h"
#include "../GPU/Sums.h"
#include "Selection.h"

#include <numeric>

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kSumLanes = ScheduleAttr::kSumLanes;
static constexpr int64_t kColumnsPerPart = ScheduleAttr::kColumnsPerPart;

/// Returns the schedule for the widest vectors, of `width` elements.
static Schedule getWidest(const Selection &selection, int64_t width) {
  const TilingOptions &options = selection.options;
  Schedule schedule = selection.start(
      TeamKind::Tile, width == 1 ? AccessKind::Strided : AccessKind::Aligned,
      width);
  if (selection.kernel.getSums().empty()) {
    constexpr int64_t kColumns = 256;
    schedule.blockSize = options.blockSize.value_or(128);
    schedule.tileCols = options.tileCols.value_or(kColumns);
    schedule.lanes = std::gcd<int64_t>(
        schedule.blockSize,
        llvm::PowerOf2Ceil(llvm::divideCeilSigned(schedule.tileCols, width)));
    schedule.rows = options.unroll.value_or(2);
    schedule.tileRows = options.tileRows.value_or(
        schedule.blockSize / schedule.lanes * schedule.rows);
    return schedule;
  }

  // Sixteen threads to a row read whole cache lines.
  constexpr int64_t kLanes = 16;
  int64_t wanted =
      llvm::divideCeilSigned(options.tileCols.value_or(kLanes * width), width);
  schedule.blockSize = options.blockSize.value_or(
      llvm::alignTo(std::min(wanted, kLanes) * kSumLanes, kWarpSize));
  schedule.lanes = schedule.blockSize / kSumLanes;
  int64_t strip = std::lcm(schedule.lanes * width, kColumnsPerPart);
  schedule.vectors = strip / (schedule.lanes * width);
  schedule.rows = options.unroll.value_or(2);
  schedule.tileRows = options.tileRows.value_or(0);
  schedule.tileCols = options.tileCols.value_or(strip);
  return schedule;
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

/// For sums of one part: narrow tiles, so that there are many blocks, and many
/// rows in flight, so that those make few iterations.
static void addSpread(Selection &selection) {
  Schedule schedule =
      selection.start(TeamKind::Tile, AccessKind::Aligned, /*width=*/4);
  schedule.tileCols = kColumnsPerPart;
  schedule.lanes = schedule.tileCols / schedule.width;
  schedule.blockSize = schedule.lanes * kSumLanes;
  schedule.rows = 4;
  schedule.directSums = true;
  selection.add("spread_tiles", schedule,
                Guard().points(kFewRows * kFewColumns));
}

/// Lets the rows arrive in shared memory while a long formula takes the
/// registers, of which three blocks have 80 a thread.
static Schedule stage(const Selection &selection, Schedule schedule) {
  const TilingOptions &options = selection.options;
  if (!selection.isHeavy() || schedule.width != ScheduleAttr::kRowWidth ||
      !options.maySpread() || options.asksForTiles())
    return schedule;
  schedule.asyncCopy = true;
  schedule.stages = 2;
  schedule.registers = 80;
  return selection.getSharedBytes(schedule) <= selection.target.getSharedBytes()
             ? schedule
             : getWidest(selection, schedule.width);
}

static void addShifted(Selection &selection, Schedule schedule) {
  constexpr int64_t kWidth = ScheduleAttr::kRowWidth;
  if (!selection.mayStage() || schedule.lanes < kWidth ||
      kWarpSize % schedule.lanes != 0)
    return;
  schedule.access = AccessKind::Shifted;
  schedule.asyncCopy = true;
  schedule.width = kWidth;
  schedule.vectors = schedule.stages = 1;
  if (!selection.kernel.getSums().empty())
    schedule.stages = 2;
  schedule.tileCols =
      selection.options.tileCols.value_or(schedule.lanes * kWidth);
  if (selection.getSharedBytes(schedule) <= selection.target.getSharedBytes())
    selection.add("shifted_tiles", schedule, Guard().columns(4 * kWidth));
}

void act::selectTiles(Selection &selection) {
  const Kernel &kernel = selection.kernel;
  const TilingOptions &options = selection.options;
  SmallVector<int64_t> widths = selection.getWidths();
  bool isShort = selection.isComputeBound() && options.maySpread();
  llvm::erase_if(widths, [&](int64_t width) {
    return width > 1 && (isShort || options.tileCols.value_or(0) % width != 0 ||
                         selection.getSharedBytes(getWidest(selection, width)) >
                             selection.target.getSharedBytes());
  });
  const Schedule widest = getWidest(selection, widths.front());

  // A narrow variant has more accesses in each row, and so needs fewer rows.
  auto narrowTo = [&](int64_t width) {
    Schedule schedule = widest;
    schedule.width = width;
    schedule.vectors *= widest.width / width;
    schedule.rows = std::clamp<int64_t>(2 * widest.rows * width / widest.width,
                                        1, widest.rows);
    return schedule;
  };
  if (widest.width > 1) {
    for (unsigned loop : getOtherLastLoops(kernel)) {
      Schedule turned = widest;
      turned.lastLoop = kernel.getOpLoop(loop);
      selection.add("turned_tiles_" + Twine(turned.lastLoop), turned);
    }
    if (options.maySpread() && !options.asksForTiles() &&
        Sums::areOnlyRounded(kernel))
      addSpread(selection);
    // Vectors of half the width still fill their sectors.
    for (int64_t width : ArrayRef(widths).drop_back().take_front(2))
      selection.add("tiles_v" + Twine(width),
                    stage(selection, narrowTo(width)));
    addShifted(selection, widest);
  }
  Schedule any = narrowTo(1);
  any.access = AccessKind::Strided;
  any.wideIndices = true;
  selection.add("tiles_v1", any);
}
