//===- LinalgToAct.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Replaces what is recognised by an act op. Consumers are visited before their
// producers, so the largest form wins, and producers go once nothing uses them.
//
//===----------------------------------------------------------------------===//

#include "Expression.h"
#include "Recognize.h"
#include "act/Conversion/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::act {
#define GEN_PASS_DEF_CONVERTLINALGTOACTPASS
#include "act/Conversion/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;
using linalg::GenericOp;
using linalg::LinalgOp;

/// Removes the ops and the inputs that `generic` does not need.
static GenericOp prune(RewriterBase &rewriter, GenericOp generic) {
  (void)runRegionDCE(rewriter, generic->getRegions());
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(generic);
  return linalg::deduplicateOperandsAndRemoveDeadResults(
             rewriter, generic,
             /*removeOutputs=*/false)
      .value_or(generic);
}

/// Builds a generic whose result holds `scalar`, of the body of `op`.
static Value outline(RewriterBase &rewriter, LinalgOp op, Value scalar) {
  SmallVector<Value> inputs = op.getDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.truncate(inputs.size() + 1);
  Value init = tensor::EmptyOp::create(
      rewriter, op.getLoc(),
      tensor::getMixedSizes(rewriter, op.getLoc(), op.getDpsInits().front()),
      scalar.getType());
  auto generic = GenericOp::create(
      rewriter, op.getLoc(), init.getType(), inputs, init, maps,
      op.getIteratorTypesArray(),
      [&](OpBuilder &body, Location loc, ValueRange args) {
        IRMapping mapping;
        mapping.map(op.getRegionInputArgs(), args.drop_back());
        for (Operation &nested : op.getBlock()->without_terminator())
          body.clone(nested, mapping);
        linalg::YieldOp::create(body, loc, mapping.lookupOrDefault(scalar));
      });
  return prune(rewriter, generic).getResult(0);
}

/// Returns a tensor that holds `scalar`, of the body of a linalg op.
static Value getTensorOf(RewriterBase &rewriter, Value scalar) {
  Block *body = scalar.getParentBlock();
  auto op = cast<LinalgOp>(body->getParentOp());
  for (auto [yielded, result] :
       llvm::zip_equal(body->getTerminator()->getOperands(), op->getResults()))
    if (yielded == scalar)
      return result;
  return outline(rewriter, op, scalar);
}

/// Returns the groups that join each extent of 1 in `shape` to a neighbour.
static SmallVector<ReassociationIndices> groupOnes(ArrayRef<int64_t> shape) {
  SmallVector<ReassociationIndices> groups;
  ReassociationIndices pending;
  for (auto [dim, extent] : llvm::enumerate(shape)) {
    pending.push_back(dim);
    if (extent != 1)
      groups.push_back(std::exchange(pending, {}));
  }
  if (!groups.empty())
    groups.back().append(pending);
  return groups;
}

/// Returns `node` as an act op takes it: a scalar, or a tensor with a dimension
/// for each loop of the root.
static Value materialize(RewriterBase &rewriter, Location loc,
                         const Node *node) {
  Value value = node->value;
  if (!node->map)
    return value;
  if (!isa<TensorType>(value.getType()))
    value = getTensorOf(rewriter, value);

  auto type = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> known(type.getShape());
  SmallVector<int64_t> shape(node->map.getNumDims(), 1);
  for (auto [index, extent] : llvm::zip_equal(node->map.getResults(), known)) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      shape[loop.getPosition()] = extent;
    else // A consumer has the extent as 1, even if it is dynamic here.
      extent = 1;
  }
  SmallVector<int64_t> squeezed(known);
  llvm::erase(squeezed, 1);
  value = rewriter.createOrFold<tensor::CastOp>(loc, type.clone(known), value);
  if (known == shape)
    return value;
  if (known != squeezed)
    value = tensor::CollapseShapeOp::create(rewriter, loc, type.clone(squeezed),
                                            value, groupOnes(known));
  if (shape != squeezed)
    value = tensor::ExpandShapeOp::create(rewriter, loc, type.clone(shape),
                                          value, groupOnes(shape));
  return value;
}

/// Returns the elements of `tensor`, in their order, with other `extents`.
static Value reshape(OpBuilder &builder, Location loc, Value tensor,
                     ArrayRef<OpFoldResult> extents) {
  auto from = cast<RankedTensorType>(tensor.getType());
  RankedTensorType to = from.clone(decomposeMixedValues(extents).first);
  auto groups = from.hasStaticShape() && to.hasStaticShape()
                    ? getReassociationIndicesForReshape(from, to)
                    : std::nullopt;
  if (groups && from.getRank() > to.getRank())
    return tensor::CollapseShapeOp::create(builder, loc, to, tensor, *groups);
  if (groups)
    return tensor::ExpandShapeOp::create(builder, loc, to, tensor, *groups);
  Value shape = builder.createOrFold<tensor::FromElementsOp>(
      loc, getValueOrCreateConstantIndexOp(builder, loc, extents));
  return tensor::ReshapeOp::create(builder, loc, to, tensor, shape);
}

