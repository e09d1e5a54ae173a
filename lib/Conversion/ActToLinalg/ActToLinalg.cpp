//===- ActToLinalg.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Converts act ops on tensors to linalg.generic and tensor slices.
//
//===----------------------------------------------------------------------===//

#include "Generics.h"
#include "Lowerings.h"
#include "act/Conversion/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::act {
#define GEN_PASS_DEF_CONVERTACTTOLINALGPASS
#include "act/Conversion/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;
using utils::IteratorType;

static Type getResultComputeType(OpResult result) {
  return getComputeType(result.getOwner()->getOperandTypes(), result.getType());
}

/// Appends to `body` one element of `result`, as a `type`, given an element of
/// each operand.
static Value buildElement(OpBuilder &body, OpResult result, Type type,
                          ValueRange operands) {
  auto op = cast<FormulaOpInterface>(result.getOwner());
  // The formula is built aside, so that what a gradient does not need of the
  // forward computation never enters the body.
  Block scratch;
  ScalarBuilder builder(op.getLoc(), OpBuilder(op.getContext()),
                        ScalarBuilder::Arithmetic::Real);
  builder.setInsertionPointToStart(&scratch);
  SmallVector<Scalar> elements = builder.wrap(operands);
  for (Scalar &element : elements)
    if (isa<FloatType>(element.getType()))
      element = element.convertTo(getResultComputeType(result));
  Value value =
      op.buildFormula(result.getResultNumber(), elements).convertTo(type);

  // A region may hold sums that cancel in ways that coarse primitives were not
  // designed for, as second derivatives do.
  bool isCoarse =
      type.getIntOrFloatBitWidth() == 16 && op->getNumRegions() == 0;
  for (Operation &built : llvm::make_early_inc_range(llvm::reverse(scratch))) {
    if (built.use_empty() && &built != value.getDefiningOp())
      built.erase();
    else if (auto primitive = dyn_cast<PrimitiveOpInterface>(built))
      primitive.setCoarse(isCoarse);
  }
  IRMapping mapping;
  for (Operation &built : scratch)
    body.clone(built, mapping);
  return mapping.lookupOrDefault(value);
}

/// Sums `terms`, which have the broadcast shape, down to the shape of `like`,
/// and rounds them to `type`.
static Value buildSum(OpBuilder &builder, Location loc, Value terms, Value like,
                      Type type) {
  unsigned rank = getShape(terms.getType()).size();
  SmallVector<OpFoldResult> extents = reifyBroadcastShape(builder, loc, like);
  SmallVector<AffineExpr> dims;
  SmallVector<OpFoldResult> keptExtents;
  for (auto [dim, extent] : llvm::enumerate(getShape(type))) {
    if (extent == 1)
      continue;
    dims.push_back(builder.getAffineDimExpr(dim));
    keptExtents.push_back(extents[dim]);
  }
  AffineMap kept =
      AffineMap::get(extents.size(), 0, dims, builder.getContext());

  Value sum =
      buildReduction(builder, loc, terms, kept.shiftDims(rank - extents.size()),
                     keptExtents, operator+);
  Type element = getElementTypeOrSelf(type);
  return buildMap(
      builder, loc, sum, kept, extents, element,
      [&](ArrayRef<Scalar> args) { return args[0].convertTo(element); });
}

namespace {
struct ConvertFormula : OpInterfaceRewritePattern<FormulaOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(FormulaOpInterface op,
                                PatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    SmallVector<int64_t> shape = getBroadcastShape(op->getOperandTypes());
    auto isSummed = [&](OpResult result) {
      Type type = result.getType();
      return op.getShapeSource(result.getResultNumber()) &&
             (isBroadcastIn(type, shape) ||
              getShape(type).size() < shape.size());
    };

    SmallVector<Value> tensors;
    SmallVector<AffineMap> maps;
    for (Value operand : op->getOperands()) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      tensors.push_back(operand);
      maps.push_back(getBroadcastMap(operand.getType(), shape));
    }

    SmallVector<OpFoldResult> extents =
        reifyBroadcastShape(rewriter, loc, op->getOperands());
    SmallVector<Value> inits;
    for (OpResult result : op->getResults()) {
      Type type = result.getType();
      inits.push_back(
          isSummed(result)
              ? tensor::EmptyOp::create(rewriter, loc, extents,
                                        getResultComputeType(result))
              : tensor::EmptyOp::create(
                    rewriter, loc,
                    fitExtentsToType(rewriter, loc, extents, type),
                    getElementTypeOrSelf(type)));
      maps.push_back(rewriter.getMultiDimIdentityMap(shape.size()));
    }

