//===- Schedule.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What follows from a kernel and one of its schedules, before any size is
// known.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_SCHEDULE_H
#define ACT_LIB_CODEGEN_GPU_SCHEDULE_H

#include "../Kernel/Kernel.h"

namespace mlir::act {

inline constexpr int64_t kWarpSize = TargetAttr::kWarpSize;
inline constexpr int64_t kMaxVectorBytes = TargetAttr::kMaxVectorBytes;

/// The elements of a row that a warp reduces to one value: two vectors a lane.
inline constexpr int64_t kSegment = 2 * kWarpSize * ScheduleAttr::kRowWidth;

/// The segments that one balanced tree combines. A longer row has several such
/// trees, which are combined in order.
inline constexpr int64_t kSegmentsPerTree = 512;

/// The parameters of a `ScheduleAttr`, to be set one by one.
struct Schedule {
  TeamKind team;
  AccessKind access;
  int64_t width = 1;
  int64_t vectorBytes = kMaxVectorBytes;
  int64_t vectors = 1;
  int64_t rows = 1;
  int64_t lanes = 0;
  int64_t blockSize = 0;
  int64_t maxBlockSize = 0;
  int64_t clusterSize = 1;
  int64_t tileRows = 0;
  int64_t tileCols = 0;
  StorageKind storage = StorageKind::Registers;
  StorageKind invariants = StorageKind::Registers;
  bool asyncCopy = false;
  int64_t stages = 1;
  int64_t registers = 0;
  bool wideIndices = false;
  int64_t lastLoop = -1;
  bool directSums = false;
  bool earlyStart = false;
  SmallVector<int64_t, 0> sectionVectors = {};
  bool joint = false;

  ScheduleAttr get(MLIRContext *context) const;
};

class ScheduledKernel {
public:
  ScheduledKernel(const Kernel &kernel, ScheduleAttr schedule);

  /// Returns whether a vector is one access, and interleaved operands are one.
  bool isDense() const {
    return schedule.getAccess() != AccessKind::Strided &&
           schedule.getWidth() > 1;
  }
  bool isShifted() const { return schedule.getAccess() == AccessKind::Shifted; }
  bool rereads() const { return schedule.getStorage() == StorageKind::Reread; }

  /// A team that holds whole rows, and no later ones, may ask the L2 cache for
  /// those: for its own next rows if it loops, and otherwise, as its second
  /// stage, for those of a team that is a wave behind it.
  bool prefetchesInLoop() const {
    return schedule.takesWholeRows() && schedule.loopsOverRows() &&
           schedule.getStages() == 1 && !rereads();
  }
  bool prefetchesForSuccessor() const {
    return schedule.takesWholeRows() && !schedule.loopsOverRows() &&
           schedule.getStages() > 1 && kernel.getOp().getWave();
  }

  /// Returns whether a row may end inside a vector.
  bool hasPartialVectors() const {
    return schedule.getWidth() > 1 && (isShifted() || !isDense());
  }

  /// Returns the elements in one vector of `operand`: 1 if it is a scalar for
  /// all of the vector, and 0 if its partner's vector holds them.
  int64_t getLength(const KernelOperand &operand) const;
  int64_t getVectorBytes(const KernelOperand &operand) const {
    return getLength(operand) * operand.getElementBytes();
  }

  /// Returns whether `input` is loaded once for all of a thread's rows.
  bool isInvariant(const KernelOperand &input) const;

  /// Returns where `input` waits between its uses.
  StorageKind getStorage(const KernelOperand &input) const;

  /// Returns whether `input` arrives by asynchronous copies.
  bool isStaged(const KernelOperand &input) const;

  /// Returns whether the lanes trade the elements of `written`, to store whole
  /// aligned vectors side by side.
  bool isExchanged(const KernelOperand &written) const;

  /// Returns the fewest lanes of a warp that may share a shifted row.
  int64_t getFewestLanes() const {
    return schedule.getTeam() == TeamKind::Block
               ? schedule.getWarpLanes()
               : std::max(schedule.getLanes(), schedule.getWidth());
  }

  /// Returns the columns that the lanes of a `block` team in one warp reduce to
  /// one value.
  int64_t getSegment() const {
    return kSegment / kWarpSize * schedule.getWarpLanes();
  }

  /// Returns the most segments that a `block` team combines at once: a power of
  /// two.
  int64_t getMostSegments() const;

  const Kernel &kernel;
  ScheduleAttr schedule;
  /// The loops that make the rows of a matrix. The others before the last
  /// number independent matrices.
  SmallVector<unsigned> rowLoops;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_SCHEDULE_H
