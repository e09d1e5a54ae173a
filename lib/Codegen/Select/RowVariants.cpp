//===- RowVariants.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of kernels whose teams take whole rows.
//
// A row waits in registers while that leaves enough threads to keep the memory
// busy, then in shared memory, then in that of a cluster. Beyond that it is
// read again. A thread gets the fewest registers with which it does not spill.
//
//===----------------------------------------------------------------------===//

#include "../GPU/Partition.h"
#include "../GPU/Sums.h"
#include "RowSelector.h"

using namespace mlir;
using namespace mlir::act;

RowSelector::RowSelector(Selection &selection)
    : selection(selection), kernel(selection.kernel),
      options(selection.options), numSums(kernel.getSums().size()),
      numRounds(kernel.countUsualRounds()),
      clusterSize(selection.target.getClusterSize()) {
  ScheduledKernel scheduled(kernel,
                            aligned(2).get(selection.target.getContext()));
  auto countBytes = [&](bool areInvariant) {
    return kernel.getInputBytes([&](const KernelOperand &input) {
      return input.hasColumns() && scheduled.isInvariant(input) == areInvariant;
    });
  };
  rowBytes = countBytes(false);
  invariantBytes = countBytes(true);
}

/// Gives each thread about half as many registers again, or with eight vectors
/// twice as many.
static void widenRegisters(Schedule &schedule) {
  static constexpr int64_t kSteps[] = {64, 96, 128, 168, 255};
  // Without a limit, ptxas would rather spill than give up a resident block.
  if (schedule.registers == 0) {
    if (schedule.maxBlockSize != 0 &&
        schedule.maxBlockSize <= RowSchedule::countThreads(128))
      schedule.registers = 128;
    return;
  }
  int64_t wanted = schedule.registers * (schedule.vectors < 8 ? 3 : 4) / 2;
  schedule.registers =
      *llvm::lower_bound(kSteps, std::min<int64_t>(wanted, 255));
  if (schedule.maxBlockSize != 0)
    schedule.maxBlockSize = std::min(
        schedule.maxBlockSize, RowSchedule::countThreads(schedule.registers));
}

/// Returns whether a quantiser follows more than a plain input.
bool RowSelector::quantizesRegion() const {
  return numSums == 0 &&
         (rowBytes > 2 || numRounds > 1 ||
          !kernel.getGroupStatistics().empty()) &&
         llvm::any_of(kernel.getOperands().drop_front(kernel.getNumInputs()),
                      [](const KernelOperand &output) {
                        return output.role == KernelOperand::Role::Output &&
                               output.getElementBytes() == 1;
                      });
}

void RowSelector::add(StringRef name, Schedule schedule, Guard guard) {
  // Beside the work of shifting or staging, a quantiser's would spill.
  if (schedule.asyncCopy && quantizesRegion())
    widenRegisters(schedule);
  // From sm_100 on, ptxas needs more for the groups of four vectors.
  if (selection.target.getFloat4() && !schedule.asyncCopy &&
      schedule.registers == 64 && schedule.vectors * schedule.rows == 4 &&
      !kernel.getGroupStatistics().empty()) {
    schedule.registers = 80;
    schedule.maxBlockSize =
        std::min(schedule.maxBlockSize, RowSchedule::countThreads(80));
  }
  int64_t limit = selection.target.getSharedBytes();
  while (schedule.maxBlockSize > kWarpSize &&
         selection.getSharedBytes(schedule) > limit)
    schedule.maxBlockSize -= kWarpSize;
  if (selection.getSharedBytes(schedule) <= limit)
    selection.add(name, schedule, guard);
}

void RowSelector::addHalves(StringRef name, Schedule schedule) {
  constexpr int64_t kMostWarps = 5;
  if (quantizesRegion())
    widenRegisters(schedule);
  schedule.lanes = kWarpSize / 2;
  schedule.maxBlockSize = kMostWarps * kWarpSize;
  add(name, schedule);
}