    auto generic = linalg::GenericOp::create(
        rewriter, loc, TypeRange(ValueRange(inits)), tensors, inits, maps,
        SmallVector<IteratorType>(shape.size(), IteratorType::parallel),
        [&](OpBuilder &nested, Location, ValueRange args) {
          // Scalar operands are captured.
          SmallVector<Value> elements(op->getOperands());
          auto next = args.begin();
          for (Value &element : elements)
            if (isa<TensorType>(element.getType()))
              element = *next++;
          SmallVector<Value> values;
          for (OpResult result : op->getResults())
            values.push_back(
                buildElement(nested, result, (*next++).getType(), elements));
          linalg::YieldOp::create(nested, loc, values);
        });
    extractRowMeans(rewriter, generic);

    SmallVector<Value> results(generic.getResults());
    for (auto [result, value] : llvm::zip_equal(op->getResults(), results)) {
      if (isSummed(result))
        value = buildSum(rewriter, loc, value,
                         op.getShapeSource(result.getResultNumber()),
                         result.getType());
      if (!isa<TensorType>(result.getType()))
        value = tensor::ExtractOp::create(rewriter, loc, value, ValueRange());
    }
    rewriter.replaceOp(op, results);
    return success();
  }
};

/// Returns where the two parts of `packed` lie, given their types.
std::array<SmallVector<Range>, 2> getPartRanges(OpBuilder &builder,
                                                Location loc, Value packed,
                                                SplitLayout layout,
                                                TypeRange types) {
  SmallVector<OpFoldResult> extents = reifySplitPartShape(builder, loc, packed);
  OpFoldResult zero = builder.getIndexAttr(0);
  OpFoldResult one = builder.getIndexAttr(1);
  std::array<SmallVector<Range>, 2> parts;
  for (auto [ranges, type] : llvm::zip(parts, types))
    for (OpFoldResult size : fitExtentsToType(builder, loc, extents, type))
      ranges.push_back({zero, size, one});
  Range &first = parts[0].back();
  Range &second = parts[1].back();
  if (layout == SplitLayout::Halves) {
    second.offset = first.size;
  } else {
    second.offset = one;
    first.stride = second.stride = builder.getIndexAttr(2);
  }
  return parts;
}

struct ConvertSplit : OpRewritePattern<SplitOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(SplitOp op,
                                PatternRewriter &rewriter) const override {
    SmallVector<Value> parts;
    for (ArrayRef<Range> ranges :
         getPartRanges(rewriter, op.getLoc(), op.getPacked(), op.getLayout(),
                       op.getResultTypes()))
      parts.push_back(tensor::ExtractSliceOp::create(rewriter, op.getLoc(),
                                                     op.getPacked(), ranges));
    rewriter.replaceOp(op, parts);
    return success();
  }
};

struct ConvertSplitVjp : OpRewritePattern<SplitVjpOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(SplitVjpOp op,
                                PatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    Value packed = tensor::EmptyOp::create(
        rewriter, loc, tensor::getMixedSizes(rewriter, loc, op.getPacked()),
        op.getType().getElementType());
    for (auto [part, ranges] :
         llvm::zip(op.getOperands(),
                   getPartRanges(rewriter, loc, op.getPacked(), op.getLayout(),
                                 op.getOperandTypes())))
      packed =
          tensor::InsertSliceOp::create(rewriter, loc, part, packed, ranges);
    rewriter.replaceOp(op, packed);
    return success();
  }
};

/// Computing the dead rows too is one way to leave them unspecified.
struct ConvertLiveRows : OpRewritePattern<LiveRowsOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(LiveRowsOp op,
                                PatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, op.getInput());
    return success();
  }
};

struct ConvertActToLinalgPass
    : act::impl::ConvertActToLinalgPassBase<ConvertActToLinalgPass> {
  void runOnOperation() override {
    WalkResult walk = getOperation()->walk(
        [](Operation *op) -> WalkResult { return verifyConstantOperands(op); });
    if (walk.wasInterrupted())
      return signalPassFailure();
    RewritePatternSet patterns(&getContext());
    populateActToLinalgPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace

void act::populateActToLinalgPatterns(RewritePatternSet &patterns) {
  patterns.add<ConvertFormula, ConvertLiveRows, ConvertSplit, ConvertSplitVjp>(
      patterns.getContext());
  patterns.add(convertQuantize);
}
