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

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::act {
#define GEN_PASS_DEF_INSERTLAUNCHCHECKSPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
/// An extent, and what to call it in a message.
struct Extent {
  OpFoldResult value;
  std::string name;
};

/// Inserts the checks of one op before it.
class Checker {
public:
  explicit Checker(Operation *op) : op(op), builder(op->getLoc(), op) {}

  /// `result`, unless it is null, has the shape that the operands broadcast to.
  void checkBroadcast(Value result);
  void checkScalars(FormulaOpInterface formula);
  void checkSplit(OpOperand &packed, ArrayRef<Value> parts);
  void checkQuantize(QuantizeOp quantize);
  void checkExperts(LiveRowsOp live);
  void checkLoops(linalg::LinalgOp linalgOp);
  void checkSameShape();

private:
  Extent getExtent(OpOperand &operand, unsigned dim);
  /// Adds the extent of `result` to `extents`, if its type declares one.
  void addDeclared(SmallVectorImpl<Extent> &extents, Value result,
                   unsigned dim);
  void requireEqual(ArrayRef<Extent> extents);
  void require(Value condition, const Twine &need);

  Operation *op;
  ImplicitLocOpBuilder builder;
};
} // namespace

Extent Checker::getExtent(OpOperand &operand, unsigned dim) {
  auto argument = dyn_cast<BlockArgument>(operand.get());
  return {tensor::getMixedSize(builder, op->getLoc(), operand.get(), dim),
          llvm::formatv("dimension {0} of {1} {2}", dim,
                        argument ? "argument" : "its operand",
                        argument ? argument.getArgNumber()
                                 : operand.getOperandNumber())};
}

void Checker::addDeclared(SmallVectorImpl<Extent> &extents, Value result,
                          unsigned dim) {
  int64_t declared = getShape(result.getType())[dim];
  if (ShapedType::isStatic(declared))
    extents.push_back({builder.getIndexAttr(declared), "its result type"});
}

void Checker::require(Value condition, const Twine &need) {
  cf::AssertOp::create(
      builder, condition,
      ("'" + op->getName().getStringRef() + "' needs " + need).str());
}

void Checker::requireEqual(ArrayRef<Extent> extents) {
  auto materialize = [&](const Extent &extent) {
    return getValueOrCreateConstantIndexOp(builder, op->getLoc(), extent.value);
  };
  for (const Extent &other : extents) {
    const Extent &first = extents.front();
    if (first.value == other.value)
      continue;
    require(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                  materialize(first), materialize(other)),
            "equal extents in " + first.name + " and " + other.name);
  }
}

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
    if (result)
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

void Checker::checkSplit(OpOperand &packed, ArrayRef<Value> parts) {
  SmallVector<OpFoldResult> expected =
      reifySplitPartShape(builder, op->getLoc(), packed.get());
  unsigned last = expected.size() - 1;
  Extent width = getExtent(packed, last);
  if (auto half = dyn_cast<Value>(expected.back()))
    require(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                  cast<Value>(width.value),
                                  arith::AddIOp::create(builder, half, half)),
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
    return checkBroadcast(nullptr);
  SmallVector<OpFoldResult> expected = quantize.reifyScalesShape(builder);
  OpOperand &x = quantize.getInputMutable();
  unsigned last = expected.size() - 1;
  Extent width = getExtent(x, last);
  if (auto numGroups = dyn_cast<Value>(expected.back())) {
    int64_t group = *quantize.getGroup();
    Value grouped = arith::MulIOp::create(
        builder, numGroups, arith::ConstantIndexOp::create(builder, group));
    require(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                  cast<Value>(width.value), grouped),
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
    addDeclared(extents, result, dim);
    requireEqual(extents);
  }
}

static void insertChecks(Operation *op) {
  Checker checker(op);
  TypeSwitch<Operation *>(op)
      .Case([&](FormulaOpInterface formula) {
        checker.checkBroadcast(formula.getShapeSource(0) ? Value()
                                                         : op->getResult(0));
        checker.checkScalars(formula);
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
      .Case([&](LiveRowsOp live) { checker.checkExperts(live); })
      .Case([&](linalg::LinalgOp linalgOp) { checker.checkLoops(linalgOp); })
      .Default([&](Operation *) {
        if (isa<tensor::CastOp>(op) || op->hasTrait<OpTrait::Elementwise>())
          checker.checkSameShape();
      });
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
    WalkResult result = getOperation().walk([](Operation *op) {
      // Simplification might remove the op before its lowering could object.
      if (failed(verifyConstantOperands(op)) || failed(verifyDimIndex(op)) ||
          failed(refuseScaling(op)))
        return WalkResult::interrupt();
      insertChecks(op);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
