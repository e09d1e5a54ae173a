//===- ActToLinalg.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Converts act ops on tensors to linalg.generic and tensor slices.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "SumTerms.h"
#include "act/Conversion/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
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

static bool isSmallerThan(Type type, ArrayRef<int64_t> shape) {
  return isBroadcastIn(type, shape) || getShape(type).size() < shape.size();
}

static bool isSummed(OpResult result) {
  auto op = cast<FormulaOpInterface>(result.getOwner());
  return op.getShapeSource(result.getResultNumber()) &&
         isSmallerThan(result.getType(),
                       getBroadcastShape(op->getOperandTypes()));
}

/// Returns whether the operands of `op` that are not broadcast have 16 bits.
static bool has16BitInputs(Operation *op) {
  SmallVector<int64_t> shape = getBroadcastShape(op->getOperandTypes());
  return llvm::all_of(op->getOperandTypes(), [&](Type type) {
    return isSmallerThan(type, shape) ||
           getElementTypeOrSelf(type).getIntOrFloatBitWidth() == 16;
  });
}

/// Returns whether an operand of type `operand` is the same in all the terms of
/// each element of a sum of type `sum`.
static bool isUniformIn(Type operand, Type sum) {
  ArrayRef<int64_t> own = getShape(operand), kept = getShape(sum);
  return own.size() <= kept.size() &&
         llvm::all_of(llvm::zip_equal(own, kept.take_back(own.size())),
                      [](auto extents) {
                        auto [ownExtent, keptExtent] = extents;
                        return ownExtent == 1 || keptExtent != 1;
                      });
}

/// Appends to `body` one element of `result`, as a `type`, given an element of
/// each operand. Of a sum that is one term, less what goes to `shared`.
static Value buildElement(OpBuilder &body, OpResult result, Type type,
                          ValueRange operands, SharedFactors &shared) {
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
  Scalar formula = op.buildFormula(result.getResultNumber(), elements);

  // A region may hold sums that cancel in ways that coarse primitives were not
  // designed for, as second derivatives do.
  bool isBuiltIn = op->getNumRegions() == 0;
  bool isCoarse = isBuiltIn && type.getIntOrFloatBitWidth() == 16;
  bool isCoarseTerm = false;
  if (isBuiltIn && isSummed(result)) {
    isCoarseTerm = type.isF32() && has16BitInputs(op);
    SmallVector<Value> uniform;
    for (auto [operand, element] : llvm::zip(op->getOperandTypes(), elements))
      uniform.push_back(isUniformIn(operand, result.getType()) ? element
                                                               : Scalar());
    formula = arrangeTerm(formula, uniform, isCoarseTerm ? &shared : nullptr);
  }

  // Terms may cancel, so they take only the coarse primitives that are nearly
  // as good as f32. The normal distribution's polynomials are not.
  Value value = formula.convertTo(type);
  for (Operation &built : llvm::make_early_inc_range(llvm::reverse(scratch))) {
    if (built.use_empty() && &built != value.getDefiningOp())
      built.erase();
    else if (auto primitive = dyn_cast<PrimitiveOpInterface>(built))
      primitive.setCoarse(isCoarse ||
                          (isCoarseTerm && isa<ExpOp, SigmoidOp>(built)));
  }
  IRMapping mapping;
  for (Operation &built : scratch)
    body.clone(built, mapping);
  return mapping.lookupOrDefault(value);
}

/// Sums `terms`, which have the broadcast shape, down to the shape of `result`,
/// multiplies by `shared`, and rounds.
static Value buildSum(OpBuilder &builder, OpResult result, Value terms,
                      const SharedFactors &shared) {
  auto op = cast<FormulaOpInterface>(result.getOwner());
  Location loc = op.getLoc();
  Type type = result.getType();
  Value like = op.getShapeSource(result.getResultNumber());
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
                     keptExtents, add);
  SmallVector<Value> factors, inputs = {sum};
  SmallVector<AffineMap> maps = {kept};
  for (SharedFactors::Factor factor : shared.factors) {
    Value operand = factors.emplace_back(op->getOperand(factor.operand));
    if (!isa<TensorType>(operand.getType()))
      continue;
    inputs.push_back(operand);
    maps.push_back(getBroadcastMap(operand.getType(), getShape(type)));
  }
  Type element = getElementTypeOrSelf(type);
  return buildMap(
      builder, loc, inputs, maps, extents, element, [&](ArrayRef<Scalar> args) {
        SmallVector<Scalar> elements = args[0].getBuilder().wrap(factors);
        const Scalar *next = args.begin() + 1;
        for (Scalar &factor : elements)
          if (isa<TensorType>(factor.getType()))
            factor = *next++;
        return shared.applyTo(args[0], elements).convertTo(element);
      });
}