/// Returns `node`, which was read by rows, as an act op takes it: a vector if
/// it is a parameter, and otherwise a tensor whose last extent is `width`.
static Value materializeRows(RewriterBase &rewriter, Location loc,
                             const Node *node, int64_t width,
                             bool isParameter) {
  Value tensor = node->value;
  if (!isa<TensorType>(tensor.getType()))
    tensor = getTensorOf(rewriter, tensor);
  ArrayRef<int64_t> shape = getShape(tensor.getType());
  if (shape.back() == width && (!isParameter || shape.size() == 1))
    return tensor;
  if (isParameter)
    return reshape(rewriter, loc, tensor, {rewriter.getIndexAttr(width)});
  auto toValue = [&](OpFoldResult extent) {
    return getValueOrCreateConstantIndexOp(rewriter, loc, extent);
  };
  Value count = toValue(rewriter.getIndexAttr(1));
  for (OpFoldResult extent : tensor::getMixedSizes(rewriter, loc, tensor))
    count = rewriter.createOrFold<arith::MulIOp>(loc, count, toValue(extent));
  OpFoldResult columns = rewriter.getIndexAttr(width);
  count = rewriter.createOrFold<arith::DivUIOp>(loc, count, toValue(columns));
  return reshape(rewriter, loc, tensor, {getAsOpFoldResult(count), columns});
}

static void addClauses(OperationState &state, const Match &match) {
  Builder builder(state.getContext());
  if (match.isTanh)
    state.addAttribute(ApproximationAttr::getMnemonic(),
                       builder.getAttr<ApproximationAttr>(Approximation::Tanh));
  if (match.epsilon)
    state.addAttribute("epsilon", builder.getF64FloatAttr(*match.epsilon));
  if (match.isInterleaved)
    state.addAttribute(
        "layout", builder.getAttr<SplitLayoutAttr>(SplitLayout::Interleaved));
}

/// Builds the op of `match`, which gives the values of `root` in `op`.
static Value buildMatch(RewriterBase &rewriter, LinalgOp op, Value root,
                        const Match &match) {
  Location loc = op.getLoc();
  OperationState state(loc, match.opName);
  for (const Match::Operand &operand : match.operands) {
    if (const auto *node = std::get_if<const Node *>(&operand)) {
      state.addOperands(match.width ? materializeRows(rewriter, loc, *node,
                                                      *match.width,
                                                      !state.operands.empty())
                                    : materialize(rewriter, loc, *node));
      continue;
    }
    Type type = getComputeType(ValueRange(state.operands), root.getType());
    state.addOperands(
        arith::ConstantOp::create(
            rewriter, loc,
            rewriter.getFloatAttr(type, std::get<double>(operand)))
            .getResult());
  }
  addClauses(state, match);

  SmallVector<int64_t> shape = getBroadcastShape(ValueRange(state.operands));
  ArrayRef<int64_t> declared = getShape(op->getResultTypes().front());
  if (!match.width)
    for (auto [extent, known] : llvm::zip_equal(shape, declared))
      if (extent != 1)
        extent = known;
  auto type = RankedTensorType::get(shape, root.getType());
  state.addTypes(type);
  Value raised = rewriter.create(state)->getResult(0);

  // A reshape may have exchanged two dynamic extents.
  if (!match.width ||
      (ArrayRef(shape) == declared &&
       (type.getNumDynamicDims() < 2 ||
        !std::get<const Node *>(match.operands.front())->isReshaped)))
    return raised;
  return castTo(
      rewriter,
      reshape(rewriter, loc, raised,
              tensor::getMixedSizes(rewriter, loc, op.getDpsInits().front())),
      type.clone(declared));
}

/// Makes `generic` read `tensor`, which has a dimension for each loop, where it
/// computed `scalar`.
static void replaceWithInput(RewriterBase &rewriter, GenericOp generic,
                             Value scalar, Value tensor) {
  AffineMap map = getBroadcastMap(tensor.getType(),
                                  getShape(generic->getResultTypes().front()));
  rewriter.replaceAllUsesWith(scalar, addInput(rewriter, generic, tensor, map));
  prune(rewriter, generic);
}

/// Raises `root`, of the body of `op`, if it is an act op.
static LogicalResult raiseRoot(PatternRewriter &rewriter, LinalgOp op,
                               Value root) {
  std::optional<Expression> expression(std::in_place, root,
                                       Expression::By::Loops);
  std::optional<Match> match = recognizeActivation(*expression);
  if (!match)
    match = recognizeRope(*expression);
  if (!match)
    match = recognizeRowOp(expression.emplace(root, Expression::By::Rows));
  if (!match)
    return failure();

  ValueRange yielded = op.getBlock()->getTerminator()->getOperands();
  Value raised = buildMatch(rewriter, op, root, *match);
  if (llvm::equal(yielded, ValueRange(root)) &&
      raised.getType() == op->getResultTypes().front()) {
    rewriter.replaceOp(op, raised);
  } else if (auto generic = dyn_cast<GenericOp>(*op)) {
    replaceWithInput(rewriter, generic, root, raised);
  } else {
    // Only a generic can take another input. The driver will come back to it.
    rewriter.replaceOp(op, outline(rewriter, op, yielded.front()));
    rewriter.eraseOp(raised.getDefiningOp());
    return success();
  }
  emitRemark(raised.getLoc())
      << "raised to " << match->opName
      << (match->isTanh ? " approximate(tanh)" : "")
      << (match->isInterleaved ? " layout(interleaved)" : "");
  return success();
}

namespace {
struct RaiseActivation : OpInterfaceRewritePattern<LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (!isElementwiseOnTensors(op))
      return failure();
    for (Operation &last : llvm::reverse(*op.getBlock()))
      if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
              arith::TruncFOp, math::FmaOp>(last) &&
          isActFloat(last.getResultTypes().front()) && !last.use_empty() &&
          succeeded(raiseRoot(rewriter, op, last.getResult(0))))
        return success();
    return failure();
  }
};

struct ConvertLinalgToActPass
    : act::impl::ConvertLinalgToActPassBase<ConvertLinalgToActPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<RaiseActivation>(&getContext());
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal(false)
        .enableFolding(false)
        .enableConstantCSE(false)
        .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
    if (failed(
            applyPatternsGreedily(getOperation(), std::move(patterns), config)))
      signalPassFailure();
  }
};
} // namespace
