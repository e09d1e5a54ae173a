//===- MapVariants.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of kernels without sums and without statistics of whole rows.
// Threads are numbered across all rows, so no width wastes many.
//
//===----------------------------------------------------------------------===//

#include "Selection.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kRowWidth = ScheduleAttr::kRowWidth;
static constexpr int64_t kWideWidth = 2 * kRowWidth;

/// Small blocks free their place on the GPU soonest.
static constexpr int64_t kBlockSize = 128;

/// A GPU starts fewer than two blocks a nanosecond, which is too few for
/// smaller ones whose threads take a single one of the widest vectors.
static constexpr int64_t kLightBlockSize = 256;

/// Returns how many of the widest loads a thread makes for one vector.
static int64_t countLoads(const Selection &selection) {
  const Kernel &kernel = selection.kernel;
  return kernel.getInputBytes([](const KernelOperand &input) {
    return input.usesAllLoops() && !input.even;
  }) / kernel.getWidestPitch();
}

static bool loadsEnough(const Selection &selection) {
  return countLoads(selection) >= 2;
}

/// Returns the vectors that a thread has in flight for each operand.
static int64_t chooseUnroll(const Selection &selection) {
  // With one load a thread, too little is in flight while the threads
  // compute, and more than two take registers that other blocks could use. But
  // a long formula on a single f32 is bound by its instructions, and a third
  // vector shares those that a thread spends on itself.
  const Kernel &kernel = selection.kernel;
  if (loadsEnough(selection) && !selection.isHeavy())
    return selection.options.unroll.value_or(1);
  bool isBound = kernel.getFullInputBytes() == 4 &&
                 kernel.getWidestPitch() == 4 &&
                 selection.getOpsPerByte() > 1.5 * Selection::kHeavyOpsPerByte;
  return selection.options.unroll.value_or(isBound ? 3 : 2);
}

static Schedule takeRows(const Selection &selection, int64_t width,
                         int64_t vectors) {
  Schedule schedule = selection.start(
      TeamKind::Threads, width == 1 ? AccessKind::Strided : AccessKind::Aligned,
      width);
  schedule.vectors = vectors;
  schedule.blockSize = selection.options.blockSize.value_or(
      vectors == 1 &&
              width * selection.kernel.getWidestPitch() == kMaxVectorBytes
          ? kLightBlockSize
          : kBlockSize);
  return schedule;
}

/// Returns whether the operands become one row when the caller's tensors are
/// contiguous, and so deserve a variant for that.
static bool canBeFlat(const Kernel &kernel) {
  return kernel.getNumLoops() == 1 ||
         llvm::all_of(kernel.getOperands(), [](const KernelOperand &operand) {
           bool hasGaps = operand.memref.getDefiningOp<ExtractViewOp>() &&
                          !operand.odd && !operand.even;
           return operand.usesNoLoop() || (operand.usesAllLoops() && !hasGaps);
         });
}

/// Adds the variants in which a thread makes one access to each operand.
static void addSpread(Selection &selection, int64_t widest) {
  auto add = [&](int64_t width, int64_t mostThreads) {
    Schedule schedule = takeRows(selection, width, /*vectors=*/1);
    selection.add("spread_v" + Twine(width), schedule,
                  Guard().points(mostThreads * width));
  };
  int64_t resident = selection.target.getResidentThreads();
  // Fewer elements would save a thread next to nothing.
  constexpr int64_t kLeastWidth = 4;
  if (widest > kLeastWidth)
    add(kLeastWidth, resident / 4);
  add(widest, (loadsEnough(selection) ? 4 : 2) * resident);
  add(1, resident / 16);
}

