//===- SelectTiling.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Gives each kernel its variants, and sees to it that the options are obeyed.
//
//===----------------------------------------------------------------------===//

#include "../GPU/Description.h"
#include "../GPU/Sums.h"
#include "../Kernel/Buffers.h"
#include "Selection.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

#include <deque>

namespace mlir::act {
#define GEN_PASS_DEF_SELECTTILINGPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static bool isRepeated(const Kernel &map, unsigned input) {
  return !map.getOperands()[input].usesAllLoops() &&
         !map.getOperands().back().usesNoLoop();
}

/// Makes sure that only maps read `sum`, since only they can combine its parts.
/// If anything else does, all readers get a finished copy.
static void finishForOtherReaders(KernelOp producer, Value sum) {
  // The sums that one finishing kernel has shared memory for.
  constexpr unsigned kMostSums = 24;
  // One that repeats the sum would add its parts again for each element.
  auto canCombineParts = [](OpOperand &use) {
    auto op = dyn_cast<KernelOp>(use.getOwner());
    return op && !op.isRowWise() && op.getInputs().size() <= kMostSums &&
           !op.hasReduction(ReductionScope::Output) &&
           !isRepeated(Kernel(op), use.getOperandNumber());
  };
  if (llvm::all_of(sum.getUses(), [&](OpOperand &use) {
        return !isReader(use) || canCombineParts(use);
      }))
    return;

  ImplicitLocOpBuilder builder(producer.getLoc(), producer);
  builder.setInsertionPointAfter(sum.getDefiningOp());
  Value finished = allocateLike(builder, sum, getElementTypeOrSelf(sum));
  sum.replaceUsesWithIf(finished, isReader);
  // The kernels that are concurrent with the producer stay together.
  Operation *last = producer;
  for (Operation *next = last; next; next = next->getNextNode()) {
    auto kernel = dyn_cast<KernelOp>(next);
    if (kernel && kernel != producer && !kernel.getConcurrent())
      break;
    last = kernel ? next : last;
  }
  builder.setInsertionPointAfter(last);
  buildConvertingCopy(builder, sum, finished);
}

static void selectByKind(Selection &selection, size_t numSumsRead) {
  const Kernel &kernel = selection.kernel;
  if (numSumsRead != 0) {
    selectFinish(selection, numSumsRead);
    for (const auto &[option, setting] : selection.options.list())
      selection.refuse(option, "the threads that add the parts of a sum are "
                               "fixed, since its order depends on them");
  } else if (kernel.getOp().needsWholeRows()) {
    selectRows(selection);
  } else if (kernel.isRowWise()) {
    selectGroups(selection);
  } else if (!kernel.getSums().empty() || selection.options.asksForTiles()) {
    selectTiles(selection);
  } else {
    selectMap(selection);
  }

  int64_t narrowest = kMaxVectorBytes;
  for (const KernelOperand &operand : kernel.getOperands())
    narrowest = std::min(narrowest, operand.getElementBytes());
  if (selection.options.vectorBytes.value_or(narrowest) < narrowest)
    selection.refuse("vector-bytes",
                     "an element takes " + Twine(narrowest) + " bytes");
  if (!selection.wave)
    selection.refuse("wave", "its teams do not take whole rows in turns");
  else if (selection.options.wave)
    selection.wave = selection.options.wave;
}

static void record(const Selection &selection, ArrayRef<VariantAttr> variants) {
  KernelOp op = selection.kernel.getOp();
  op.setTargetAttr(selection.target);
  op.setWaveAttr(selection.wave);
  op.setVariantsAttr(
      ArrayAttr::get(op.getContext(),
                     SmallVector<Attribute>(variants.begin(), variants.end())));
}