/// Returns whether the results are single bytes, of more than a plain input.
bool RowSelector::isMostlyRead() const {
  return (rowBytes > 2 || numRounds > 1) && rowBytes <= 4 &&
         invariantBytes <= 4 &&
         llvm::all_of(
             kernel.getOperands().drop_front(kernel.getOp().getInputs().size()),
             [](const KernelOperand &output) {
               return !output.hasColumns() || output.getElementBytes() == 1;
             });
}

/// With few rows, each gets a block of its own, or if it is long several.
void RowSelector::addSpread() {
  if (!options.maySpread())
    return;
  int64_t multiprocessors = selection.target.getMultiprocessors();
  if (numSums != 0) {
    RowSchedule schedule = aligned(2);
    // A second stage asks for the first row before it waits for the invariants.
    if (numSums <= 2 && rowBytes <= 4)
      schedule.looping(2);
    schedule.directSums = Sums::areOnlyRounded(kernel);
    if (schedule.directSums)
      add("spread_direct_rows", schedule, Guard().rows(0, 2 * multiprocessors));
    schedule.directSums = false;
    return add("spread_rows", schedule,
               Guard().rows(0, kFewTeams).columns(kSegment + 1));
  }
  if (clusterSize > 1)
    add("spread_clusters",
        aligned(4).withRegisters(128, 256).inClusters(clusterSize),
        Guard().columns(2 * kTightColumns + 1).rows(0, multiprocessors / 4));
  Guard few = Guard().columns(kSegment + 1).rows(0, 2 * multiprocessors);
  int64_t registers = rowBytes + invariantBytes <= 10 ? 64 : 128;
  add("spread_rows", aligned(2).withRegisters(registers), few);
  add("spread_shifted_rows", shifted(2).withRegisters(registers), few);
}

void RowSelector::addAligned() {
  add("tiny_rows", aligned(1, 2).inWarps());
  add("narrow_rows", aligned(2).inWarps());

  // A second row shares the invariants and the barriers of the first.
  bool isOneInput = rowBytes <= kernel.getWidestPitch() && rowBytes <= 4;
  RowSchedule usual = aligned(2, isOneInput ? 2 : 1);
  if (isOneInput && rowBytes == 4)
    usual.withRegisters(80).keeping(
        kInRegisters, invariantBytes <= 4 ? kInRegisters : kReread);
  else if (isOneInput)
    usual.withRegisters(invariantBytes == 4 ? 72 : 64, 512)
        .keeping(kInRegisters, invariantBytes <= 4 ? kInRegisters : kReread);
  else if (rowBytes <= 4 && invariantBytes == 0 && numRounds == 1)
    usual.withRegisters(40, 512);
  else if (rowBytes <= 4)
    usual.withRegisters(invariantBytes <= 4   ? 64
                        : invariantBytes <= 8 ? 72
                                              : 96,
                        512);
  else
    usual.withRegisters(128, 512);
  // Beside such invariants, too few rows fit to keep the memory busy.
  if (isOneInput ? invariantBytes > rowBytes : invariantBytes != 0)
    usual.prefetching();
  if (!isOneInput && invariantBytes <= 2)
    addHalves("half_warp_rows", usual);

  // Where little is written, the loads must go on while the threads meet.
  if (isMostlyRead()) {
    add("looping_rows", aligned(2).withRegisters(64).looping(2),
        Guard().columns(4 * kSegment));
    selection.setWave(2 * kTightColumns);
  }

  // Four vectors halve the threads that meet, where a row keeps enough busy.
  bool isLight = rowBytes <= 2 && invariantBytes <= 4;
  bool isPlain = numRounds == 1 && rowBytes + invariantBytes == 4;
  // Two inputs that wait through several rounds would leave few rows in flight.
  bool isHeldLong =
      rowBytes == 4 && !isOneInput && invariantBytes == 0 && numRounds > 1;
  int64_t widest = isLight || isHeldLong ? 4 * kSegment - 1 : 0;
  if (isLight && invariantBytes == 4)
    widest = kTightColumns / 2;
  // Where two blocks still fit, two rows share what is most of a row's loads.
  if (!isOneInput && rowBytes <= 4 && invariantBytes > 8)
    add("paired_rows", aligned(2, 2).withRegisters(168).prefetching(),
        Guard().columns(0, kRoomyColumns / 2));
  add("rows", usual, Guard().columns(0, widest));
  if (isLight || isPlain)
    add("wide_rows",
        aligned(4)
            .withRegisters(64, isPlain ? 512 : 256)
            .keeping(kInRegisters, isPlain ? kInRegisters : kReread));

  addStreaming();
  // Beside two invariants or an index, 32 registers would spill.
  if (rowBytes > 2 || (invariantBytes <= 2 && kernel.getIndices().empty()))
    add("staged_rows", aligned(4)
                           .withRegisters(rowBytes <= 2 ? 32 : 64)
                           .keeping(kInShared, kReread));
  if (rowBytes <= 2)
    add("wide_staged_rows",
        aligned(8).withRegisters(64, 768).keeping(kInShared, kReread));
  if (clusterSize == 1)
    return;
  // Small blocks wait for each other least, and more of them fit at once.
  auto addClusters = [&](StringRef name, int64_t vectors, int64_t registers,
                         int64_t threads) {
    add(name, aligned(vectors)
                  .withRegisters(registers, threads)
                  .keeping(kInShared, kReread)
                  .inClusters(clusterSize));
  };
  addClusters("cluster_rows", 8, rowBytes <= 2 ? 48 : 64, 256);
  if (rowBytes <= 2 && invariantBytes == 0)
    addClusters("large_cluster_rows", 16, 80, 256);
  else
    addClusters("large_cluster_rows", 8, rowBytes <= 2 ? 48 : 64, 512);
}

