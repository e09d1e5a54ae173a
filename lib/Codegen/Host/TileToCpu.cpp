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
#include "../Kernel/Layout.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_TILETOCPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// One AVX-512 register of f32. LLVM splits it for narrower machines.
static constexpr int64_t kVectorWidth = 16;

/// Makes the sums of `op` accumulate in f64. One thread adds all of the terms
/// in turn, and in f32 a long sum would stop growing.
static LogicalResult widenSums(linalg::GenericOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type f64 = builder.getF64Type();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    OpOperand *term = getSumTerm(op, init);
    if (!term)
      continue;
    Value sum = init.get();
    if (failed(takeZeroFill(op, sum)))
      return failure();
    builder.setInsertionPoint(op);
    init.set(allocateLike(builder, sum, f64));
    buildConvertingCopy(
        builder, arith::ConstantOp::create(builder, builder.getZeroAttr(f64)),
        init.get());
    builder.setInsertionPointAfter(op);
    buildConvertingCopy(builder, init.get(), sum);

    builder.setInsertionPoint(term->getOwner());
    if (term->get().getType() != f64)
      term->set(arith::ExtFOp::create(builder, f64, term->get()));
    op.getMatchingBlockArgument(&init).setType(f64);
    term->getOwner()->getResult(0).setType(f64);
  }
  return success();
}

/// Processes `width` elements from `column` on, in the row at `row`.
static void buildStep(const Layout &layout, ArrayRef<Index> row, Index column,
                      int64_t width) {
  ImplicitLocOpBuilder &builder = column.getBuilder();
  const Kernel &kernel = *layout.kernel;
  auto getWidth = [&](size_t i) {
    return kernel.getOperands()[i].uses(layout.extents.size() - 1) ? width : 1;
  };
  auto locate = [&](size_t i) {
    return row[i] + column * layout.views[i].strides.back();
  };

  Values inputs =
      llvm::map_to_vector(llvm::seq(kernel.getNumInputs()), [&](unsigned i) {
        return layout.views[i].load(locate(i), getWidth(i));
      });
  size_t i = inputs.size();
  for (Value result : kernel.evaluate(builder, inputs, width)) {
    if (kernel.getOperands()[i].role == KernelOperand::Role::Sum) {
      Value total = layout.views[i].load(locate(i), getWidth(i));
      // The reduction is in order, so it adds as the scalar variant does.
      result = getWidth(i) == width
                   ? Value(arith::AddFOp::create(builder, total, result))
                   : vector::ReductionOp::create(
                         builder, vector::CombiningKind::ADD, result, total);
    }
    layout.views[i].store(result, locate(i));
    ++i;
  }
}

static void buildLoops(const Layout &layout, int64_t width, ArrayRef<Index> row,
                       unsigned loop) {
  Index extent = layout.extents[loop];
  Index begin = extent.constant(0);
  if (loop + 1 < layout.extents.size())
    return buildFor(begin, extent, extent.constant(1), [&](Index index) {
      SmallVector<Index> inner;
      for (auto [position, view] : llvm::zip_equal(row, layout.views))
        inner.push_back(position + index * view.strides[loop]);
      buildLoops(layout, width, inner, loop + 1);
    });

  if (width > 1) {
    Index end = extent / width * width;
    buildFor(begin, end, extent.constant(width),
             [&](Index column) { buildStep(layout, row, column, width); });
    begin = end;
  }
  buildFor(begin, extent, extent.constant(1),
           [&](Index column) { buildStep(layout, row, column, 1); });
}

static void callKernel(ImplicitLocOpBuilder &builder, SymbolTable &symbols,
                       const Layout &layout, int64_t width) {
  auto function = func::FuncOp::create(
      builder.getLoc(),
      getKernelName(layout.kernel->getOp(), width == 1 ? "scalar" : "vector"),
      builder.getFunctionType({}, {}));
  function.setPrivate();
  function.addEntryBlock();
  symbols.insert(function);
  Values operands = layout.outline(function, [&](const Layout &inside) {
    buildLoops(inside, width,
               SmallVector<Index>(inside.views.size(), Index(builder, 0)), 0);
    func::ReturnOp::create(builder);
  });
  layout.annotate(
      func::CallOp::create(builder, function, operands),
      width == 1
          ? "loop over single elements (slower: an operand has gaps "
            "along its rows)"
          : "loop over vectors of " + std::to_string(width) + " elements");
}

static LogicalResult tile(linalg::GenericOp op, SymbolTable &symbols) {
  FailureOr<Kernel> kernel = Kernel::analyze(op);
  if (failed(kernel))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Layout layout(builder, *kernel);
  // The order of a sum must not depend on the strides.
  if (kernel->getSums().empty())
    layout.optimize();
  buildIf(layout.getNumPoints() > 0, [&] {
    bool hasRow =
        llvm::any_of(kernel->getOperands(), [](const KernelOperand &operand) {
          return !operand.usesNoLoop();
        });
    Variant vectors{
        Index::getBool(builder, hasRow) &
            layout.hasDenseRows(/*asPairs=*/false),
        [&] { callKernel(builder, symbols, layout, kVectorWidth); }};
    buildFirstMatch(builder, vectors,
                    [&] { callKernel(builder, symbols, layout, 1); });
  });
  op.erase();
  return success();
}

namespace {
struct TileToCpuPass : act::impl::TileToCpuPassBase<TileToCpuPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      for (auto op : llvm::to_vector(function.getOps<linalg::GenericOp>()))
        if (failed(Kernel::analyze(op)) || failed(widenSums(op)))
          return signalPassFailure();
      for (auto op : llvm::to_vector(function.getOps<linalg::GenericOp>()))
        if (failed(tile(op, symbols)))
          return signalPassFailure();
    }
  }
};
} // namespace
