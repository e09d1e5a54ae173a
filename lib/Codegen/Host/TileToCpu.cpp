//===- TileToCpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns each generic into functions that run a range of its tasks on the CPU.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Buffers.h"
#include "../Kernel/KernelTable.h"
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

/// Allocates and zeroes `numParts` copies of `sum` in f64. Returns the first.
static Value allocateParts(ImplicitLocOpBuilder &builder, Value sum,
                           Index numParts, PartsOfSums &parts) {
  // Threads must not share a cache line, nor the pair that a core fetches.
  constexpr int64_t kAlignment = 16;
  Index stride = ceilDiv(countElements(builder, sum), kAlignment) * kAlignment;
  Value all =
      allocateTemporary(builder, OpFoldResult((numParts * stride).getValue()),
                        builder.getF64Type());
  buildConvertingCopy(builder, buildZero(builder, builder.getF64Type()), all);

  auto metadata = memref::ExtractStridedMetadataOp::create(builder, sum);
  Value first = memref::ReinterpretCastOp::create(
      builder, all, builder.getIndexAttr(0),
      sum.getDefiningOp<memref::AllocOp>().getMixedSizes(),
      metadata.getConstifiedMixedStrides());
  parts[first] = {numParts, stride};
  return first;
}

/// Makes the sums of `kernel` accumulate in parts, so that threads can share
/// them, and in f64, since in f32 a long sum would stop growing.
static LogicalResult splitSums(const Kernel &kernel, PartsOfSums &parts) {
  if (kernel.getSums().empty())
    return success();
  linalg::GenericOp last = kernel.getOp();
  ImplicitLocOpBuilder builder(last.getLoc(), last);
  Index largest(builder, 0);
  for (unsigned i : kernel.getSums()) {
    Value sum = kernel.getOperands()[i].memref;
    if (failed(takeZeroFill(last, sum)))
      return failure();
    largest = max(largest, countElements(builder, sum));
  }
  Index numParts = getNumParts(Layout(builder, kernel), largest);

  Type f64 = builder.getF64Type();
  for (linalg::GenericOp op : kernel.getOps()) {
    for (OpOperand &init : op.getDpsInitsMutable()) {
      OpOperand *term = getTerm(op, init);
      if (!term || op->hasAttr(kStatisticsAttrName))
        continue;
      Value sum = init.get();
      builder.setInsertionPoint(last);
      init.set(allocateParts(builder, sum, numParts, parts));
      builder.setInsertionPointAfter(last);
      buildConvertingCopy(builder, init.get(), sum);

      builder.setInsertionPoint(term->getOwner());
      if (term->get().getType() != f64)
        term->set(arith::ExtFOp::create(builder, f64, term->get()));
      op.getMatchingBlockArgument(&init).setType(f64);
      term->getOwner()->getResult(0).setType(f64);
    }
  }
  return success();
}

/// Neither LLVM nor a math library computes in fp8.
static void widenFloat8(linalg::GenericOp op) {
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::any_of(nested.getOperandTypes(), isFloat8))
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

  Values operands = layout.outline(function, [&](const Layout &inside) {
    tasks.forEachStrip(
        {builder, entry->getArgument(0)}, {builder, entry->getArgument(1)},
        [&](const Strip &strip) { buildLoops(inside, stepWidth, strip); });
    func::ReturnOp::create(builder);
  });
  operands.append({Index(builder, 0), tasks.getCount()});
  function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
  function = cast<func::FuncOp>(kernels.insert(function));
  layout.annotate(
      func::CallOp::create(builder, function, operands),
      stepWidth
          ? "loop over vectors of " + std::to_string(*stepWidth) + " elements"
          : "loop that gathers single elements (slower: an operand has "
            "gaps along its rows)");
}

static LogicalResult tile(linalg::GenericOp op, const PartsOfSums &parts,
                          int64_t registerBytes, KernelTable &kernels) {
  FailureOr<Kernel> kernel = Kernel::analyze(op);
  if (failed(kernel))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Layout layout(builder, *kernel);
  if (canReorderLoops(*kernel))
    layout.optimize();
  // An empty row has statistics too.
  Index count = getProduct(
      builder, ArrayRef(layout.extents).drop_back(kernel->isRowWise()));
  buildIf(count > 0, [&] {
    bool hasRow =
        llvm::any_of(kernel->getOperands(), [](const KernelOperand &operand) {
          return !operand.usesNoLoop();
        });
    Index isDense = Index::getBool(builder, hasRow) &
                    layout.hasDenseRows(/*asPairs=*/false);
    for (auto [operand, view] :
         llvm::zip_equal(kernel->getOperands(), layout.views)) {
      auto [numParts, stride] = parts.lookup(operand.memref);
      view.numParts = {builder, numParts};
      view.partStride = {builder, stride};
    }
    Tasks tasks(layout);
    Variant vectors{isDense, [&] {
                      callKernel(builder, kernels, layout, tasks,
                                 getStepWidth(*kernel, registerBytes));
                    }};
    buildFirstMatch(builder, vectors, [&] {
      callKernel(builder, kernels, layout, tasks, /*stepWidth=*/std::nullopt);
    });
  });
  return eraseKernel(*kernel);
}

static LogicalResult tile(func::FuncOp function, int64_t registerBytes,
                          KernelTable &kernels) {
  auto getLastMembers = [&] {
    return llvm::filter_to_vector(function.getOps<linalg::GenericOp>(),
                                  Kernel::isLastMember);
  };
  PartsOfSums parts;
  for (linalg::GenericOp op : getLastMembers()) {
    FailureOr<Kernel> kernel = Kernel::analyze(op);
    if (failed(kernel) || failed(splitSums(*kernel, parts)))
      return failure();
    llvm::for_each(kernel->getOps(), widenFloat8);
  }
  for (linalg::GenericOp op : getLastMembers())
    if (failed(tile(op, parts, registerBytes, kernels)))
      return failure();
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