/// Shifting takes so many instructions that the invariants are worth a loop.
void RowSelector::addShifted() {
  bool isLight = rowBytes + invariantBytes <= 4;
  int64_t rows = rowBytes <= 2 ? 2 : 1;
  int64_t registers = isLight ? 80 : 96;
  if (isLight)
    add("shifted_tiny_rows", shifted(2, 2).inWarps(),
        Guard().columns(0, kSegment / 2));
  add("shifted_narrow_rows",
      shifted(2, rows).inWarps().withRegisters(96).looping(2, 4 * rows));

  // Short loops let the faster multiprocessors take more of the rows.
  RowSchedule usual = shifted(2, rows)
                          .withRegisters(registers, 320)
                          .looping(2, (isLight ? 4 : 8) * rows);
  add("shifted_rows", usual);
  add("shifted_looping_rows", shifted(2, rows).withRegisters(128).looping(3));
  if (rowBytes <= 2) {
    add("shifted_wide_rows", shifted(4).withRegisters(128).looping(3));
    add("shifted_staged_rows", shifted(8).withRegisters(128).looping(2).keeping(
                                   kInRegisters, kInShared));
  }
  if (invariantBytes == 0 && rowBytes <= 2)
    add("shifted_wide_staged_rows",
        shifted(8).withRegisters(64).keeping(kInShared, kInRegisters));
  if (clusterSize > 1)
    add("shifted_cluster_rows", shifted(4)
                                    .withRegisters(isLight ? 80 : 128, 256)
                                    .keeping(kInRegisters, kInShared)
                                    .looping(2, 8)
                                    .inClusters(clusterSize));
}

/// A row that is needed for one round and then no more need not be held.
void RowSelector::addStreaming() {
  if (numRounds != 1 || kernel.writesColumns(0))
    return;
  Guard many = Guard().rows(selection.target.getMultiprocessors());
  for (RowSchedule schedule : {aligned(4), shifted(4)}) {
    schedule.withRegisters(64, 128).storage = kReread;
    add(schedule.asyncCopy ? "shifted_streaming_rows" : "streaming_rows",
        schedule, many.columns(schedule.asyncCopy ? kTightColumns : 0));
  }
}

