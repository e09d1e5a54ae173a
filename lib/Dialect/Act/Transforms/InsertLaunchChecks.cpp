//===- InsertLaunchChecks.cpp ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the requirements that ops have of dynamic extents and of scalars into
// assertions.
//
//===----------------------------------------------------------------------===//

#include "LaunchChecker.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_INSERTLAUNCHCHECKSPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
/// Checks the ops whose operands must fit one another.
class Checker : public LaunchChecker {
public:
  using LaunchChecker::LaunchChecker;

  /// `result`, unless it is null, has the shape that the operands broadcast to.
  void checkBroadcast(Value result);
  void checkScalars(FormulaOpInterface formula);
  void checkPairs();
  void checkSplit(OpOperand &packed, ArrayRef<Value> parts);
  void checkQuantize(QuantizeOp quantize);
  void checkTiles(TileScalesOp tiles);
  void checkExperts(LiveRowsOp live);
  void checkLoops(linalg::LinalgOp linalgOp);
  void checkSameShape();
};
} // namespace

void Checker::checkBroadcast(Value result) {
  size_t rank = getBroadcastShape(op->getOperandTypes()).size();
  for (unsigned dim : llvm::seq(rank)) {
    SmallVector<Extent> extents;
    for (OpOperand &operand : op->getOpOperands()) {
      Type type = operand.get().getType();
      if (getAlignedShape(type, rank)[dim] != 1)
        extents.push_back(
            getExtent(operand, dim + getShape(type).size() - rank));
    }
    if (result && !(op->hasTrait<OnePerRow>() && dim + 1 == rank))
      addDeclared(extents, result, dim);
    requireEqual(extents);
  }
}

