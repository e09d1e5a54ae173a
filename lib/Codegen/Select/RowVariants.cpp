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
#include "Selection.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// A schedule of whole rows, to be changed step by step.
struct RowSchedule : Schedule {
  RowSchedule(const Selection &selection, AccessKind access, int64_t numVectors,
              int64_t numRows)
      : Schedule(
            selection.start(TeamKind::Block, access, ScheduleAttr::kRowWidth)) {
    vectors = numVectors;
    rows = numRows;
    tileRows =
        selection.kernel.getSums().empty() || selection.kernel.sumsWithinRows()
            ? rows
            : 0;
    maxBlockSize = 512;
  }

  RowSchedule &inWarps() {
    // A GPU starts blocks too slowly for each to take one narrow row.
    team = TeamKind::Warp;
    blockSize = 128;
    maxBlockSize = 0;
    return *this;
  }
  /// Limits a thread's registers, and with them the size of a block.
  RowSchedule &withRegisters(int64_t count,
                             int64_t mostThreads = TargetAttr::kMaxBlockSize) {
    // Each quarter of a multiprocessor holds whole warps.
    constexpr int64_t kGranule = 4 * kWarpSize;
    registers = count;
    if (team == TeamKind::Block)
      maxBlockSize = std::min(mostThreads, TargetAttr::kRegisters / count /
                                               kGranule * kGranule);
    return *this;
  }
  /// Loops over `count` rows, or with 0 over a team's share of all.
  RowSchedule &looping(int64_t numStages, int64_t count = 0) {
    stages = numStages;
    tileRows = count;
    return *this;
  }
  RowSchedule &keeping(StorageKind rowsIn, StorageKind invariantsIn) {
    storage = rowsIn;
    invariants = invariantsIn;
    asyncCopy |=
        rowsIn == StorageKind::Shared || invariantsIn == StorageKind::Shared;
    return *this;
  }
  RowSchedule &staged() {
    asyncCopy = true;
    return *this;
  }
  RowSchedule &inClusters(int64_t size) {
    clusterSize = size;
    return *this;
  }
};

class RowSelector {
public:
  explicit RowSelector(Selection &selection);

  void run();

private:
  RowSchedule aligned(int64_t vectors, int64_t rows = 1) const {
    return {selection, AccessKind::Aligned, vectors, rows};
  }
  RowSchedule shifted(int64_t vectors, int64_t rows = 1) const {
    return {selection, AccessKind::Shifted, vectors, rows};
  }
  /// Adds a variant, with no more threads than there is shared memory for.
  void add(StringRef name, Schedule schedule, Guard guard = {});
  /// Adds one for the widths at which whole warps would have many idle lanes.
  void addHalves(StringRef name, Schedule schedule);

  bool isMostlyRead() const;
  /// Returns whether `tile-cols` sets the columns that a team takes at a time.
  bool takesTiles() const {
    return options.tileCols && kernel.onlyStoresStatistics();
  }

  void addSpread();
  void addAligned();
  void addShifted();
  void addAlignedWithSums();
  void addShiftedWithSums();
  void addStreaming();
  void addNarrowSections();
  void addSections();
  void addAsAsked();
  void addLong();

  Selection &selection;
  const Kernel &kernel;
  const TilingOptions &options;
  int64_t numSums;
  int64_t numRounds;
  /// Of one column, in the inputs that vary with the row and in the others.
  int64_t rowBytes;
  int64_t invariantBytes;
  int64_t clusterSize;
};
} // namespace

static constexpr StorageKind kInRegisters = StorageKind::Registers;
static constexpr StorageKind kInShared = StorageKind::Shared;
static constexpr StorageKind kReread = StorageKind::Reread;

/// The columns that a multiprocessor holds with 168 registers a thread, and
/// with 128, at two vectors a thread.
static constexpr int64_t kRoomyColumns = 6144;
static constexpr int64_t kTightColumns = 8192;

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

void RowSelector::add(StringRef name, Schedule schedule, Guard guard) {
  int64_t limit = selection.target.getSharedBytes();
  while (schedule.maxBlockSize > kWarpSize &&
         selection.getSharedBytes(schedule) > limit)
    schedule.maxBlockSize -= kWarpSize;
  if (selection.getSharedBytes(schedule) <= limit)
    selection.add(name, schedule, guard);
}

