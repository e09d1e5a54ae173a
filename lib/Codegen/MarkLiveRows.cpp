//===- MarkLiveRows.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Records on a function's results which of their rows are live.
//
//===----------------------------------------------------------------------===//

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::act {
#define GEN_PASS_DEF_MARKLIVEROWSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static LogicalResult mark(LiveRowsOp op, func::FuncOp function) {
  Value counts = op.getCounts();
  while (auto cast = counts.getDefiningOp<tensor::CastOp>())
    counts = cast.getSource();
  auto argument = dyn_cast<BlockArgument>(counts);
  if (!argument || argument.getOwner() != &function.front())
    return op.emitOpError(
        "cannot be compiled: its counts must be an argument of the function");
  if (op.getType().getRank() < 3)
    return op.emitOpError("cannot be compiled: it has rank ")
           << op.getType().getRank()
           << ", but needs a dimension for the rows' elements; add one of "
              "extent 1";
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : op->getUses()) {
    if (isa<TileScalesOp>(use.getOwner()))
      llvm::append_range(uses,
                         llvm::make_pointer_range(use.getOwner()->getUses()));
    else
      uses.push_back(&use);
  }
  for (OpOperand *use : uses) {
    if (isa<tensor::DimOp>(use->getOwner()))
      continue;
    if (!isa<func::ReturnOp>(use->getOwner()))
      return op.emitOpError("cannot be compiled: its result may only be "
                            "returned; apply it to the function's results");
    function.setResultAttr(
        use->getOperandNumber(), ActDialect::LiveRowsAttrHelper::getNameStr(),
        Builder(op).getI64IntegerAttr(argument.getArgNumber()));
  }
  return success();
}

namespace {
struct MarkLiveRowsPass : act::impl::MarkLiveRowsPassBase<MarkLiveRowsPass> {
  void runOnOperation() override {
    getOperation().walk([&](LiveRowsOp op) {
      if (failed(mark(op, getOperation())))
        signalPassFailure();
    });
  }
};
} // namespace