/// The variants that leave to the options all that those can say.
void RowSelector::addAsAsked() {
  // Beyond so many vectors in flight, a thread would spill nearly all.
  constexpr int64_t kMostVectors = 32;
  bool isAlone = kernel.sumsWithinRows();
  int64_t rows = isAlone ? 1 : options.unroll.value_or(1);
  bool isShort = selection.isComputeBound();
  for (AccessKind access : {AccessKind::Aligned, AccessKind::Shifted}) {
    bool isShifted = access == AccessKind::Shifted;
    if (isShifted && (!selection.mayStage() || isShort))
      continue;
    auto take = [&](const Twine &name, int64_t vectors, bool isNarrow) {
      RowSchedule schedule(selection, access, vectors, rows);
      if (isNarrow)
        schedule.inWarps();
      if (options.blockSize)
        schedule.inBlocksOf(*options.blockSize);
      schedule.tileRows =
          isAlone ? 1 : options.tileRows.value_or(schedule.tileRows);
      if (schedule.tileRows == 0 || schedule.tileRows > rows)
        schedule.stages = 2;
      add(((isShifted ? "shifted_" : "") + name).str(), schedule);
    };
    if (!isShort && !isAlone)
      take("narrow_rows", 2, /*isNarrow=*/true);
    take("rows", 2, /*isNarrow=*/false);
    for (int64_t vectors : {4, 8})
      if (!isShort && rows * vectors * (1 + numSums) <= kMostVectors / 2)
        take("rows_x" + Twine(vectors), vectors, /*isNarrow=*/false);
  }
}

void RowSelector::addLong() {
  auto take = [&](AccessKind access) {
    RowSchedule schedule(selection, access,
                         llvm::alignTo(options.unroll.value_or(2), 2), 1);
    schedule.storage = kReread;
    if (!kernel.sumsWithinRows())
      schedule.tileRows = options.tileRows.value_or(schedule.tileRows);
    schedule.wideIndices = access == AccessKind::Strided;
    // The addresses of single elements take many registers.
    if (schedule.wideIndices)
      schedule.maxBlockSize = 256;
    std::optional<int64_t> threads = options.blockSize;
    if (!threads && takesTiles())
      threads = std::min<int64_t>(
          schedule.maxBlockSize,
          llvm::alignTo(
              llvm::divideCeilSigned(*options.tileCols,
                                     schedule.vectors * schedule.width),
              kWarpSize));
    if (threads)
      schedule.inBlocksOf(*threads);
    return schedule;
  };
  if (!selection.isComputeBound()) {
    // With a block each, so few rows would leave most of the GPU idle.
    if (clusterSize > 1 && options.maySpread() && !takesTiles() &&
        (numSums == 0 || kernel.sumsWithinRows()))
      add("long_cluster_rows",
          take(AccessKind::Aligned).inClusters(clusterSize),
          Guard().rows(0, selection.target.getMultiprocessors() / 2));
    add("long_rows", take(AccessKind::Aligned));
    if (selection.mayStage())
      add("shifted_long_rows", take(AccessKind::Shifted));
  }
  selection.add("long_rows_v1", take(AccessKind::Strided));
}

void RowSelector::run() {
  selection.wave = WaveAttr::get(selection.target.getContext(),
                                 numSums == 0 ? kTightColumns : kRoomyColumns,
                                 numSums == 0 ? kSegmentsPerTree * kSegment
                                              : 2 * kTightColumns);
  if (!takesTiles())
    selection.refuse("tile-cols",
                     "a team takes whole rows, for their statistics");
  if (kernel.sumsWithinRows())
    selection.refuse("tile-rows",
                     "a team takes one row, for the sums within it");
  else if (options.maySpread() && !options.tileRows && !takesTiles() &&
           !selection.isComputeBound())
    addNarrowSections();

  if (takesTiles())
    return addLong();
  if (options.blockSize || options.unroll || options.tileRows ||
      options.vectorBytes.value_or(kMaxVectorBytes) != kMaxVectorBytes ||
      selection.isComputeBound()) {
    addAsAsked();
  } else if (kernel.hasSections()) {
    addSections();
  } else if (numSums == 0) {
    addSpread();
    addAligned();
    addShifted();
  } else {
    addSpread();
    addAlignedWithSums();
    addShiftedWithSums();
  }
  addLong();
}

void act::selectRows(Selection &selection) { RowSelector(selection).run(); }