/// Adds the variants for rows without gaps that start or end anywhere.
static void addShifted(Selection &selection) {
  if (!selection.mayStage())
    return;
  Schedule schedule =
      selection.start(TeamKind::Threads, AccessKind::Shifted, kRowWidth);
  schedule.blockSize = selection.options.blockSize.value_or(kBlockSize);
  // A row's last span is part empty, and each span's ends go by elements. So a
  // row should have a few spans, and no more.
  constexpr int64_t kLeastSpans = 3;
  for (int64_t lanes : {kWarpSize, kWarpSize / 2, kRowWidth}) {
    bool isLast = lanes == kRowWidth;
    schedule.lanes = lanes;
    schedule.vectors = selection.options.unroll.value_or(
        isLast || selection.kernel.getWidestPitch() > 2 ? 1 : 2);
    int64_t span = lanes * schedule.vectors * kRowWidth;
    if (selection.getSharedBytes(schedule) <= selection.target.getSharedBytes())
      selection.add(
          "shifted_" + Twine(lanes), schedule,
          Guard().columns(isLast ? lanes * kRowWidth / 2 : kLeastSpans * span));
  }
}

/// Adds the variants for inputs whose dimensions are not in the result's order.
static void addTransposed(Selection &selection, int64_t widest) {
  const Kernel &kernel = selection.kernel;
  if (kernel.getNumLoops() < 2 || kernel.hasPairs() ||
      kernel.getFullInputBytes() == 0 || !selection.options.maySpread())
    return;
  for (int64_t width : {std::min(widest, kRowWidth), int64_t{1}}) {
    Schedule schedule =
        selection.start(TeamKind::Tile, AccessKind::Transposed, width);
    // Each line of a tile is at least two sectors.
    schedule.lanes = width == 1 ? kWarpSize : 8;
    schedule.tileRows = schedule.tileCols = schedule.lanes * width;
    schedule.blockSize = kBlockSize;
    schedule.rows = schedule.tileRows * schedule.lanes / kBlockSize;
    if (selection.getSharedBytes(schedule) <= selection.target.getSharedBytes())
      selection.add("transposed_v" + Twine(width), schedule,
                    Guard().columns(schedule.tileCols / 4));
  }
}

void act::selectMap(Selection &selection) {
  const Kernel &kernel = selection.kernel;
  SmallVector<int64_t> widths = selection.getWidths();
  // A single element has no row to take vectors from.
  if (kernel.getOperands().back().usesNoLoop())
    widths = {1};
  int64_t unroll = chooseUnroll(selection);
  if (selection.isComputeBound() && selection.options.maySpread()) {
    widths = {1};
    unroll = 1;
  }
  int64_t widest = widths.front();
  // More accesses would spread a short row too thinly over its threads.
  auto inRows = [&](int64_t width) {
    int64_t vectors = widest / width;
    // Three loads of half the width keep the memory busy too.
    if (vectors == 2 && countLoads(selection) >= 3)
      vectors = 1;
    return takeRows(selection, width, std::max(unroll, vectors));
  };

  if (widest > 1) {
    if (selection.options.maySpread())
      addSpread(selection, widest);
    if (canBeFlat(kernel)) {
      Schedule flat = inRows(widest);
      flat.team = TeamKind::Flat;
      flat.wideIndices = true;
      selection.add("flat", flat);
    }
    // With one loop, the flat variant takes all that the widest other one
    // could.
    if (kernel.getNumLoops() > 1)
      selection.add("rows_v" + Twine(widest), inRows(widest));
    // Narrower vectors cost less than shifting does.
    for (int64_t width : ArrayRef(widths).drop_front().drop_back())
      selection.add("rows_v" + Twine(width), inRows(width));
    addShifted(selection);
    addTransposed(selection, widest);
  }
  Schedule any = inRows(1);
  selection.joint = {inRows(widest), any};
  any.wideIndices = true;
  selection.add("rows_v1", any);
}

