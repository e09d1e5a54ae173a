//===- RowMeans.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Cuts a formula at its means. Each becomes a map that computes the terms and a
// sum of them along the rows.
//
//===----------------------------------------------------------------------===//

#include "Generics.h"
#include "Lowerings.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// The part of a block that one value needs. The order depends on that value's
/// expression alone, so that an op and its VJP get generics that CSE can merge.
struct Slice {
  explicit Slice(Block *block) : block(block) {}

  void add(Value value) {
    if (value.getParentBlock() != block)
      return;
    Operation *op = value.getDefiningOp();
    if (!op) {
      arguments.insert(cast<BlockArgument>(value));
    } else if (!ops.contains(op)) {
      for (Value operand : op->getOperands())
        add(operand);
      ops.insert(op);
    }
  }

  Block *block;
  SetVector<BlockArgument> arguments;
  SetVector<Operation *> ops;
};
} // namespace

/// Returns whether `op` is `mean(x - mean(x))` of a bf16 `x`. That is the error
/// of the inner mean, whose sum has 16 bits to spare and needs no correction.
static bool isNeedlessCorrection(MeanOp op) {
  auto difference = op.getOperand().getDefiningOp<arith::SubFOp>();
  if (!isRealArithmetic(difference))
    return false;
  auto x = difference.getLhs().getDefiningOp<arith::ExtFOp>();
  auto inner = difference.getRhs().getDefiningOp<MeanOp>();
  return x && inner && inner.getOperand() == x && x.getIn().getType().isBF16();
}

/// Returns the extent of `loop` of `generic`, from one of `inputs` if it can.
static OpFoldResult getExtent(OpBuilder &builder, linalg::GenericOp generic,
                              ValueRange inputs, ArrayRef<AffineMap> maps,
                              unsigned loop) {
  for (auto [input, map] : llvm::zip_equal(inputs, maps))
    if (auto dim = map.getResultPosition(builder.getAffineDimExpr(loop)))
      return tensor::getMixedSize(builder, generic.getLoc(), input, *dim);
  return tensor::getMixedSize(builder, generic.getLoc(),
                              generic.getOutputs().front(), loop);
}

/// Builds the sums along the rows of `term`, a value in the body of `generic`.
/// Returns them and the width.
static std::pair<Value, OpFoldResult>
buildRowSums(OpBuilder &builder, linalg::GenericOp generic, Value term) {
  Location loc = generic.getLoc();
  Slice slice(generic.getBody());
  slice.add(term);
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (BlockArgument argument : slice.arguments) {
    OpOperand *operand = generic.getMatchingOpOperand(argument);
    inputs.push_back(operand->get());
    maps.push_back(generic.getMatchingIndexingMap(operand));
  }
  SmallVector<OpFoldResult> extents;
  for (unsigned loop : llvm::seq(generic.getNumLoops()))
    extents.push_back(getExtent(builder, generic, inputs, maps, loop));

  Value terms = buildMap(builder, loc, inputs, maps, extents, term.getType(),
                         [&](ArrayRef<Scalar> elements) {
                           ScalarBuilder &body = elements.front().getBuilder();
                           IRMapping mapping;
                           for (auto [argument, element] :
                                llvm::zip(slice.arguments, elements))
                             mapping.map(Value(argument), element.getValue());
                           for (Operation *op : slice.ops)
                             body.clone(*op, mapping);
                           return body.wrap(mapping.lookupOrDefault(term));
                         });
  AffineMap rows = getRowMap(builder.getContext(), extents.size());
  OpFoldResult width = extents.pop_back_val();
  return {buildReduction(builder, loc, terms, rows, extents, operator+), width};
}

static void extractMean(RewriterBase &rewriter, linalg::GenericOp generic,
                        MeanOp op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(generic);
  auto [sums, width] = buildRowSums(rewriter, generic, op.getOperand());
  Value count = rewriter.createOrFold<arith::IndexCastUIOp>(
      loc, rewriter.getI64Type(),
      getValueOrCreateConstantIndexOp(rewriter, loc, width));
  count = rewriter.createOrFold<arith::UIToFPOp>(loc, op.getType(), count);

  // With a reciprocal, the mean of a constant row would not be that constant.
  rewriter.setInsertionPoint(op);
  ScalarBuilder body(loc, rewriter, ScalarBuilder::Arithmetic::Real);
  Scalar sum =
      body.wrap(addInput(rewriter, generic, sums,
                         getRowMap(op.getContext(), generic.getNumLoops())));
  rewriter.replaceOp(op, divideByCount(sum, body.wrap(count)).getValue());
}

void act::extractRowMeans(RewriterBase &rewriter, linalg::GenericOp generic) {
  auto getMeans = [&] {
    return llvm::to_vector(generic.getBody()->getOps<MeanOp>());
  };
  if (getMeans().empty())
    return;
  OpBuilder::InsertionGuard guard(rewriter);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, generic);
  for (MeanOp op : llvm::filter_to_vector(getMeans(), isNeedlessCorrection)) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, rewriter.getZeroAttr(op.getType()));
  }
  for (MeanOp op : getMeans())
    extractMean(rewriter, generic, op);
  // The terms of the sums are now computed elsewhere.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*generic.getBody())))
    if (isOpTriviallyDead(&op))
      rewriter.eraseOp(&op);
}