void RowSelector::addHalves(StringRef name, Schedule schedule) {
  constexpr int64_t kMostWarps = 5;
  schedule.lanes = kWarpSize / 2;
  schedule.maxBlockSize = kMostWarps * kWarpSize;
  add(name, schedule);
}

/// Returns whether the results are single bytes, of more than a plain input.
bool RowSelector::isMostlyRead() const {
  return (rowBytes > 2 || numRounds > 1) && rowBytes <= 4 &&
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
    usual.withRegisters(80);
  else if (isOneInput)
    usual.withRegisters(invariantBytes == 4 ? 72 : 64, 512)
        .keeping(kInRegisters, invariantBytes <= 4 ? kInRegisters : kReread);
  else if (rowBytes <= 4 && invariantBytes == 0 && numRounds == 1)
    usual.withRegisters(40, 512);
  else if (rowBytes <= 4)
    usual.withRegisters(invariantBytes <= 8 ? 64 : 96, 512);
  else
    usual.withRegisters(128, 512);
  if (!isOneInput && invariantBytes <= 2)
    addHalves("half_warp_rows", usual);

  // Where little is written, the loads must go on while the threads meet.
  if (isMostlyRead()) {
    add("looping_rows", aligned(2).withRegisters(64).looping(2),
        Guard().columns(4 * kSegment));
    selection.wave =
        WaveAttr::get(selection.target.getContext(), 2 * kTightColumns,
                      selection.wave.getLongest());
  }

  // Four vectors halve the threads that meet, where a row keeps enough busy.
  bool isLight = rowBytes <= 2 && invariantBytes <= 4;
  bool isPlain = numRounds == 1 && rowBytes + invariantBytes == 4;
  // Two inputs that wait through several rounds would leave few rows in flight.
  bool isHeldLong =
      rowBytes == 4 && !isOneInput && invariantBytes == 0 && numRounds > 1;
  add("rows", usual,
      Guard().columns(0, isLight || isHeldLong ? 4 * kSegment - 1 : 0));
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
  // Small blocks wait for each other least.
  for (int64_t threads : {256, 512})
    add(threads == 256 ? "cluster_rows" : "large_cluster_rows",
        aligned(8)
            .withRegisters(rowBytes <= 2 ? 48 : 64, threads)
            .keeping(kInShared, kReread)
            .inClusters(clusterSize));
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

/// The teams run for the whole launch, and each holds its columns of the sums.
void RowSelector::addAlignedWithSums() {
  bool isHeavy = rowBytes > 4 || numSums > 2;
  StorageKind invariants = numSums > 2 ? kInShared : kInRegisters;
  int64_t rows = isHeavy ? 1 : 2;
  add("tiny_rows", aligned(1, rows).inWarps().looping(2));
  RowSchedule narrow = aligned(2, rows).inWarps().withRegisters(168).looping(2);
  if (numSums > 1)
    narrow.staged().keeping(kInRegisters, invariants);
  add("narrow_rows", narrow);

  // With one sum there are registers for the next rows too.
  RowSchedule roomy = aligned(2, rows).withRegisters(168).looping(2);
  if (numSums > 1 || isHeavy)
    roomy.staged().keeping(kInRegisters, invariants);
  else
    addHalves("half_warp_rows", roomy);
  RowSchedule tight =
      isHeavy
          ? aligned(4).withRegisters(255).keeping(kInShared, kInShared)
          : aligned(2, 2).withRegisters(128).keeping(kInRegisters, kInShared);
  tight.looping(2);
  add("rows", roomy, Guard().columns(0, kRoomyColumns / 2));
  add("staged_rows",
      roomy.asyncCopy ? tight : aligned(2).withRegisters(128).looping(2),
      Guard().columns(0, kTightColumns / 2));
  // A team that is alone on its multiprocessor needs a second row.
  add("lone_rows", numSums > 2
                       ? aligned(2, 2).withRegisters(168).looping(2).keeping(
                             kInShared, kInShared)
                       : roomy);
  add("wide_staged_rows", tight);

  RowSchedule wide = aligned(4).looping(2).keeping(kInShared, kInShared);
  // Each barrier of a cluster waits for the stores before it.
  if (!isHeavy && (numRounds > 1 || clusterSize == 1)) {
    add("wide_rows",
        RowSchedule(wide).withRegisters(168).keeping(kInRegisters, kInShared));
    add("widest_rows", RowSchedule(wide).withRegisters(128));
  }
  if (clusterSize > 1)
    add("cluster_rows",
        wide.withRegisters(isHeavy ? 255 : 128, 256).inClusters(clusterSize));
}

void RowSelector::addShiftedWithSums() {
  bool isHeavy = rowBytes > 4 || numSums > 2;
  StorageKind storage = isHeavy ? kInShared : kInRegisters;
  auto take = [&](int64_t rows, int64_t registers) {
    return shifted(2, isHeavy ? 1 : rows)
        .withRegisters(registers)
        .looping(2)
        .keeping(storage, storage);
  };
  add("shifted_narrow_rows", take(2, 168).inWarps());
  add("shifted_rows", take(2, 168),
      Guard().columns(0, kRoomyColumns / (numSums == 1 ? 3 : 2)));
  add("shifted_wide_rows",
      numSums == 1 ? take(2, 128).keeping(kInShared, storage) : take(1, 128));

  RowSchedule wide = shifted(4).looping(2).keeping(
      numSums == 1 ? storage : kInShared, kInShared);
  if (!isHeavy)
    add("shifted_widest_rows", RowSchedule(wide).withRegisters(128));
  if (clusterSize > 1)
    add("shifted_cluster_rows",
        wide.withRegisters(isHeavy ? 255 : 128, 256).inClusters(clusterSize));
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

/// Returns whether `section` holds two parts of each row side by side, as a
/// rotary embedding's does. It is then half as long, and has twice the
/// operands.
static bool isDoubled(const Kernel &kernel, unsigned section) {
  DenseSet<Value> sources;
  return llvm::any_of(kernel.getOperands(), [&](const KernelOperand &operand) {
    auto view = operand.memref.getDefiningOp<ExtractViewOp>();
    return view && operand.section == section && operand.usesAllLoops() &&
           !sources.insert(view.getSource()).second;
  });
}

/// The variants for rows that a part of a warp holds, which can share a launch.
void RowSelector::addNarrowSections() {
  RowSchedule tiny = aligned(1).inWarps(), narrow = aligned(2).inWarps();
  if (kernel.getNumSections() > 1 && kernel.getGroupStatistics().empty())
    for (unsigned section : llvm::seq(kernel.getNumSections()))
      narrow.sectionVectors.push_back(isDoubled(kernel, section) ? 1 : 2);
  RowSchedule strided = narrow;
  strided.access = AccessKind::Strided;
  selection.joint = {narrow, strided};
  if (kernel.getGroupStatistics().empty())
    selection.joint->tiny = tiny;
  if (!kernel.hasSections())
    return;
  if (selection.joint->tiny)
    add("tiny_rows", tiny);
  add("narrow_rows", narrow);
  add("narrow_rows_v1", strided);
}

/// For rows of several sections or loops.
void RowSelector::addSections() {
  bool keepsSums = numSums != 0 && !kernel.sumsWithinRows();
  bool isWhole = kernel.getNumSections() == 1 && !keepsSums;
  add("rows", aligned(2).withRegisters(isWhole ? 128 : 255));
  if (!isWhole)
    return;
  RowSchedule staged =
      aligned(8).withRegisters(128).keeping(kInShared, kReread);
  add("staged_rows", staged,
      Guard().rows(clusterSize > 1 ? selection.target.getMultiprocessors()
                                   : 0));
  if (clusterSize > 1)
    add("cluster_rows",
        RowSchedule(staged).withRegisters(128, 256).inClusters(clusterSize));
  if (clusterSize > 1)
    add("large_cluster_rows", staged.inClusters(clusterSize));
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
      if (options.blockSize) {
        schedule.blockSize = *options.blockSize;
        schedule.maxBlockSize = 0;
      }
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
    if (threads) {
      schedule.blockSize = *threads;
      schedule.maxBlockSize = 0;
    }
    return schedule;
  };
  if (!selection.isComputeBound()) {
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
