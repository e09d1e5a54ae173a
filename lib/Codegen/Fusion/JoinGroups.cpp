//===- JoinGroups.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Takes the reshapes off a computation on groups, so that it has the iteration
// space of its neighbours. Other compilers want the reshapes, since they cannot
// tile an output whose index is a quotient.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the op that defines `tensor` by cutting only the rows of another
/// into groups, or null.
static tensor::ExpandShapeOp getCut(Value tensor) {
  auto op = tensor.getDefiningOp<tensor::ExpandShapeOp>();
  if (!op || op.getType().getRank() != op.getSrcType().getRank() + 1 ||
      op.getSrcType().getRank() == 0 ||
      op.getReassociationIndices().back().size() != 2)
    return nullptr;
  int64_t size = op.getType().getShape().back();
  return size >= KernelOp::kLeastGroup && llvm::isPowerOf2_64(size) ? op
                                                                    : nullptr;
}

/// The cut of a constant folds away. If the result of `op` is reshaped back,
/// this builds the cut again.
static void restoreCuts(RewriterBase &rewriter, linalg::GenericOp op) {
  auto back = op->hasOneUse()
                  ? dyn_cast<tensor::CollapseShapeOp>(*op->user_begin())
                  : nullptr;
  if (!back || !back.getType().hasStaticShape())
    return;
  for (OpOperand *input : op.getDpsInputOperands()) {
    DenseElementsAttr groups;
    if (!matchPattern(input->get(), m_Constant(&groups)) ||
        groups.getType().getShape() != back.getSrcType().getShape())
      continue;
    Value rows = arith::ConstantOp::create(
        rewriter, op.getLoc(),
        groups.reshape(back.getType().clone(groups.getElementType())));
    Value cut =
        tensor::ExpandShapeOp::create(rewriter, op.getLoc(), groups.getType(),
                                      rows, back.getReassociationIndices());
    if (getCut(cut))
      input->set(cut);
  }
}

void act::joinGroups(RewriterBase &rewriter, linalg::GenericOp op) {
  restoreCuts(rewriter, op);
  auto first = llvm::find_if(op.getInputs(), getCut);
  if (first == op.getInputs().end() || op.getNumResults() != 1 ||
      !(getDefiningMap(op.getResult(0)) || op.getNumReductionLoops() == 1))
    return;
  tensor::ExpandShapeOp cut = getCut(*first);
  unsigned last = cut.getSrcType().getRank() - 1;
  int64_t size = cut.getType().getShape().back();
  AffineMap elements = rewriter.getMultiDimIdentityMap(last + 1);
  AffineExpr column = rewriter.getAffineDimExpr(last);
  AffineMap groups =
      elements.replace(column, column.floorDiv(size), last + 1, 0);

  // Each operand must have an element for each element, or for each group.
  SmallVector<Value> operands = op->getOperands();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap oldElements = rewriter.getMultiDimIdentityMap(last + 2);
  bool isMap = op.isAllParallelLoops();
  for (auto [i, operand, map] : llvm::enumerate(operands, maps)) {
    tensor::ExpandShapeOp own = getCut(operand);
    if (map == oldElements.dropResult(last + 1)) {
      map = groups;
    } else if (map == oldElements && own &&
               own.getType().getShape().back() == size) {
      map = elements;
      operand = own.getSrc();
    } else if (isMap && i + 1 == maps.size()) {
      map = elements;
    } else {
      return;
    }
  }

  Location loc = op.getLoc();
  if (isMap)
    operands.back() = tensor::EmptyOp::create(
        rewriter, loc, resolveExtents(rewriter, cut.getSrc()),
        getElementTypeOrSelf(operands.back()));
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  iterators.erase(iterators.begin() + last);
  auto joined = linalg::GenericOp::create(
      rewriter, loc, operands.back().getType(), ArrayRef(operands).drop_back(),
      operands.back(), maps, iterators);
  rewriter.inlineRegionBefore(op.getRegion(), joined.getRegion(),
                              joined.getRegion().end());
  Value result = joined.getResult(0);
  // The next generic, or the reshape back, takes this off again.
  if (isMap)
    result = tensor::ExpandShapeOp::create(
        rewriter, loc, op.getType(0), result, cut.getReassociationIndices(),
        resolveExtents(rewriter, op.getResult(0)));
  rewriter.replaceOp(op, result);
}
