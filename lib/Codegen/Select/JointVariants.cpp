//===- JointVariants.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants with which concurrent kernels share a launch, as the rotary
// embeddings of q and k do when they have different numbers of heads.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Outlining.h"
#include "Selection.h"

using namespace mlir;
using namespace mlir::act;

static constexpr int64_t kBlockSize = 128;

static ScheduleAttr getLastSchedule(const Selection &selection) {
  return selection.variants.back().getSchedule();
}

static bool isFinish(const Selection &selection) {
  return getLastSchedule(selection).getTeam() == TeamKind::Parts;
}

static bool mayJoin(const Selection &selection) {
  const TilingOptions &options = selection.options;
  bool isForcedAlone =
      options.schedule || (!options.variant.empty() &&
                           !StringRef(options.variant).starts_with("joint"));
  return selection.joint && options.maySpread() && !options.asksForTiles() &&
         !isForcedAlone;
}

/// Returns whether the rows of `kernel` are likely to be heads, or parts of
/// them.
static bool hasShortRows(const Kernel &kernel) {
  return kernel.isRowWise() || kernel.getNumLoops() > 2;
}

static void addJoint(MutableArrayRef<Selection> members) {
  bool hasTiny =
      llvm::any_of(members, [](Selection &each) { return each.joint->tiny; });
  bool hasHeads = llvm::any_of(
      members, [](Selection &each) { return hasShortRows(each.kernel); });
  for (Selection &member : members) {
    SmallVector<VariantAttr> own = std::exchange(member.variants, {});
    auto add = [&](StringRef name, Schedule schedule, Guard guard = {}) {
      schedule.joint = true;
      schedule.blockSize =
          schedule.team == TeamKind::Parts ? schedule.blockSize : kBlockSize;
      member.add(name, schedule, guard);
    };
    if (member.joint->aligned.team == TeamKind::Parts) {
      add("finish", member.joint->aligned);
      continue;
    }
    if (hasTiny)
      add("joint_tiny", member.joint->tiny.value_or(member.joint->aligned));
    add("joint", member.joint->aligned);
    // Alone, a long row that is not aligned has faster ways than single
    // elements.
    Guard guard;
    if (hasShortRows(member.kernel))
      guard.columns(0, kSegment);
    else if (!hasHeads)
      guard.points(member.target.getResidentThreads());
    add("joint_v1", member.joint->strided, guard);
    member.variants.append(own);
  }
}

void act::selectJoint(MutableArrayRef<Selection> selections) {
  // Room for the sizes and divisors that a kernel gets beside its views.
  constexpr int64_t kSizeBytes = 256;
  auto countBytes = [](const Selection &each) {
    return countViewBytes(each.kernel) + kSizeBytes;
  };

  while (!selections.empty()) {
    const Selection &first = selections.front();
    int64_t bytes = countBytes(first);
    size_t count = 1;
    for (; count < selections.size() && mayJoin(first); ++count) {
      const Selection &next = selections[count];
      bytes += countBytes(next);
      if (!next.kernel.getOp().getConcurrent() || !mayJoin(next) ||
          bytes > TargetAttr::kMaxParameterBytes ||
          isFinish(next) != isFinish(first) ||
          (isFinish(first) && getLastSchedule(next).getBlockSize() !=
                                  getLastSchedule(first).getBlockSize()))
        break;
    }
    first.kernel.getOp().setConcurrent(false);
    if (count > 1)
      addJoint(selections.take_front(count));
    selections = selections.drop_front(count);
  }
}
