//===- FuseKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The fusion pass: its steps, in order.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"
#include "Supported.h"

#include "act/Codegen/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::act {
#define GEN_PASS_DEF_FUSEKERNELSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Fusion leaves dead ops that come after their users, so one pass backwards
/// would not find them all.
static void eraseDeadOps(Block &block) {
  SetVector<Operation *> dead;
  for (Operation &op : block)
    if (isOpTriviallyDead(&op))
      dead.insert(&op);
  while (!dead.empty()) {
    Operation *op = dead.pop_back_val();
    SetVector<Operation *> producers;
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (operand.getParentBlock() == &block && operand.getDefiningOp())
          producers.insert(operand.getDefiningOp());
    });
    op->erase();
    dead.insert_range(llvm::make_filter_range(producers, isOpTriviallyDead));
  }
}

static void simplify(func::FuncOp function) {
  eraseDeadOps(function.front());
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

static LogicalResult fuse(func::FuncOp function) {
  FailureOr<SmallVector<Encoding>> encodings = SmallVector<Encoding>();
  if (function.getBody().hasOneBlock()) {
    simplify(function);
    encodings = expandEncodings(function);
  }
  if (failed(encodings) || failed(verifySupported(function)))
    return failure();
  Extents facts(function.front());
  FailureOr<Plan> plan = makePlan(function, *encodings, facts);
  if (failed(plan))
    return failure();

  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  std::optional<unsigned> level;
  for (const Group &group : groupPieces(*plan, function.getNumResults()))
    buildKernel(builder, group, *plan, facts)
        .setConcurrent(std::exchange(level, group.level) == group.level);

  for (auto [result, target] :
       llvm::zip(terminator->getOpOperands(), plan->targets)) {
    Value tensor =
        target.written ? target.written : buildEmpty(builder, target, facts);
    if (target.layout)
      tensor =
          TileScalesOp::create(builder, tensor.getLoc(), result.get().getType(),
                               tensor, *target.layout);
    result.set(isa<TensorType>(target.value.getType())
                   ? tensor
                   : tensor::ExtractOp::create(builder, tensor.getLoc(), tensor,
                                               ValueRange()));
  }
  eraseDeadOps(function.front());
  return success();
}

namespace {
struct FuseKernelsPass : act::impl::FuseKernelsPassBase<FuseKernelsPass> {
  void runOnOperation() override {
    if (!getOperation().isExternal() && failed(fuse(getOperation())))
      signalPassFailure();
  }
};
} // namespace
