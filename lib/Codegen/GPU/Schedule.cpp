//===- Schedule.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What follows from a kernel and one of its schedules.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

ScheduleAttr Schedule::get(MLIRContext *context) const {
  return ScheduleAttr::get(
      context, team, access, width, vectorBytes, vectors, rows, lanes,
      blockSize, maxBlockSize, clusterSize, tileRows, tileCols, storage,
      invariants, asyncCopy, stages, registers, wideIndices, lastLoop,
      directSums, earlyStart,
      sectionVectors.empty() ? nullptr
                             : DenseI64ArrayAttr::get(context, sectionVectors),
      joint);
}

static SmallVector<unsigned> getRowLoops(const Kernel &kernel,
                                         ScheduleAttr schedule) {
  if (!schedule.takesWholeRows() && schedule.getTeam() != TeamKind::Tile)
    return {};
  auto loops = llvm::to_vector(llvm::seq(kernel.getNumLoops() - 1));
  // Rows that differ in one loop only are likeliest to share an input.
  if (kernel.getSums().empty() &&
      (schedule.takesWholeRows() ||
       schedule.getAccess() == AccessKind::Transposed))
    return loops.empty() ? loops : SmallVector{loops.back()};
  // A sum over any of them must be over all.
  for (unsigned sum : kernel.getSums()) {
    SmallVector<unsigned> summed =
        llvm::filter_to_vector(loops, [&](unsigned loop) {
          return !kernel.getOperands()[sum].uses(loop);
        });
    if (!summed.empty())
      loops = summed;
  }
  return loops;
}

ScheduledKernel::ScheduledKernel(const Kernel &kernel, ScheduleAttr schedule)
    : kernel(kernel), schedule(schedule),
      rowLoops(getRowLoops(kernel, schedule)) {}

int64_t ScheduledKernel::getLength(const KernelOperand &operand) const {
  // Only an aligned vector is sure to lie within one run of the last loop.
  if (operand.spansLoops() && !isDense() && operand.role != Role::Summary)
    return schedule.getWidth();
  if (!operand.hasColumns())
    return 1;
  if (isDense() && (operand.even || operand.odd))
    return operand.odd ? 2 * schedule.getWidth() : 0;
  return schedule.getWidth();
}

bool ScheduledKernel::isInvariant(const KernelOperand &input) const {
  // The loops of a transposed tile are not in the kernel's order.
  return !rowLoops.empty() && !rereads() &&
         schedule.getAccess() != AccessKind::Transposed &&
         llvm::none_of(rowLoops,
                       [&](unsigned loop) { return input.uses(loop); });
}

StorageKind ScheduledKernel::getStorage(const KernelOperand &input) const {
  if (rereads() || !input.hasColumns())
    return StorageKind::Registers;
  return isInvariant(input) ? schedule.getInvariants() : schedule.getStorage();
}

bool ScheduledKernel::isStaged(const KernelOperand &input) const {
  return schedule.getAsyncCopy() && getLength(input) > 1 &&
         (isShifted() || !isInvariant(input) ||
          getStorage(input) == StorageKind::Shared);
}

bool ScheduledKernel::isExchanged(const KernelOperand &written) const {
  if (getLength(written) <= 1 || written.role == Role::Summary ||
      kernel.hasSections())
    return false;
  // A thread that rereads keeps its sums in their part.
  if (written.role == Role::Sum &&
      (!schedule.takesWholeRows() || rereads() || schedule.getDirectSums()))
    return false;
  // A thread's own accesses to a long vector would each fill half a sector.
  return isShifted() || (isDense() && schedule.getTeam() == TeamKind::Block &&
                         schedule.getVectorBytes() == kMaxVectorBytes &&
                         getVectorBytes(written) > kMaxVectorBytes);
}

int64_t ScheduledKernel::getMostSegments() const {
  if (rereads())
    return kSegmentsPerTree;
  int64_t most = schedule.getClusterSize() * schedule.getMostThreads() /
                 kWarpSize * (schedule.getVectors() / 2);
  // Fewer than 4 would leave what follows them in memory unaligned.
  return std::clamp<int64_t>(llvm::PowerOf2Ceil(most), 4, kSegmentsPerTree);
}
