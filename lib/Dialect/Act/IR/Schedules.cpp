//===- Schedules.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which schedules there are, and which of them suit a kernel. The emitter
// builds any that passes here.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kWarpSize = TargetAttr::kWarpSize;
static constexpr int64_t kRowWidth = ScheduleAttr::kRowWidth;

namespace {
/// Remembers the first of some rules that is broken.
class Rules {
public:
  /// Where a rule `applies`, it must hold.
  void require(bool applies, bool holds, const Twine &rule) {
    if (applies && !holds && broken.empty())
      broken = rule.str();
  }
  void requireRange(StringRef name, int64_t value, int64_t least,
                    int64_t most) {
    require(true, value >= least && value <= most,
            name + " must be from " + Twine(least) + " to " + Twine(most));
  }

  std::string broken;
};
} // namespace

static bool isPowerOfTwoUpTo(int64_t number, int64_t most) {
  return number > 0 && number <= most && llvm::isPowerOf2_64(number);
}

LogicalResult ScheduleAttr::verify(
    function_ref<InFlightDiagnostic()> emitError, TeamKind team,
    AccessKind access, int64_t width, int64_t vectorBytes, int64_t vectors,
    int64_t rows, int64_t lanes, int64_t blockSize, int64_t maxBlockSize,
    int64_t clusterSize, int64_t tileRows, int64_t tileCols,
    StorageKind storage, StorageKind invariants, bool asyncCopy, int64_t stages,
    int64_t registers, bool wideIndices, int64_t lastLoop, bool, bool,
    DenseI64ArrayAttr sectionVectors, bool joint) {
  Rules rules;
  rules.requireRange("vectors", vectors, 1, 32);
  rules.requireRange("rows", rows, 1, 32);
  rules.requireRange("lanes", lanes, 0, TargetAttr::kMaxBlockSize);
  rules.requireRange("block_size", blockSize, 0, TargetAttr::kMaxBlockSize);
  rules.requireRange("max_block_size", maxBlockSize, 0,
                     TargetAttr::kMaxBlockSize);
  rules.requireRange("cluster_size", clusterSize, 1, 8);
  rules.requireRange("tile_rows", tileRows, 0, 65536);
  rules.requireRange("tile_cols", tileCols, 0, 65536);
  rules.requireRange("stages", stages, 1, 8);
  if (registers != 0)
    rules.requireRange("registers", registers, 24, 255);
  rules.require(true, isPowerOfTwoUpTo(width, 16),
                "width must be a power of two up to 16");
  rules.require(true, vectorBytes > 1 && isPowerOfTwoUpTo(vectorBytes, 16),
                "vector_bytes must be 2, 4, 8 or 16");
  if (!rules.broken.empty())
    return emitError() << rules.broken;

  int64_t threads = blockSize + maxBlockSize;
  bool isBlock = team == TeamKind::Block, isWarp = team == TeamKind::Warp;
  bool isTile = team == TeamKind::Tile, isThreads = team == TeamKind::Threads;
  bool isReread = storage == StorageKind::Reread;
  rules.require(
      true, (blockSize == 0) != (maxBlockSize == 0) && threads % kWarpSize == 0,
      "one of block_size and max_block_size must be given, as a "
      "multiple of 32");
  rules.require(true, threads * registers <= TargetAttr::kRegisters,
                "a block has at most 65536 registers");
  rules.require(!isBlock, maxBlockSize == 0 && clusterSize == 1 && !isReread,
                "max_block_size, cluster_size and storage = reread need team = "
                "block");
  rules.require(!isTile, tileCols == 0 && lastLoop == -1,
                "tile_cols and last_loop need team = tile");
  rules.require(!isTile && !isWarp && !isBlock,
                rows == 1 && tileRows == 0 && stages == 1,
                "rows, tile_rows and stages need a team that takes several "
                "rows: tile, warp or block");

  rules.require(
      team == TeamKind::Flat,
      access == AccessKind::Aligned && lanes == 0 && wideIndices,
      "team = flat needs access = aligned, wide_indices and no lanes");
  rules.require(team == TeamKind::Parts,
                access == AccessKind::Strided && width == 1 &&
                    llvm::isPowerOf2_64(threads),
                "team = parts takes single elements, in blocks of a power of "
                "two");
  rules.require(isThreads, lanes == 0 || isPowerOfTwoUpTo(lanes, kWarpSize),
                "lanes must be a power of two up to 32");
  rules.require(isTile,
                lanes != 0 && threads % lanes == 0 && tileCols != 0 &&
                    (access != AccessKind::Aligned || tileCols % width == 0),
                "team = tile needs lanes that divide the block, and tile_cols "
                "that are whole vectors");
  rules.require(isWarp || isBlock, width == kRowWidth,
                "a team that takes whole rows has width = 8");
  rules.require(isWarp,
                lanes == 0 ? vectors <= 2
                           : lanes == kWarpSize && vectors % 2 == 0,
                "team = warp takes one or two vectors, or with lanes = 32 any "
                "even number");
  rules.require(isBlock, vectors % 2 == 0,
                "team = block takes an even number of vectors");
  rules.require(isBlock && lanes != 0,
                (lanes == 8 || lanes == 16) && clusterSize == 1 && !isReread,
                "teams that share a block have 8 or 16 lanes, no cluster, and "
                "hold their rows");

  rules.require(access == AccessKind::Aligned, width > 1,
                "access = aligned needs a width above 1");
  rules.require(access == AccessKind::Shifted,
                asyncCopy && invariants != StorageKind::Reread,
                "access = shifted needs async_copy, and cannot reread "
                "invariants");
  rules.require(access == AccessKind::Transposed,
                isTile && vectors == 1 && llvm::isPowerOf2_64(lanes) &&
                    tileCols == lanes * width && tileRows == tileCols &&
                    tileRows * lanes == rows * threads,
                "access = transposed needs a square tile that its block takes "
                "at once, with one vector of a row for each thread");
  rules.require(storage == StorageKind::Shared ||
                    invariants == StorageKind::Shared || stages > 2,
                asyncCopy,
                "shared storage, and more than two stages, need async_copy");
  rules.require(
      asyncCopy,
      (access == AccessKind::Aligned || access == AccessKind::Shifted) &&
          width == kRowWidth && vectorBytes == TargetAttr::kMaxVectorBytes &&
          (isWarp || isBlock || (lanes >= width && kWarpSize % lanes == 0)),
      "async_copy needs aligned or shifted vectors of 8 elements, "
      "vector_bytes = 16, and 8, 16 or 32 lanes");
  rules.require(isReread,
                rows == 1 && stages == 1 &&
                    invariants == StorageKind::Registers,
                "storage = reread has one row and one stage, and "
                "rereads the invariants too");
  rules.require(bool(sectionVectors),
                (isWarp || isBlock) && lanes == 0 && vectors == 2 &&
                    clusterSize == 1 && !isReread && sectionVectors &&
                    llvm::all_of(sectionVectors.asArrayRef(),
                                 [](int64_t n) { return n == 1 || n == 2; }),
                "section_vectors are 1 or 2, in a warp or a single block that "
                "holds two vectors a thread");
  rules.require(joint, blockSize != 0 && clusterSize == 1,
                "a joint launch needs block_size, and no clusters");
  if (!rules.broken.empty())
    return emitError() << rules.broken;
  return success();
}

