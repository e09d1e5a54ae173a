//===- Selection.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the rules for all kinds of kernel share.
//
//===----------------------------------------------------------------------===//

#include "Selection.h"

#include "../GPU/SharedMemory.h"

using namespace mlir;
using namespace mlir::act;

void Selection::add(const Twine &name, Schedule schedule, Guard guard) {
  // A small kernel gains nothing on the GPU, but the driver launches it faster.
  schedule.earlyStart = target.getEarlyStart();
  MLIRContext *context = target.getContext();
  auto bounds = GuardAttr::get(context, guard.minColumns, guard.maxColumns,
                               guard.minRows, guard.maxRows, guard.maxPoints);
  variants.push_back(VariantAttr::get(
      context, name.str(),
      bounds == GuardAttr::get(context, 0, 0, 0, 0, 0) ? nullptr : bounds,
      schedule.get(context)));
}

Schedule Selection::start(TeamKind team, AccessKind access,
                          int64_t width) const {
  Schedule schedule = {team, access, width};
  schedule.vectorBytes = options.vectorBytes.value_or(kMaxVectorBytes);
  schedule.asyncCopy = access == AccessKind::Shifted;
  return schedule;
}

SmallVector<int64_t> Selection::getWidths() const {
  SmallVector<int64_t> widths;
  for (int64_t width = options.vectorBytes.value_or(kMaxVectorBytes) /
                       kernel.getWidestPitch();
       width > 1; width /= 2)
    widths.push_back(width);
  widths.push_back(1);
  return widths;
}

int64_t Selection::getSharedBytes(const Schedule &schedule) const {
  ScheduleAttr attr = schedule.get(target.getContext());
  return SharedLayout(ScheduledKernel(kernel, attr))
      .getBytes(attr.getMostThreads());
}

static size_t countOps(const Kernel &kernel) {
  return llvm::count_if(*kernel.getOp().getBody(), [](Operation &op) {
    return !op.hasTrait<OpTrait::ConstantLike>();
  });
}

double Selection::getOpsPerByte() const {
  int64_t bytes = 0;
  for (const KernelOperand &operand : kernel.getOperands())
    bytes += operand.usesAllLoops() ? operand.getElementBytes() : 0;
  return static_cast<double>(kernel.getOp().getBody()->getOperations().size()) /
         static_cast<double>(std::max<int64_t>(bytes, 1));
}

bool Selection::isComputeBound() const {
  // Beside so many, a thread's work on its own indices counts for little.
  constexpr size_t kManyOps = 400;
  return countOps(kernel) > kManyOps && getOpsPerByte() > 4 * kHeavyOpsPerByte;
}
