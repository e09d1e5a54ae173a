//===- TileToCpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns each kernel into functions that run a range of its tasks on the CPU.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Buffers.h"
#include "../Kernel/KernelTable.h"
#include "../Kernel/Outlining.h"
#include "../Math/Conversions.h"
#include "Loops.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_TILETOCPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
/// A sum that is kept as several, which are added when it is read.
struct Parts {
  Value count;
  Value stride;
  Combiner combiner;
};
} // namespace

/// Maps the first part of each sum to all of them.
using PartsOfSums = DenseMap<Value, Parts>;

static Index countElements(ImplicitLocOpBuilder &builder, Value temporary) {
  Index count(builder, 1);
  for (OpFoldResult extent :
       temporary.getDefiningOp<memref::AllocOp>().getMixedSizes())
    count = count * Index(builder, getValueOrCreateConstantIndexOp(
                                       builder, builder.getLoc(), extent));
  return count;
}

/// Allocates `numParts` copies of `sum` that hold the identity. Returns the
/// first.
static Value allocateParts(ImplicitLocOpBuilder &builder, Value sum,
                           Combiner combiner, Index numParts,
                           PartsOfSums &parts) {
  // Threads must not share a cache line, nor the pair that a core fetches.
  constexpr int64_t kAlignment = 16;
  Index stride = ceilDiv(countElements(builder, sum), kAlignment) * kAlignment;
  Type type = getAccumulatorType(combiner);
  Value all = allocateTemporary(
      builder, OpFoldResult((numParts * stride).getValue()), type);
  buildConvertingCopy(builder, combiner.getIdentity(builder, type), all);
  auto metadata = memref::ExtractStridedMetadataOp::create(builder, sum);
  Value first = memref::ReinterpretCastOp::create(
      builder, all, builder.getIndexAttr(0),
      sum.getDefiningOp<memref::AllocOp>().getMixedSizes(),
      metadata.getConstifiedMixedStrides());
  parts[first] = {numParts, stride, combiner};
  return first;
}

/// Makes the sums of `kernel` accumulate in parts, so that threads can share
/// them. Until it is erased, the op then writes wider elements than it yields.
static void splitSums(const Kernel &kernel, PartsOfSums &parts) {
  if (kernel.getSums().empty())
    return;
  KernelOp op = kernel.getOp();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Index largest(builder, 0);
  for (unsigned i : kernel.getSums())
    largest = max(largest, countElements(builder, op.getOperand(i)));
  Index numParts = getNumParts(Layout(builder, kernel), largest);

  for (unsigned i : kernel.getSums()) {
    const KernelOperand &sum = kernel.getOperands()[i];
    builder.setInsertionPoint(op);
    op.setOperand(
        i, allocateParts(builder, sum.memref, sum.combiner, numParts, parts));
    builder.setInsertionPointAfter(op);
    buildConvertingCopy(builder, op.getOperand(i), sum.memref);
  }
}

/// Neither LLVM nor a math library computes in fp8 or fp4.
static void widenTinyFloats(KernelOp op) {
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::any_of(nested.getOperandTypes(), isTinyFloat))
      widenTo32Bits(&nested);
}

/// Builds a function whose last two arguments are a range of tasks, and calls
/// it on all of them.
static void callKernel(ImplicitLocOpBuilder &builder, KernelTable &kernels,
                       const Layout &layout, const Tasks &tasks,
                       std::optional<int64_t> stepWidth) {
  Type index = builder.getIndexType();
  auto function = func::FuncOp::create(
      builder.getLoc(),
      getKernelName(layout.kernel->getOp(), stepWidth ? "vector" : "strided"),
      builder.getFunctionType({index, index}, {}));
  function.setPrivate();
  Block *entry = function.addEntryBlock();

  Padding padding(&layout);
  Values operands = outline(function, &layout, [&](ArrayRef<Layout> inside) {
    Index firstTask(builder, entry->getArgument(0));
    if (!padding.isEmpty())
      buildIf(firstTask == 0, [&] {
        buildFor(firstTask, padding.getNumItems(), firstTask.constant(1),
                 [&](Index item) { padding.clear(inside, item); });
      });
    tasks.forEachStrip(firstTask, {builder, entry->getArgument(1)},
                       [&](const Strip &strip) {
                         buildLoops(inside.front(), stepWidth, strip);
                       });
    func::ReturnOp::create(builder);
  });
  operands.append({Index(builder, 0), tasks.getCount()});
  function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
  function = cast<func::FuncOp>(kernels.insert(function));
  annotate(func::CallOp::create(builder, function, operands), &layout,
           stepWidth
               ? "loop over vectors of " + std::to_string(*stepWidth) +
                     " elements"
               : "loop that gathers single elements (slower: an operand has "
                 "gaps along its rows)");
}

static void tile(const Kernel &kernel, const PartsOfSums &parts,
                 int64_t registerBytes, KernelTable &kernels) {
  ImplicitLocOpBuilder builder(kernel.getOp().getLoc(), kernel.getOp());
  Layout layout(builder, kernel);
  if (canReorderLoops(kernel))
    layout.optimize();
  // An empty row has statistics too.
  Index count =
      kernel.isRowWise() ? layout.getNumRows() : layout.getNumPoints();
  buildIf(count > 0, [&] {
    bool hasRow =
        llvm::any_of(kernel.getOperands(), [](const KernelOperand &operand) {
          return !operand.usesNoLoop();
        });
    Index isDense = Index::getBool(builder, hasRow) &
                    layout.hasDenseRows(/*asPairs=*/false);
    for (auto [operand, view] : llvm::zip(kernel.getOperands(), layout.views)) {
      auto [numParts, stride, combiner] = parts.lookup(operand.memref);
      view.numParts = {builder, numParts};
      view.partStride = {builder, stride};
      view.combiner = combiner;
    }
    Tasks tasks(layout);
    auto call = [&](std::optional<int64_t> stepWidth) {
      return [&, stepWidth] {
        callKernel(builder, kernels, layout, tasks, stepWidth);
      };
    };
    buildFirstMatch({{isDense, call(getStepWidth(kernel, registerBytes))},
                     {Index::getBool(builder, true), call(std::nullopt)}});
  });
}

static LogicalResult tile(func::FuncOp function, int64_t registerBytes,
                          KernelTable &kernels) {
  FailureOr<SmallVector<KernelOp>> given = Kernel::findAll(function);
  if (failed(given))
    return failure();
  PartsOfSums parts;
  for (KernelOp op : *given) {
    widenTinyFloats(op);
    splitSums(Kernel(op), parts);
  }
  // A kernel's combiners serve those after it too.
  SmallVector<KernelOp> all(function.getOps<KernelOp>());
  for (KernelOp op : all)
    tile(Kernel(op), parts, registerBytes, kernels);
  for (KernelOp op : all)
    op.erase();
  eraseViews(function);
  return success();
}

namespace {
struct TileToCpuPass : act::impl::TileToCpuPassBase<TileToCpuPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::is_contained<int64_t>({16, 32, 64}, registerBytes)) {
      emitError(getOperation().getLoc())
          << "register-bytes is " << registerBytes.getValue()
          << ", but must be 16, 32 or 64";
      return signalPassFailure();
    }
    KernelTable kernels(getOperation());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (failed(tile(function, registerBytes, kernels)))
        return signalPassFailure();
  }
};
} // namespace
