//===- CutAtRows.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Cuts a formula wherever it sees its row. A statistic becomes a map that
// computes the terms and a reduction of them, and a turn becomes slices.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <limits>

using namespace mlir;
using namespace mlir::act;

namespace {
class Cutter {
public:
  Cutter(RewriterBase &rewriter, linalg::GenericOp generic)
      : rewriter(rewriter), generic(generic), loc(generic.getLoc()) {
    rewriter.setInsertionPoint(generic);
    extents = getLoopExtents(rewriter, generic);
  }

  /// Returns what takes the place of `op`.
  Value cut(Operation *op);

private:
  Value buildWidth();
  /// These return an element of a new input.
  Value reduce(Value term, function_ref<Scalar(Scalar, Scalar)> combine,
               double start);
  Value buildTurn(TurnOp op);

  RewriterBase &rewriter;
  linalg::GenericOp generic;
  Location loc;
  SmallVector<OpFoldResult> extents;
};
} // namespace

Value Cutter::buildWidth() {
  return rewriter.createOrFold<arith::IndexCastUIOp>(
      loc, rewriter.getI64Type(),
      getValueOrCreateConstantIndexOp(rewriter, loc, extents.back()));
}

Value Cutter::reduce(Value term, function_ref<Scalar(Scalar, Scalar)> combine,
                     double start) {
  AffineMap rows = getRowMap(rewriter.getContext(), extents.size());
  Value totals = buildReduction(rewriter, loc,
                                buildMapOf(rewriter, generic, term, extents),
                                rows, ArrayRef(extents).drop_back(), combine,
                                rewriter.getFloatAttr(term.getType(), start));
  return addInput(rewriter, generic, totals, rows);
}

Value Cutter::buildTurn(TurnOp op) {
  Value whole = buildMapOf(rewriter, generic, op.getOperand(), extents);
  SmallVector<OpFoldResult> half = reifySplitPartShape(rewriter, loc, whole);
  auto [first, second] = getPartRanges(rewriter, half, half, op.getLayout());
  AffineMap identity = rewriter.getMultiDimIdentityMap(extents.size());
  Value a = tensor::ExtractSliceOp::create(rewriter, loc, whole, first);
  Value b = tensor::ExtractSliceOp::create(rewriter, loc, whole, second);
  b = buildMap(rewriter, loc, b, identity, half, op.getType(),
               [](ArrayRef<Scalar> elements) { return -elements[0]; });

  Value turned = tensor::EmptyOp::create(rewriter, loc, extents, op.getType());
  turned = tensor::InsertSliceOp::create(rewriter, loc, b, turned, first);
  turned = tensor::InsertSliceOp::create(rewriter, loc, a, turned, second);
  return addInput(rewriter, generic, turned, identity);
}

Value Cutter::cut(Operation *op) {
  rewriter.setInsertionPoint(generic);
  ScalarBuilder body(op->getLoc(), OpBuilder(op),
                     ScalarBuilder::Arithmetic::Real);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](SumOp total) { return reduce(total.getOperand(), add, 0); })
      .Case([&](MeanOp average) {
        Value total = reduce(average.getOperand(), add, 0);
        Value count = rewriter.createOrFold<arith::UIToFPOp>(
            loc, average.getType(), buildWidth());
        // With a reciprocal, a constant row's mean would not be that constant.
        return divideByCount(body.wrap(total), body.wrap(count));
      })
      .Case([&](PeakOp top) {
        return reduce(
            top.getOperand(),
            [](Scalar lhs, Scalar rhs) { return max(lhs, rhs); },
            -std::numeric_limits<double>::infinity());
      })
      .Case([&](TurnOp rotation) { return buildTurn(rotation); })
      .Case([&](WidthOp) { return buildWidth(); })
      .Case([&](ColumnOp column) {
        return arith::IndexCastOp::create(
            body, column.getType(),
            linalg::IndexOp::create(body, extents.size() - 1));
      });
}

void act::cutAtRows(RewriterBase &rewriter, linalg::GenericOp generic) {
  SmallVector<Operation *> ops = llvm::filter_to_vector(
      llvm::make_pointer_range(*generic.getBody()),
      [](Operation *op) { return op->hasTrait<SeesRow>(); });
  if (ops.empty())
    return;
  OpBuilder::InsertionGuard guard(rewriter);
  Cutter cutter(rewriter, generic);
  for (Operation *op : ops)
    rewriter.replaceOp(op, cutter.cut(op));
  // The terms of the statistics are now computed elsewhere.
  (void)runRegionDCE(rewriter, generic->getRegions());
}