/// Two vectors of a small group would each store a part of a sector, so this
/// adds variants of `pairs` in which they are one.
static void addWideGroups(Selection &selection, const Schedule &pairs) {
  const Kernel &kernel = selection.kernel;
  Schedule wide = pairs;
  wide.width = kWideWidth;
  // Rounding to fp4 in software leaves no time to spare, and a second vector
  // shares the instructions that a thread spends on itself.
  if (!selection.target.getFloat4() && kernel.getFullInputBytes() <= 4 &&
      !kernel.getLiveRows() &&
      llvm::any_of(kernel.getOperands(),
                   std::mem_fn(&KernelOperand::isPacked))) {
    constexpr int64_t kLeastSpans = 4;
    wide.lanes = kWarpSize / 2;
    selection.add(
        "long_wide_groups", wide,
        Guard().columns(kLeastSpans * wide.lanes * wide.vectors * wide.width));
  }
  wide.lanes = pairs.lanes;
  wide.vectors = 1;
  selection.add("wide_groups", wide);
}

void act::selectGroups(Selection &selection) {
  const Kernel &kernel = selection.kernel;
  const TilingOptions &options = selection.options;
  int64_t group = 0;
  bool isExact = true;
  for (const Statistic &statistic : kernel.getStatistics()) {
    group = *statistic.group;
    isExact &= statistic.combiner.isExact();
  }
  bool hasTiles = options.asksForTiles() && !kernel.hasSections();
  if (kernel.hasSections())
    for (StringRef option : {"tile-rows", "tile-cols"})
      selection.refuse(option,
                       "its rows have sections, which a tile cannot cut");
  int64_t tileCols = options.tileCols.value_or(kSegment);
  if (int64_t unit = std::max(group, kRowWidth); tileCols % unit != 0) {
    selection.refuse("tile-cols",
                     "a tile must hold whole groups or vectors, of " +
                         Twine(unit) + " elements");
    tileCols = kSegment;
  }

  auto take = [&](int64_t vectors) {
    Schedule schedule = takeRows(selection, kRowWidth, vectors);
    // Two vectors of one group halve what its statistics cost an element.
    schedule.lanes = group == 0 ? kWarpSize : group / kRowWidth;
    if (group != 0 && isExact && vectors % 2 == 0)
      schedule.lanes /= 2;
    if (kernel.hasSections() && group == 0)
      schedule.lanes = 0;
    if (hasTiles) {
      schedule.team = TeamKind::Tile;
      schedule.tileCols = tileCols;
      schedule.tileRows =
          options.tileRows.value_or(schedule.blockSize / schedule.lanes);
    }
    return schedule;
  };
  bool isShort = selection.isComputeBound() && options.maySpread();
  if (options.maySpread() && !options.asksForTiles() && !isShort) {
    Schedule spread = take(1);
    spread.blockSize = kLightBlockSize;
    selection.add(
        "spread_groups", spread,
        Guard().points(2 * selection.target.getResidentThreads() * kRowWidth));
  }
  Schedule schedule = take(
      options.unroll.value_or(isShort || kernel.getNumSections() > 1 ? 1 : 2));
  if (group != 0 && group <= 2 * kWideWidth && isExact &&
      schedule.vectors == 2 && kernel.getWidestPitch() <= 2 &&
      options.maySpread() && !options.asksForTiles())
    addWideGroups(selection, schedule);
  if (!isShort)
    selection.add("groups", schedule);
  if (group == 0 && !options.asksForTiles() && !isShort)
    addShifted(selection);
  selection.joint = {schedule, schedule};
  // The addresses of single elements take many registers.
  if (kernel.getInputBytes(
          [](const KernelOperand &input) { return input.hasColumns(); }) > 8)
    schedule = take(options.unroll.value_or(1));
  schedule.access = selection.joint->strided.access = AccessKind::Strided;
  schedule.wideIndices = true;
  selection.add("groups_v1", schedule);
}

void act::selectFinish(Selection &selection, size_t numSums) {
  // A scalar has one block to itself, and the most parts.
  bool isScalar =
      selection.kernel.getOperands().back().usesNoLoop() && numSums <= 4;
  Schedule schedule = {TeamKind::Parts, AccessKind::Strided};
  schedule.blockSize = isScalar ? 1024 : 256;
  // The loads in flight. The threads of a larger block have fewer registers.
  schedule.vectors = isScalar ? 4 : 8;
  schedule.wideIndices = true;
  selection.joint = {schedule, schedule};
  selection.add("finish", schedule);
}
