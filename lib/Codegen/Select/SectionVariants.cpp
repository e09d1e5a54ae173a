//===- SectionVariants.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of kernels whose rows have several sections or loops, and of
// narrow rows that share a launch.
//
//===----------------------------------------------------------------------===//

#include "RowSelector.h"

using namespace mlir;
using namespace mlir::act;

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

/// Returns the vectors of each section that keep all threads equally busy, or
/// nothing if the sections must have the same.
static SmallVector<int64_t, 0> balanceSections(const Kernel &kernel) {
  if (kernel.getNumSections() == 1 || !kernel.getGroupStatistics().empty())
    return {};
  return llvm::map_to_vector<0>(llvm::seq(kernel.getNumSections()),
                                [&](unsigned section) -> int64_t {
                                  return isDoubled(kernel, section) ? 1 : 2;
                                });
}

/// Beside more than so many held registers, a thread of 168 would spill.
static constexpr int64_t kMostHeld = 96;
/// The same beside the next row.
static constexpr int64_t kMostHeldInStages = 80;

/// Returns the registers that a row's inputs and the sums take.
static int64_t countHeldRegisters(const Kernel &kernel, ScheduleAttr schedule) {
  ScheduledKernel scheduled(kernel, schedule);
  int64_t bytes = 0;
  for (const KernelOperand &operand : kernel.getOperands())
    if (operand.role == KernelOperand::Role::Input ||
        operand.role == KernelOperand::Role::Sum)
      bytes += schedule.getVectors(operand.section.value_or(0)) *
               scheduled.getVectorBytes(operand);
  return bytes / 4;
}

/// The variants for rows that a part of a warp holds, which can share a launch.
void RowSelector::addNarrowSections() {
  MLIRContext *context = selection.target.getContext();
  RowSchedule narrow = aligned(2).inWarps();
  bool hasGroups = !kernel.getGroupStatistics().empty();
  narrow.sectionVectors = balanceSections(kernel);
  RowSchedule strided = narrow;
  strided.access = AccessKind::Strided;
  // Two heads share tables that are several times their size.
  if (numSums == 0 && !narrow.sectionVectors.empty() &&
      invariantBytes > 2 * rowBytes)
    narrow.rows = narrow.tileRows = 2;

  // The wave is what a multiprocessor holds at once.
  if (numSums != 0 && !narrow.sectionVectors.empty()) {
    bool isHeavy = countHeldRegisters(kernel, narrow.get(context)) > kMostHeld;
    narrow.withRegisters(isHeavy ? 255 : 168);
    selection.setWave(isHeavy ? kTightColumns / 2 : kRoomyColumns);
  }
  selection.joint = {narrow, strided};
  // With section_vectors, a team shrinks with its row as it is.
  if (!hasGroups && narrow.sectionVectors.empty())
    selection.joint->tiny = aligned(1).inWarps();
  if (!kernel.hasSections())
    return;
  if (selection.joint->tiny)
    add("tiny_rows", *selection.joint->tiny);
  add("narrow_rows", narrow);
  add("narrow_rows_v1", strided);
}

/// For rows of several sections or loops.
void RowSelector::addSections() {
  bool keepsSums = numSums != 0 && !kernel.sumsWithinRows();
  bool isWhole = kernel.getNumSections() == 1 && !keepsSums;
  RowSchedule usual = aligned(2);
  int64_t registers = isWhole ? 128 : 255;
  if (SmallVector<int64_t, 0> balanced = balanceSections(kernel);
      llvm::is_contained(balanced, 1) && !kernel.sumsWithinRows()) {
    usual.sectionVectors = balanced;
    int64_t held =
        countHeldRegisters(kernel, usual.get(selection.target.getContext()));
    if (held <= kMostHeld)
      registers = keepsSums ? 168 : held <= kMostHeld / 2 ? 64 : 128;
    // So few teams fit that their loads must go on while they compute.
    if (held <= kMostHeldInStages)
      usual.stages = 2;
  }
  add("rows", usual.withRegisters(registers));
  if (!isWhole) {
    // The operands of several sections would spill from a larger block.
    RowSchedule reread = aligned(2).withRegisters(255);
    reread.storage = kReread;
    return add("reread_rows", reread);
  }
  RowSchedule staged =
      aligned(8).withRegisters(128).keeping(kInShared, kReread);
  add("staged_rows", staged,
      Guard().rows(clusterSize > 1 ? selection.target.getMultiprocessors()
                                   : 0));
  if (clusterSize == 1)
    return;
  add("cluster_rows", aligned(4)
                          .withRegisters(rowBytes <= 4 ? 64 : 128, 256)
                          .keeping(kInShared, kReread)
                          .inClusters(clusterSize));
  add("large_cluster_rows", staged.inClusters(clusterSize));
}