void Checker::checkScalars(FormulaOpInterface formula) {
  for (auto [name, value] : formula.getNonNegativeOperands()) {
    // Neither conversion can make a valid scalar invalid.
    while (isa_and_present<arith::ExtFOp, arith::TruncFOp, tensor::SplatOp>(
        value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument || !isa<FloatType>(value.getType()))
      continue;
    Value zero = arith::ConstantOp::create(
        builder, builder.getZeroAttr(value.getType()));
    require(
        arith::CmpFOp::create(builder, arith::CmpFPredicate::OGE, value, zero),
        "a " + name + " that is neither negative nor NaN in argument " +
            Twine(argument.getArgNumber()));
  }
}

void Checker::checkPairs() {
  // An operand that is broadcast along the rows does not give their width.
  OpOperand *widest = nullptr;
  for (OpOperand &operand : op->getOpOperands())
    if (ArrayRef<int64_t> shape = getShape(operand.get().getType());
        !shape.empty() &&
        (!widest || getShape(widest->get().getType()).back() == 1))
      widest = &operand;
  Extent width =
      getExtent(*widest, getShape(widest->get().getType()).size() - 1);
  Value half = builder.createOrFold<arith::DivUIOp>(
      materialize(width.value), arith::ConstantIndexOp::create(builder, 2));
  require(width.value, arith::CmpIPredicate::eq,
          getAsOpFoldResult(builder.createOrFold<arith::AddIOp>(half, half)),
          "an even width, but " + width.name + " is odd");
}

void Checker::checkSplit(OpOperand &packed, ArrayRef<Value> parts) {
  SmallVector<OpFoldResult> expected =
      reifySplitPartShape(builder, op->getLoc(), packed.get());
  unsigned last = expected.size() - 1;
  Extent width = getExtent(packed, last);
  if (auto half = dyn_cast<Value>(expected.back()))
    require(width.value, arith::CmpIPredicate::eq,
            arith::AddIOp::create(builder, half, half).getResult(),
            "an even width, but " + width.name + " is odd");

  for (unsigned dim : llvm::seq(expected.size())) {
    SmallVector<Extent> extents = {
        dim == last ? Extent{expected.back(), "half of " + width.name}
                    : getExtent(packed, dim)};
    for (auto [index, part] : llvm::enumerate(parts)) {
      if (part.getDefiningOp() == op)
        addDeclared(extents, part, dim);
      else
        extents.push_back(getExtent(op->getOpOperand(index), dim));
    }
    requireEqual(extents);
  }
}

void Checker::checkQuantize(QuantizeOp quantize) {
  if (quantize.getGivenScale())
    checkBroadcast(nullptr);
  if (!quantize.getScales())
    return;
  SmallVector<OpFoldResult> expected = quantize.reifyScalesShape(builder);
  OpOperand &x = quantize.getInputMutable();
  unsigned last = expected.size() - 1;
  Extent width = getExtent(x, last);
  if (auto numGroups = dyn_cast<Value>(expected.back())) {
    int64_t group = *quantize.getGroup();
    Value grouped = arith::MulIOp::create(
        builder, numGroups, arith::ConstantIndexOp::create(builder, group));
    require(width.value, arith::CmpIPredicate::eq, grouped,
            "a width that groups of " + Twine(group) + " divide, but " +
                width.name + " differs from what whole groups cover");
  }

  for (unsigned dim : llvm::seq(expected.size())) {
    SmallVector<Extent> extents = {
        dim == last ? Extent{expected.back(), "the groups of " + width.name}
                    : getExtent(x, dim)};
    addDeclared(extents, quantize.getScales(), dim);
    requireEqual(extents);
  }
}

void Checker::checkTiles(TileScalesOp tiles) {
  if (tiles.getLayout() != ScaleLayout::Swizzled)
    return;
  OpOperand &scales = tiles.getScalesMutable();
  unsigned rank = tiles.getScales().getType().getRank();
  OpFoldResult length =
      getTiledExtents(builder, op->getLoc(), tiles.getLayout(),
                      {getExtent(scales, rank - 2).value,
                       getExtent(scales, rank - 1).value})
          .back();
  require(length, arith::CmpIPredicate::slt,
          builder.getIndexAttr(int64_t{1} << 31),
          "fewer than 2^31 swizzled scales in a matrix");
}

void Checker::checkExperts(LiveRowsOp live) {
  requireEqual({getExtent(live.getInputMutable(), 0),
                getExtent(live.getCountsMutable(), 0)});
}

void Checker::checkLoops(linalg::LinalgOp linalgOp) {
  if (!linalgOp.hasPureTensorSemantics())
    return;
  SmallVector<SmallVector<Extent>> loops(linalgOp.getNumLoops());
  for (OpOperand *operand : linalgOp.getOpOperandsMatchingBBargs())
    for (auto [dim, expr] :
         llvm::enumerate(linalgOp.getMatchingIndexingMap(operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        loops[loop.getPosition()].push_back(getExtent(*operand, dim));
  for (ArrayRef<Extent> extents : loops)
    requireEqual(extents);
}

void Checker::checkSameShape() {
  if (op->getNumResults() == 0)
    return;
  Value result = op->getResult(0);
  for (unsigned dim : llvm::seq(getShape(result.getType()).size())) {
    SmallVector<Extent> extents;
    for (OpOperand &operand : op->getOpOperands())
      if (isa<RankedTensorType>(operand.get().getType()))
        extents.push_back(getExtent(operand, dim));
    if (Value source = extents.empty() ? getRankedSource(result) : Value())
      extents.push_back(
          {tracer.trace(builder, source, dim),
           "dimension " + std::to_string(dim) + " of its source"});
    addDeclared(extents, result, dim);
    requireEqual(extents);
  }
}

static LogicalResult insertChecks(Operation *op, ExtentTracer &tracer) {
  Checker checker(op, tracer);
  TypeSwitch<Operation *>(op)
      .Case([&](FormulaOpInterface formula) {
        checker.checkBroadcast(formula.getShapeSource(0) ? Value()
                                                         : op->getResult(0));
        checker.checkScalars(formula);
        if (needsPairs(formula))
          checker.checkPairs();
      })
      .Case([&](SplitOp split) {
        checker.checkSplit(split.getPackedMutable(),
                           {split.getFirst(), split.getSecond()});
      })
      .Case([&](SplitVjpOp pack) {
        checker.checkSplit(pack.getPackedMutable(),
                           {pack.getFirst(), pack.getSecond()});
      })
      .Case([&](QuantizeOp quantize) { checker.checkQuantize(quantize); })
      .Case([&](TileScalesOp tiles) { checker.checkTiles(tiles); })
      .Case([&](LiveRowsOp live) { checker.checkExperts(live); })
      .Case([&](linalg::LinalgOp linalgOp) { checker.checkLoops(linalgOp); })
      .Default([&](Operation *) {
        if (isa<tensor::CastOp, linalg::SoftmaxOp>(op) ||
            op->hasTrait<OpTrait::Elementwise>())
          checker.checkSameShape();
      });
  return success(succeeded(checker.getStatus()) &&
                 succeeded(insertIndexChecks(op, tracer)));
}

/// The sizes that a function computes go into checks too.
static void traceDim(tensor::DimOp dim, ExtentTracer &tracer) {
  if (!dim.getSource().getType().hasRank() || !dim.getSource().getDefiningOp())
    return;
  ImplicitLocOpBuilder builder(dim.getLoc(), dim);
  IRRewriter(dim).replaceOp(dim, getValueOrCreateConstantIndexOp(
                                     builder, dim.getLoc(),
                                     tracer.trace(builder, dim.getSource(),
                                                  *dim.getConstantIndex())));
}

/// The verifier lets any index pass, and the canonicalizer crashes on a bad
/// one.
static LogicalResult verifyDimIndex(Operation *op) {
  auto dim = dyn_cast<tensor::DimOp>(op);
  if (!dim || !dim.getSource().getType().hasRank())
    return success();
  int64_t rank = dim.getSource().getType().getRank();
  std::optional<int64_t> index = dim.getConstantIndex();
  if (index && *index >= 0 && *index < rank)
    return success();
  return dim.emitOpError("cannot be compiled: its index must be a constant "
                         "from 0 to below the rank, ")
         << rank;
}

static LogicalResult refuseScaling(Operation *op) {
  if (!isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return success();
  return op->emitOpError("cannot be compiled; use act.quantize, or convert and "
                         "scale in separate ops");
}

namespace {
struct InsertLaunchChecksPass
    : act::impl::InsertLaunchChecksPassBase<InsertLaunchChecksPass> {
  void runOnOperation() override {
    ExtentTracer tracer;
    WalkResult result = getOperation().walk([&](Operation *op) {
      // Simplification might remove the op before its lowering could object.
      if (failed(verifyConstantOperands(op)) || failed(verifyDimIndex(op)) ||
          failed(refuseScaling(op)) || failed(insertChecks(op, tracer)))
        return WalkResult::interrupt();
      if (auto dim = dyn_cast<tensor::DimOp>(op))
        traceDim(dim, tracer);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