LogicalResult WaveAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t columns, int64_t longest) {
  Rules rules;
  rules.requireRange("columns", columns, 1, 1 << 20);
  rules.requireRange("longest", longest, 1, 1 << 20);
  if (!rules.broken.empty())
    return emitError() << rules.broken;
  return success();
}

/// Adds the rules for the threads that reduce groups outside of whole rows.
static void requireGroups(Rules &rules, KernelOp op, ScheduleAttr schedule) {
  for (ReduceOp reduction : op.getBody()->getOps<ReduceOp>()) {
    auto group = static_cast<int64_t>(reduction.getGroup().value_or(0));
    int64_t lanes = schedule.getLanes(), width = schedule.getWidth();
    // Which two vectors a thread has would decide the order.
    bool takesTwo = reduction.isExact() && schedule.getVectors() % 2 == 0;
    rules.require(group != 0,
                  (width == kRowWidth ||
                   (width == 2 * kRowWidth && reduction.isExact())) &&
                      isPowerOfTwoUpTo(lanes, kWarpSize) &&
                      group <= lanes * width * (takesTwo ? 2 : 1) &&
                      schedule.getTileCols() % std::max<int64_t>(group, 1) == 0,
                  "groups need width = 8, or 16 if no order can change their "
                  "result, and lanes and tiles that hold whole groups");
  }
}

/// Adds the rules for rows that have several sections or loops.
static void requireSections(Rules &rules, KernelOp op, ScheduleAttr schedule) {
  rules.require(true,
                schedule.getAccess() != AccessKind::Shifted &&
                    schedule.getTeam() != TeamKind::Tile &&
                    !schedule.getDirectSums(),
                "a kernel with sections has no tiles, shifted access or "
                "direct_sums");
  rules.require(op.getNumSections() > 1, !schedule.getAsyncCopy(),
                "async_copy is for rows of one section");
  rules.require(op.sumsWithinRows(),
                schedule.getTeam() == TeamKind::Block &&
                    schedule.getLanes() == 0 && schedule.getTileRows() == 1 &&
                    schedule.getRows() == 1,
                "sums within rows need a block team for each row");
}

