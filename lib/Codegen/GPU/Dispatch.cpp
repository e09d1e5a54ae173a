//===- Dispatch.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host code that launches the first of a kernel's variants that fits.
//
//===----------------------------------------------------------------------===//

#include "Dispatch.h"

#include "Emitter.h"
#include "Finish.h"
#include "SharedMemory.h"
#include "Transposition.h"

#include <list>

using namespace mlir;
using namespace mlir::act;

static Index holds(GuardAttr guard, const Layout &layout) {
  Index columns = layout.extents.back();
  Index holds = Index::getBool(columns.getBuilder(), true);
  auto bound = [&](Index size, int64_t least, int64_t most) {
    if (least != 0)
      holds = holds & negate(size < least);
    if (most != 0)
      holds = holds & negate(size > most);
  };
  if (guard) {
    bound(columns, guard.getMinColumns(), guard.getMaxColumns());
    bound(layout.getNumRows(), guard.getMinRows(), guard.getMaxRows());
    bound(layout.getNumPoints(), 0, guard.getMaxPoints());
  }
  return holds;
}

/// Returns whether the operands lie as the accesses of `schedule` need.
static Index suitsAccess(const Layout &layout, ScheduleAttr schedule) {
  Index columns = layout.extents.back();
  Index suits = Index::getBool(columns.getBuilder(), true);
  int64_t width = schedule.getWidth();
  size_t last = layout.extents.size() - 1;
  // The parts of a sum are laid out by the kernel itself.
  auto isDense = [&](size_t i) {
    return layout.kernel->getOperands()[i].role == KernelOperand::Role::Sum
               ? Index::getBool(columns.getBuilder(), true)
               : layout.hasDenseRows(i, /*asPairs=*/true);
  };
  auto startsAligned = [&](size_t i, size_t loop) {
    return layout.startsAligned(i, loop, width, schedule.getVectorBytes());
  };
  auto takesVectors = [&](size_t i) {
    return isDense(i) & startsAligned(i, last);
  };
  switch (schedule.getAccess()) {
  case AccessKind::Strided:
    return suits;
  case AccessKind::Shifted:
    for (size_t i : llvm::seq(layout.views.size()))
      suits = suits & isDense(i);
    return suits;
  case AccessKind::Aligned:
    for (size_t i : llvm::seq(layout.views.size()))
      suits = suits & takesVectors(i);
    return schedule.getTeam() == TeamKind::Flat
               ? suits
               : suits & (columns % width == 0);
  case AccessKind::Transposed:
    break;
  }
  Index isAnyTransposed = negate(suits);
  for (size_t i : llvm::seq(layout.views.size())) {
    isAnyTransposed = isAnyTransposed | isTransposed(layout, i);
    if (width > 1)
      suits = suits & select(isTransposed(layout, i),
                             startsAligned(i, last - 1), takesVectors(i));
  }
  return suits & isAnyTransposed &
         ((columns | layout.extents[last - 1]) % width == 0);
}

namespace {
/// A variant, and the launch as it would make it.
struct Candidate {
  VariantAttr variant;
  Layout layout;
  Teams teams;
  Index sharedBytes;
  Index condition;
};

class Dispatcher {
public:
  Dispatcher(ImplicitLocOpBuilder &builder, const Kernel &kernel,
             Launcher &launcher, Sums &sums)
      : builder(builder), kernel(kernel), op(kernel.getOp()),
        launcher(launcher), sums(sums), given(builder, kernel) {}

  LogicalResult run();

private:
  InFlightDiagnostic refuse(VariantAttr variant) {
    return op.emitOpError()
           << "cannot have the variant '" << variant.getName() << "': ";
  }
  /// Returns the loops in the order that `variant` walks them.
  FailureOr<Layout> arrange(VariantAttr variant);
  LogicalResult addCandidate(VariantAttr variant);
  LogicalResult attachSums();

  ImplicitLocOpBuilder &builder;
  const Kernel &kernel;
  KernelOp op;
  Launcher &launcher;
  Sums &sums;
  Layout given;
  std::optional<Layout> optimized;
  std::list<Kernel> turnedKernels;
  SmallVector<Candidate, 0> candidates;
};
} // namespace

