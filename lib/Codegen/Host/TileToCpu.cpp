//===- TileToCpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns each generic into functions that loop over it on one CPU thread.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Buffers.h"
#include "../Kernel/KernelTable.h"
#include "../Math/Conversions.h"
#include "Loops.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_TILETOCPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Makes the sums of `op` accumulate in f64. One thread adds all of the terms
/// in turn, and in f32 a long sum would stop growing.
static LogicalResult widenSums(linalg::GenericOp op) {
  if (op->hasAttr(kStatisticsAttrName))
    return success();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type f64 = builder.getF64Type();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    OpOperand *term = getTerm(op, init);
    if (!term)
      continue;
    Value sum = init.get();
    if (failed(takeZeroFill(op, sum)))
      return failure();
    builder.setInsertionPoint(op);
    init.set(allocateLike(builder, sum, f64));
    buildConvertingCopy(builder, buildZero(builder, f64), init.get());
    builder.setInsertionPointAfter(Kernel::getMembers(op).back());
    buildConvertingCopy(builder, init.get(), sum);

    builder.setInsertionPoint(term->getOwner());
    if (term->get().getType() != f64)
      term->set(arith::ExtFOp::create(builder, f64, term->get()));
    op.getMatchingBlockArgument(&init).setType(f64);
    term->getOwner()->getResult(0).setType(f64);
  }
  return success();
}

/// Neither LLVM nor a math library computes in fp8.
static void widenFloat8(linalg::GenericOp op) {
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::any_of(nested.getOperandTypes(), isFloat8))
      widenTo32Bits(&nested);
}

static void callKernel(ImplicitLocOpBuilder &builder, KernelTable &kernels,
                       const Layout &layout, bool isDense) {
  auto function = func::FuncOp::create(
      builder.getLoc(),
      getKernelName(layout.kernel->getOp(), isDense ? "vector" : "scalar"),
      builder.getFunctionType({}, {}));
  function.setPrivate();
  function.addEntryBlock();

  Values operands = layout.outline(function, [&](const Layout &inside) {
    buildLoops(inside, isDense);
    func::ReturnOp::create(builder);
  });
  function = cast<func::FuncOp>(kernels.insert(function));
  layout.annotate(
      func::CallOp::create(builder, function, operands),
      !isDense ? "loop over single elements (slower: an operand has gaps "
                 "along its rows)"
               : "loop over vectors of " + std::to_string(kVectorWidth) +
                     " elements");
}

static LogicalResult tile(linalg::GenericOp op, KernelTable &kernels) {
  FailureOr<Kernel> kernel = Kernel::analyze(op);
  if (failed(kernel))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Layout layout(builder, *kernel);
  // The order of a sum must not depend on the strides.
  if (kernel->getSums().empty() && !kernel->isRowWise())
    layout.optimize();
  // An empty row has statistics too.
  Index count = getProduct(
      builder, ArrayRef(layout.extents).drop_back(kernel->isRowWise()));
  buildIf(count > 0, [&] {
    bool hasRow =
        llvm::any_of(kernel->getOperands(), [](const KernelOperand &operand) {
          return !operand.usesNoLoop();
        });
    Variant vectors{
        Index::getBool(builder, hasRow) &
            layout.hasDenseRows(/*asPairs=*/false),
        [&] { callKernel(builder, kernels, layout, /*isDense=*/true); }};
    buildFirstMatch(builder, vectors, [&] {
      callKernel(builder, kernels, layout, /*isDense=*/false);
    });
  });
  return eraseKernel(*kernel);
}

namespace {
struct TileToCpuPass : act::impl::TileToCpuPassBase<TileToCpuPass> {
  void runOnOperation() override {
    KernelTable kernels(getOperation());
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      for (auto op : llvm::to_vector(function.getOps<linalg::GenericOp>())) {
        if (failed(Kernel::analyze(op)) || failed(widenSums(op)))
          return signalPassFailure();
        widenFloat8(op);
      }
      auto lasts = llvm::filter_to_vector(function.getOps<linalg::GenericOp>(),
                                          Kernel::isLastMember);
      for (linalg::GenericOp op : lasts)
        if (failed(tile(op, kernels)))
          return signalPassFailure();
    }
  }
};
} // namespace
