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
    for (size_t i : llvm::seq(layout.getNumOperands()))
      suits = suits & isDense(i);
    return suits;
  case AccessKind::Aligned:
    for (size_t i : llvm::seq(layout.getNumOperands()))
      suits = suits & takesVectors(i);
    if (schedule.getTeam() != TeamKind::Flat)
      for (unsigned section : llvm::seq(layout.kernel->getNumSections()))
        suits = suits & (layout.getSection(section).back() % width == 0);
    return suits;
  case AccessKind::Transposed:
    break;
  }
  Index isAnyTransposed = negate(suits);
  for (size_t i : llvm::seq(layout.getNumOperands())) {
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
  Dispatcher(ImplicitLocOpBuilder &builder, KernelOp op, Sums &sums)
      : builder(builder), kernel(op), op(op), sums(sums),
        given(builder, kernel) {
    given.mergeSections();
  }

  /// Works out what each variant needs, and what it would launch.
  LogicalResult prepare();
  /// Settles where the sums go, once the conditions are final.
  LogicalResult attachSums();

  /// Returns the number of first variants that are joint.
  size_t countJoint() const;
  Index &getCondition(size_t variant) {
    return isFinish ? finishCondition : candidates[variant].condition;
  }
  /// Returns whether it overwrites an input of `other` in place.
  Index overwrites(const Dispatcher &other) const;

  /// Has no blocks if there is nothing to do.
  LaunchPart getPart(size_t variant) const;
  /// Launches the first variant that fits, other than the joint ones.
  void launchAlone(Launcher &launcher) const;

private:
  InFlightDiagnostic refuse(VariantAttr variant) {
    return op.emitOpError()
           << "cannot have the variant '" << variant.getName() << "': ";
  }
  /// Returns the loops in the order that `variant` walks them.
  FailureOr<Layout> arrange(VariantAttr variant);
  LogicalResult addCandidate(VariantAttr variant);
  LaunchPart plan(size_t variant) const;

  ImplicitLocOpBuilder &builder;
  Kernel kernel;
  mutable KernelOp op;
  Sums &sums;
  Layout given;
  std::optional<Layout> optimized;
  std::list<Kernel> turnedKernels;
  SmallVector<Candidate, 0> candidates;
  Index isNeeded;
  /// Such a kernel has one variant, and no candidates.
  bool isFinish = false;
  Index finishCondition;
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
    sums.allocateParts(kernel, kernel.getOperands()[sum], count, capacity);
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

LogicalResult Dispatcher::prepare() {
  auto variants = op.getVariantsAttr().getAsRange<VariantAttr>();
  if (std::optional<Index> hasParts = sums.attachInputParts(given)) {
    VariantAttr variant = *variants.begin();
    if (variant.getSchedule().getTeam() != TeamKind::Parts)
      return refuse(variant) << "an input is a sum in parts, so team = parts";
    isFinish = true;
    isNeeded = *hasParts;
    finishCondition = Index::getBool(builder, true);
    return success();
  }
  // An empty row has statistics too.
  isNeeded =
      (op.needsWholeRows() ? given.getNumRows() : given.getNumPoints()) > 0;
  return success(llvm::all_of(
      variants, [&](VariantAttr v) { return succeeded(addCandidate(v)); }));
}

size_t Dispatcher::countJoint() const {
  auto variants = op.getVariantsAttr().getAsRange<VariantAttr>();
  return std::distance(variants.begin(),
                       llvm::find_if(variants, [](VariantAttr variant) {
                         return !variant.getSchedule().getJoint();
                       }));
}

Index Dispatcher::overwrites(const Dispatcher &other) const {
  auto isCallers = [](const KernelOperand &operand) {
    Value memref = operand.memref;
    while (auto view = memref.getDefiningOp<ExtractViewOp>())
      memref = view.getSource();
    return isa<BlockArgument>(memref);
  };
  // An output in place starts where its argument does, or where a view of it.
  Index doesAny = Index::getBool(builder, false);
  for (size_t output :
       llvm::seq<size_t>(kernel.getNumInputs(), given.getNumOperands())) {
    for (size_t input : llvm::seq(other.kernel.getNumInputs())) {
      if (!isCallers(given.getOperand(output)) ||
          !isCallers(other.given.getOperand(input)))
        continue;
      const View &read = other.given.views[input];
      for (const View &start : {read, View{read.base, doesAny.constant(0), {}}})
        doesAny =
            doesAny | (given.views[output].getAddress() == start.getAddress());
    }
  }
  return doesAny;
}

LaunchPart Dispatcher::plan(size_t variant) const {
  if (isFinish)
    return planFinish(given, cast<VariantAttr>(op.getVariantsAttr()[0]));
  const Candidate &candidate = candidates[variant];
  const Teams &teams = candidate.teams;
  return {&candidate.layout,
          candidate.variant,
          {teams.gridSize, teams.blockSize, teams.clusterSize,
           candidate.sharedBytes},
          [&](const Layout &inside, Index block, Index thread) {
            emitKernel(inside, teams, block, thread);
          }};
}

LaunchPart Dispatcher::getPart(size_t variant) const {
  LaunchPart part = plan(variant);
  part.size.grid = select(isNeeded, part.size.grid, isNeeded.constant(0));
  return part;
}

void Dispatcher::launchAlone(Launcher &launcher) const {
  SmallVector<Branch> branches;
  if (isFinish)
    branches.push_back(
        {Index::getBool(builder, true), [&] { launcher.launch(plan(0)); }});
  for (size_t i = countJoint(); i < candidates.size(); ++i)
    branches.push_back(
        {candidates[i].condition, [&, i] { launcher.launch(plan(i)); }});
  builder.setLoc(op.getLoc());
  buildIf(isNeeded, [&] { buildFirstMatch(branches); });
}

/// Checks that the joint variants of `op` can share launches with `first`'s.
static LogicalResult verifyJoint(KernelOp op, KernelOp first, size_t count,
                                 size_t wanted) {
  auto describe = [](KernelOp kernel, size_t i) {
    ScheduleAttr schedule =
        cast<VariantAttr>(kernel.getVariantsAttr()[i]).getSchedule();
    return std::pair(schedule.getBlockSize(), schedule.getEarlyStart());
  };
  if (count == wanted && llvm::all_of(llvm::seq(count), [&](size_t i) {
        return describe(op, i) == describe(first, i);
      }))
    return success();
  return op.emitOpError(
      "must have as many joint variants as the kernel before it, "
      "with the same block_size and early_start");
}

LogicalResult act::dispatch(ImplicitLocOpBuilder &builder,
                            ArrayRef<KernelOp> kernels, Launcher &launcher,
                            Sums &sums) {
  std::list<Dispatcher> members;
  for (KernelOp op : kernels) {
    Dispatcher &member = members.emplace_back(builder, op, sums);
    if (failed(member.prepare()) ||
        failed(verifyJoint(op, kernels.front(), member.countJoint(),
                           members.front().countJoint())))
      return failure();
  }

  Index areApart = Index::getBool(builder, true);
  for (const Dispatcher &writer : members)
    for (const Dispatcher &reader : members)
      if (&writer != &reader)
        areApart = areApart & negate(writer.overwrites(reader));
  SmallVector<Branch> branches;
  for (size_t variant : llvm::seq(members.front().countJoint())) {
    Index suitsAll = areApart;
    for (Dispatcher &member : members)
      suitsAll = suitsAll & member.getCondition(variant);
    for (Dispatcher &member : members)
      member.getCondition(variant) = suitsAll;
    branches.push_back(
        {suitsAll, [&, variant] {
           SmallVector<LaunchPart, 2> parts;
           Index numBlocks(builder, 0);
           for (const Dispatcher &member : members)
             numBlocks = numBlocks +
                         parts.emplace_back(member.getPart(variant)).size.grid;
           buildIf(numBlocks > 0, [&] { launcher.launch(parts); });
         }});
  }
  for (Dispatcher &member : members)
    if (failed(member.attachSums()))
      return failure();

  branches.push_back({Index::getBool(builder, true), [&] {
                        for (const Dispatcher &member : members)
                          member.launchAlone(launcher);
                      }});
  buildFirstMatch(branches);
  return success();
}