FailureOr<Layout> Dispatcher::arrange(VariantAttr variant) {
  ScheduleAttr schedule = variant.getSchedule();
  if (schedule.getLastLoop() != -1) {
    std::optional<unsigned> loop = kernel.findLoop(schedule.getLastLoop());
    if (!loop)
      return refuse(variant) << "its last_loop is no loop with several steps";
    Layout turned = given;
    turned.kernel = &turnedKernels.emplace_back(kernel.withLastLoop(*loop));
    turned.exchangeLoops(*loop, kernel.getNumLoops() - 1,
                         Index::getBool(builder, true));
    return turned;
  }

  bool transposes = schedule.getAccess() == AccessKind::Transposed;
  if (transposes && (kernel.getNumLoops() < 2 || kernel.hasPairs()))
    return refuse(variant) << "it needs two loops, and no interleaved operands";
  if (kernel.isRowWise() ||
      (schedule.getTeam() == TeamKind::Tile && !transposes))
    return given;
  if (!optimized)
    optimized.emplace(given).optimize();
  Layout layout = *optimized;
  if (transposes)
    bringRowsNextToColumns(layout);
  return layout;
}

LogicalResult Dispatcher::addCandidate(VariantAttr variant) {
  ScheduleAttr schedule = variant.getSchedule();
  if (schedule.getTeam() == TeamKind::Parts)
    return refuse(variant) << "no input is a sum in parts";
  FailureOr<Layout> layout = arrange(variant);
  if (failed(layout))
    return failure();
  ScheduledKernel scheduled(*layout->kernel, schedule);
  Teams teams(*layout, scheduled);
  SharedLayout shared(scheduled);
  Index sharedBytes = shared.getBytes(teams.blockSize);
  Index condition = holds(variant.getGuard(), *layout) & teams.fit() &
                    suitsAccess(*layout, schedule);

  int64_t limit = op.getTargetAttr().getSharedBytes();
  if (int64_t most = shared.getBytes(schedule.getMostThreads()); most > limit) {
    if (variant == op.getVariantsAttr().getValue().back())
      return refuse(variant)
             << "it needs " << most
             << " bytes of shared memory, but a block has " << limit;
    condition = condition & negate(sharedBytes > limit);
  }
  candidates.push_back({variant, *layout, teams, sharedBytes, condition});
  return success();
}

LogicalResult Dispatcher::attachSums() {
  for (unsigned sum : kernel.getSums()) {
    auto countParts = [&](const Candidate &candidate) {
      return candidate.teams.geometry.getNumParts(
          candidate.layout.kernel->getOperands()[sum]);
    };
    // Only another last loop changes the parts.
    Index count = countParts(candidates.back());
    Index capacity = count;
    for (const Candidate &candidate : llvm::reverse(candidates)) {
      if (candidate.layout.kernel == &kernel)
        continue;
      count = select(candidate.condition, countParts(candidate), count);
      capacity = max(capacity, countParts(candidate));
    }
    sums.allocateParts(kernel.getOperands()[sum], count, capacity);
  }

  Index isTaken = Index::getBool(builder, false);
  for (Candidate &candidate : candidates) {
    sums.attachOwnParts(candidate.layout);
    if (candidate.variant.getSchedule().getDirectSums()) {
      std::optional<Sums::Direct> direct = sums.findDirectWay(candidate.layout);
      if (!direct)
        return refuse(candidate.variant)
               << "the kernels after it do more than round its sums";
      candidate.layout = direct->layout;
      candidate.condition = candidate.condition & direct->condition;
      sums.noteDirectStore(kernel, candidate.condition & negate(isTaken));
    }
    isTaken = isTaken | candidate.condition;
  }
  return success();
}

LogicalResult Dispatcher::run() {
  auto variants = op.getVariantsAttr().getAsRange<VariantAttr>();
  if (std::optional<Index> isNeeded = sums.attachInputParts(given)) {
    VariantAttr variant = *variants.begin();
    if (variant.getSchedule().getTeam() != TeamKind::Parts)
      return refuse(variant) << "an input is a sum in parts, so team = parts";
    buildIf(*isNeeded, [&] { launchFinish(launcher, given, variant); });
    return success();
  }

  for (VariantAttr variant : variants)
    if (failed(addCandidate(variant)))
      return failure();
  if (failed(attachSums()))
    return failure();

  SmallVector<Branch> branches;
  for (const Candidate &candidate : candidates) {
    const Teams &teams = candidate.teams;
    auto launch = [&] {
      launcher.launch(candidate.layout, candidate.variant,
                      {teams.gridSize, teams.blockSize, teams.clusterSize,
                       candidate.sharedBytes},
                      [&](const Layout &inside, Index block, Index thread) {
                        emitKernel(inside, teams, block, thread);
                      });
    };
    branches.push_back({candidate.condition, launch});
  }
  // An empty row has statistics too.
  Index count = op.needsWholeRows() ? given.getNumRows() : given.getNumPoints();
  buildIf(count > 0, [&] { buildFirstMatch(branches); });
  return success();
}

LogicalResult act::dispatch(ImplicitLocOpBuilder &builder, const Kernel &kernel,
                            Launcher &launcher, Sums &sums) {
  return Dispatcher(builder, kernel, launcher, sums).run();
}