/// Leaves only the variant that the options name or describe, without a guard,
/// and the last one for the operands that it does not suit.
static void force(Selection &selection) {
  const TilingOptions &options = selection.options;
  SmallVector<VariantAttr> &variants = selection.variants;
  StringRef name = options.schedule ? "forced" : StringRef(options.variant);
  ScheduleAttr schedule = options.schedule;
  for (VariantAttr variant : variants)
    if (variant.getName() == name)
      schedule = variant.getSchedule();
  if (name.empty() ||
      (options.schedule && selection.refusals.count("schedule")))
    return;
  if (!schedule)
    return selection.refuse(
        "variant",
        "the variants are " +
            llvm::join(llvm::map_range(
                           variants, [](VariantAttr v) { return v.getName(); }),
                       ", "));

  MLIRContext *context = schedule.getContext();
  SmallVector<VariantAttr> forced = {
      VariantAttr::get(context, name, /*guard=*/nullptr, schedule)};
  if (forced.front() != variants.back())
    forced.push_back(variants.back());
  record(selection, forced);
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    selection.refuse("schedule",
                     StringRef(diagnostic.str()).split("': ").second);
  });
  if (succeeded(verify(selection.kernel.getOp(), /*verifyRecursively=*/false)))
    variants = forced;
}

static void explain(const Selection &selection) {
  Location loc = selection.kernel.getOp().getLoc();
  auto kind = remark::RemarkOpts::name("tiling").category(kRemarkCategory);
  for (VariantAttr variant : selection.variants)
    if (auto remark = remark::passed(loc, kind))
      remark << remark::add("variant {0}: {1}", variant.getName(),
                            describe(selection.kernel, variant.getSchedule()));
  for (const auto &[option, setting] : selection.options.list())
    if (selection.refusals.contains(option))
      remark::missed(loc, kind)
          << remark::add("option {0} does not apply to this kernel: {1}",
                         setting, selection.refusals.lookup(option));
}

namespace {
struct SelectTilingPass : act::impl::SelectTilingPassBase<SelectTilingPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    FailureOr<TilingOptions> parsed =
        TilingOptions::parse({blockSize, vectorBytes, unroll, tileRows,
                              tileCols, variant, schedule, wave, chip},
                             context);
    if (succeeded(parsed))
      options = *parsed;
    return parsed;
  }

  void runOnOperation() override;

  TilingOptions options;
};
} // namespace

void SelectTilingPass::runOnOperation() {
  llvm::StringSet<> obeyed;
  llvm::StringMap<std::pair<KernelOp, std::string>> firstRefusals;
  for (auto function : getOperation().getOps<func::FuncOp>()) {
    FailureOr<SmallVector<KernelOp>> kernels = Kernel::findAll(function);
    if (failed(kernels))
      return signalPassFailure();
    DenseSet<Value> sums;
    for (KernelOp op : *kernels)
      for (OpOperand &output : op.getOutputsMutable())
        if (op.getReduction(output) && sums.insert(output.get()).second)
          finishForOtherReaders(op, output.get());

    std::deque<Kernel> analysed;
    SmallVector<Selection, 0> selections;
    bool followsGiven = false;
    for (auto op : function.getOps<KernelOp>()) {
      if (std::exchange(followsGiven, op.getVariants().has_value()) &&
          !followsGiven)
        op.setConcurrent(false);
      if (followsGiven)
        continue;
      selectByKind(selections.emplace_back(analysed.emplace_back(op), options),
                   llvm::count_if(op.getInputs(), [&](Value input) {
                     return sums.contains(input);
                   }));
    }
    selectJoint(selections);

    for (Selection &selection : selections) {
      KernelOp op = selection.kernel.getOp();
      force(selection);
      record(selection, selection.variants);
      explain(selection);
      for (const auto &[option, setting] : options.list()) {
        if (selection.refusals.contains(option))
          firstRefusals.try_emplace(option, op, selection.refusals[option]);
        else
          obeyed.insert(option);
      }
    }
  }

  for (const auto &[option, setting] : options.list()) {
    if (obeyed.contains(option) || !firstRefusals.contains(option))
      continue;
    auto [op, reason] = firstRefusals[option];
    emitError(op.getLoc()) << "option " << setting
                           << " is impossible for every kernel; in @"
                           << op->getParentOfType<func::FuncOp>().getName()
                           << ", " << reason;
    signalPassFailure();
  }
}