/// Adds the rules that give every variant the order of sums that `last` has.
static void requireOrder(Rules &rules, ScheduleAttr schedule,
                         ScheduleAttr last) {
  constexpr int64_t kColumns = ScheduleAttr::kColumnsPerPart;
  rules.require(true,
                schedule.getTileRows() == last.getTileRows() &&
                    (schedule.getTileCols() == last.getTileCols() ||
                     (schedule.getTileCols() % kColumns == 0 &&
                      last.getTileCols() % kColumns == 0)),
                "its tiles must cut the sums where the last variant's do");
  int64_t strip =
      schedule.getLanes() * schedule.getVectors() * schedule.getWidth();
  rules.require(!schedule.takesWholeRows(),
                schedule.getTeam() == TeamKind::Tile &&
                    schedule.getRowLanes() == ScheduleAttr::kSumLanes &&
                    strip % kColumns == 0,
                "sums need team = tile, with a sixteenth of the block as "
                "lanes, which take a multiple of 32 columns");
}

static std::string findMismatch(KernelOp op, VariantAttr variant,
                                VariantAttr previous, VariantAttr last) {
  ScheduleAttr schedule = variant.getSchedule();
  TargetAttr target = op.getTargetAttr();
  bool hasSums = op.hasReduction(ReductionScope::Output);
  bool isFinish = schedule.getTeam() == TeamKind::Parts;
  bool isPlainMap = !hasSums && !op.isRowWise();
  Rules rules;
  rules.require(true, schedule.takesWholeRows() == op.needsWholeRows(),
                op.needsWholeRows()
                    ? "the kernel needs whole rows, so team = warp or block"
                    : "the kernel has no use for a team that takes whole rows");
  rules.require(schedule.getTeam() == TeamKind::Flat ||
                    schedule.getTeam() == TeamKind::Parts ||
                    schedule.getAccess() == AccessKind::Transposed,
                isPlainMap,
                "it is for kernels without reductions, groups and counts");
  rules.require(llvm::any_of(op.getOutputsMutable(),
                             [&](OpOperand &out) { return op.isPacked(out); }),
                schedule.getWidth() % kRowWidth == 0 &&
                    schedule.getTileCols() % kRowWidth == 0,
                "4-bit values need vectors and tiles of whole words");
  rules.require(schedule.getAccess() == AccessKind::Strided && !op.isRowWise(),
                schedule.getWidth() == 1, "access = strided needs width = 1");
  rules.require(true,
                schedule.getClusterSize() <= target.getClusterSize() &&
                    (!schedule.getEarlyStart() || target.getEarlyStart()),
                target.getChip() + " lacks its clusters or its early start");
  rules.require(schedule.getTileRows() == 0,
                schedule.takesWholeRows()
                    ? op.getWave().has_value()
                    : hasSums || schedule.getTeam() != TeamKind::Tile,
                "it needs tile_rows, or the kernel a wave");
  rules.require(schedule.getDirectSums(),
                hasSums && schedule.getStorage() != StorageKind::Reread,
                "direct_sums needs sums, held in registers");
  rules.require(schedule.getLastLoop() != -1,
                hasSums &&
                    (!previous || previous.getSchedule().getLastLoop() != -1) &&
                    !schedule.getDirectSums(),
                "last_loop is for the first variants of a kernel with sums");
  if (op.getSections())
    requireSections(rules, op, schedule);
  rules.require(
      bool(schedule.getSectionVectors()),
      schedule.getSectionVectors() && !op.hasReduction(ReductionScope::Group) &&
          schedule.getSectionVectors().size() == op.getNumSections(),
      "section_vectors needs an entry for each section, and no groups");
  if (!schedule.takesWholeRows())
    requireGroups(rules, op, schedule);
  if (hasSums && !op.sumsWithinRows())
    requireOrder(rules, schedule, last.getSchedule());
  rules.require(variant == last,
                !variant.getGuard() && (!schedule.getJoint() || isFinish) &&
                    schedule.getAccess() == AccessKind::Strided &&
                    schedule.getWideIndices() && !schedule.getDirectSums() &&
                    schedule.getLastLoop() == -1 &&
                    (!schedule.takesWholeRows() ||
                     schedule.getStorage() == StorageKind::Reread),
                "the last variant must take any operands: no guard, access = "
                "strided, wide_indices, and for whole rows storage = reread");
  return rules.broken;
}

LogicalResult act::detail::verifyVariants(KernelOp op) {
  ArrayAttr variants = op.getVariantsAttr();
  if (!variants)
    return success();
  if (variants.empty() || !op.getTarget())
    return op.emitOpError("needs a target, and at least one variant");
  VariantAttr previous;
  for (auto variant : variants.getAsRange<VariantAttr>()) {
    std::string mismatch = findMismatch(
        op, variant, previous, cast<VariantAttr>(variants.getValue().back()));
    if (!mismatch.empty())
      return op.emitOpError() << "cannot have the variant '"
                              << variant.getName() << "': " << mismatch;
    previous = variant;
  }
  return success();
}