std::array<SmallVector<Range>, 2>
act::getPartRanges(Builder &builder, ArrayRef<OpFoldResult> first,
                   ArrayRef<OpFoldResult> second, SplitLayout layout) {
  OpFoldResult one = builder.getIndexAttr(1);
  std::array<SmallVector<Range>, 2> parts;
  for (auto [ranges, sizes] : llvm::zip(parts, std::array{first, second}))
    for (OpFoldResult size : sizes)
      ranges.push_back({builder.getIndexAttr(0), size, one});
  if (layout == SplitLayout::Halves) {
    parts[1].back().offset = first.back();
  } else {
    parts[1].back().offset = one;
    parts[0].back().stride = parts[1].back().stride = builder.getIndexAttr(2);
  }
  return parts;
}

/// Returns whether the sums along the rows of `op` may take coarse
/// exponentials.
static bool hasCoarseRows(FormulaOpInterface op) {
  if (op->getNumRegions() != 0)
    return false;
  return hasRowResults(op)
             ? has16BitInputs(op)
             : llvm::all_of(op->getResultTypes(), [](Type type) {
                 return getElementTypeOrSelf(type).getIntOrFloatBitWidth() ==
                        16;
               });
}

namespace {
struct ConvertFormula : OpInterfaceRewritePattern<FormulaOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(FormulaOpInterface op,
                                PatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    SmallVector<int64_t> shape = getBroadcastShape(op->getOperandTypes());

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
      inits.push_back(isSummed(result) || hasRowResults(op)
                          ? tensor::EmptyOp::create(
                                rewriter, loc, extents,
                                isSummed(result) ? getResultComputeType(result)
                                                 : getElementTypeOrSelf(type))
                          : tensor::EmptyOp::create(
                                rewriter, loc,
                                fitExtentsToType(rewriter, loc, extents, type),
                                getElementTypeOrSelf(type)));
      maps.push_back(rewriter.getMultiDimIdentityMap(shape.size()));
    }

    SmallVector<SharedFactors> shared(op->getNumResults());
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
            values.push_back(buildElement(nested, result, (*next++).getType(),
                                          elements,
                                          shared[result.getResultNumber()]));
          linalg::YieldOp::create(nested, loc, values);
        });
    expandRowOps(rewriter, *generic.getBody(), hasCoarseRows(op));
    cutAtRows(rewriter, generic);

    if (hasRowResults(op)) {
      extents.back() = rewriter.getIndexAttr(1);
      rewriter.replaceOp(
          op,
          buildMapOf(rewriter, generic, generic.getBody()->back().getOperand(0),
                     fitExtentsToType(rewriter, loc, extents,
                                      op->getResultTypes().front())));
      rewriter.eraseOp(generic);
      return success();
    }

    SmallVector<Value> results(generic.getResults());
    for (auto [result, value] : llvm::zip_equal(op->getResults(), results)) {
      if (isSummed(result))
        value =
            buildSum(rewriter, result, value, shared[result.getResultNumber()]);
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
  SmallVector<OpFoldResult> first =
      fitExtentsToType(builder, loc, extents, types[0]);
  return act::getPartRanges(builder, first,
                            fitExtentsToType(builder, loc, extents, types[1]),
                            layout);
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

struct ConvertTileScales : OpRewritePattern<TileScalesOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(TileScalesOp op,
                                PatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, expandTiles(rewriter, op));
    return success();
  }
};

struct ConvertActToLinalgPass
    : act::impl::ConvertActToLinalgPassBase<ConvertActToLinalgPass> {
  using Base::Base;

  void runOnOperation() override {
    WalkResult walk = getOperation()->walk(
        [](Operation *op) -> WalkResult { return verifyConstantOperands(op); });
    if (walk.wasInterrupted())
      return signalPassFailure();
    RewritePatternSet patterns(&getContext());
    populateActToLinalgPatterns(patterns, keepsTiles);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace

void act::populateActToLinalgPatterns(RewritePatternSet &patterns,
                                      bool keepsTiles) {
  patterns.add<ConvertFormula, ConvertLiveRows, ConvertSplit, ConvertSplitVjp>(
      patterns.getContext());
  patterns.add(convertQuantize);
  if (!keepsTiles)
    patterns.add<ConvertTileScales>(patterns.getContext());
}
