//===- NormalizeGenerics.cpp ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Rewrites any linalg.generic that act can take as maps and reductions. Other
// front ends compute a term, reduce it and lay out the result in one op.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Transforms/Generics.h"

#include "act/Dialect/Act/IR/Indices.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

static OpFoldResult countGroups(OpBuilder &builder, Location loc,
                                OpFoldResult width, int64_t size) {
  return computeIndex<arith::DivUIOp>(builder, loc, width,
                                      builder.getIndexAttr(size));
}

static Value sliceAlong(OpBuilder &builder, Value tensor, unsigned dim,
                        int64_t offset, OpFoldResult size) {
  SmallVector<Range> ranges;
  for (OpFoldResult extent :
       tensor::getMixedSizes(builder, tensor.getLoc(), tensor))
    ranges.push_back(
        {builder.getIndexAttr(0), extent, builder.getIndexAttr(1)});
  ranges[dim].offset = builder.getIndexAttr(offset);
  ranges[dim].size = size;
  return tensor::ExtractSliceOp::create(builder, tensor.getLoc(), tensor,
                                        ranges);
}

/// Returns `tensor` with each element repeated `size` times along `dim`.
static Value repeatAlong(OpBuilder &builder, Value tensor, unsigned dim,
                         int64_t size) {
  Location loc = tensor.getLoc();
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, tensor);
  extents.insert(extents.begin() + dim + 1, builder.getIndexAttr(size));
  Value repeated = buildView(
      builder, loc, tensor,
      builder.getMultiDimIdentityMap(extents.size()).dropResult(dim + 1),
      extents);
  return tensor::CollapseShapeOp::create(builder, loc, repeated,
                                         joinAt(dim, extents.size()));
}

/// Moves the constant indices and the groups of the inputs into views.
static void simplifyInputs(RewriterBase &rewriter, linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [input, map] : llvm::zip(op.getInputsMutable(), maps)) {
    Value tensor = input.get();
    SmallVector<AffineExpr> indices(map.getResults());
    for (auto [dim, index] : llvm::enumerate(indices)) {
      if (auto fixed = dyn_cast<AffineConstantExpr>(index);
          fixed && op.getShape(&input)[dim] != 1) {
        tensor = sliceAlong(rewriter, tensor, dim, fixed.getValue(),
                            rewriter.getIndexAttr(1));
        index = rewriter.getAffineConstantExpr(0);
      } else if (auto groups = matchGroups(index)) {
        auto [loop, size] = *groups;
        OpFoldResult count = countGroups(
            rewriter, op.getLoc(), getLoopExtents(rewriter, op)[loop], size);
        tensor = repeatAlong(
            rewriter, sliceAlong(rewriter, tensor, dim, 0, count), dim, size);
        index = rewriter.getAffineDimExpr(loop);
      }
    }
    map = AffineMap::get(map.getNumDims(), 0, indices, op.getContext());
    input.set(tensor);
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  }
}

/// Returns whether no input of `op` has all of its points, as in a product of
/// matrices.
static bool isContraction(linalg::GenericOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  return llvm::none_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return extents[loop] == 1 ||
             op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
    });
  });
}

namespace {
/// One result of a generic, and how to compute it alone.
class Result {
public:
  Result(linalg::GenericOp op, OpOperand &init);

  bool canBeBuilt() const;
  Value build(OpBuilder &builder) const;

private:
  /// Returns whether `value` depends on an init other than `allowed`.
  bool readsInits(Value value, Value allowed) const;
  Value reduce(OpBuilder &builder, Value terms) const;

  mutable linalg::GenericOp op;
  OpOperand &init;
  AffineMap map;
  Value previous;
  Value yielded;
  /// Several points write each element.
  bool isReduced;
  /// The loop that its last index divides into groups, and their size.
  std::optional<GroupedLoop> groups;
  /// If it is reduced: what is combined with the previous value, or null.
  Value term;
};
} // namespace

Result::Result(linalg::GenericOp op, OpOperand &init)
    : op(op), init(init), map(op.getMatchingIndexingMap(&init)),
      previous(op.getMatchingBlockArgument(&init)),
      yielded(op.getMatchingYieldValue(&init)->get()) {
  if (map.getNumResults() != 0)
    groups = matchGroups(map.getResults().back());
  isReduced = groups || getUnusedDimsBitVector(map).any();
  Operation *combiner = yielded.getDefiningOp();
  if (isReduced && isCombiner(combiner) && yielded.getType().isIntOrFloat() &&
      llvm::is_contained(combiner->getOperands(), previous))
    term = combiner->getOperand(combiner->getOperand(0) == previous);
  // A loop of one step needs no combiner.
  if (!term && !groups)
    isReduced = llvm::any_of(
        getUnusedDimsBitVector(map).set_bits(),
        [&](unsigned loop) { return op.getStaticLoopRanges()[loop] != 1; });
}

bool Result::readsInits(Value value, Value allowed) const {
  DenseSet<Value> tainted;
  for (Value other : op.getRegionOutputArgs())
    if (other != allowed)
      tainted.insert(other);
  for (Operation &nested : *op.getBody())
    if (llvm::any_of(nested.getOperands(),
                     [&](Value operand) { return tainted.contains(operand); }))
      tainted.insert_range(nested.getResults());
  return tainted.contains(value);
}

bool Result::canBeBuilt() const {
  AffineMap plain = map;
  if (groups) {
    if (groups->loop + 1 != op.getNumLoops())
      return false;
    plain = map.replace(map.getResults().back(),
                        getAffineDimExpr(groups->loop, op.getContext()),
                        map.getNumDims(), 0);
  }
  if (!picksLoops(plain))
    return false;
  for (auto [index, extent] :
       llvm::zip_equal(map.getResults(), op.getShape(&init)))
    if (index == 0 && extent != 1)
      return false;
  return isReduced ? term && !readsInits(term, nullptr) && !isContraction(op)
                   : !readsInits(yielded, previous);
}

/// Converts between a type and the one of 32 bits in which `combiner` works.
static Scalar convertFor(Operation *combiner, Scalar x, Type type) {
  if (isa<FloatType>(type))
    return x.convertTo(type);
  ScalarBuilder &builder = x.getBuilder();
  return builder.wrap(convertScalarToDtype(
      builder, builder.getLoc(), x, type,
      /*isUnsignedCast=*/!isa<arith::MaxSIOp, arith::MinSIOp>(combiner)));
}

Value Result::reduce(OpBuilder &builder, Value terms) const {
  Location loc = op.getLoc();
  Operation *combiner = yielded.getDefiningOp();
  Type type = term.getType(), wide = type;
  if (type.getIntOrFloatBitWidth() < 32)
    wide = isa<FloatType>(type) ? Type(builder.getF32Type())
                                : builder.getI32Type();
  auto combine = [&](Scalar lhs, Scalar rhs) {
    ScalarBuilder &body = lhs.getBuilder();
    OperationState state(combiner->getLoc(), combiner->getName(),
                         {lhs.getValue(), rhs.getValue()}, wide);
    return body.wrap(body.create(state)->getResult(0));
  };

  SmallVector<OpFoldResult> extents = getLoopExtents(builder, op);
  if (wide != type)
    terms = buildMap(builder, loc, terms,
                     builder.getMultiDimIdentityMap(extents.size()), extents,
                     wide, [&](ArrayRef<Scalar> elements) {
                       return convertFor(combiner, elements[0], wide);
                     });
  if (groups) {
    extents.back() = countGroups(builder, loc, extents.back(), groups->size);
    extents.push_back(builder.getIndexAttr(groups->size));
    terms = tensor::ExpandShapeOp::create(
        builder, loc,
        RankedTensorType::get(decomposeMixedValues(extents).first, wide), terms,
        joinAt(groups->loop, extents.size()), extents);
  }

  SmallVector<AffineExpr> kept, places;
  SmallVector<OpFoldResult> keptExtents;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    for (auto [dim, index] : llvm::enumerate(map.getResults())) {
      if (!index.isFunctionOfDim(loop))
        continue;
      kept.push_back(builder.getAffineDimExpr(loop));
      keptExtents.push_back(extents[loop]);
      places.push_back(builder.getAffineDimExpr(dim));
    }
  }
  // The identity of the wide op is read off an example of it.
  Block scratch;
  ScalarBuilder aside(loc, OpBuilder(builder.getContext()),
                      ScalarBuilder::Arithmetic::Rounded);
  aside.setInsertionPointToEnd(&scratch);
  Scalar any = aside.wrap(scratch.addArgument(wide, loc));
  TypedAttr identity =
      *arith::getNeutralElement(combine(any, any).getValue().getDefiningOp());
  MLIRContext *context = builder.getContext();
  Value totals = buildReduction(
      builder, loc, terms, AffineMap::get(extents.size(), 0, kept, context),
      keptExtents, combine, identity);

  bool startsNeutral =
      getFillValue(init.get()) == arith::getNeutralElement(combiner);
  unsigned rank = map.getNumResults();
  return buildMap(builder, loc, {totals, init.get()},
                  {AffineMap::get(rank, 0, places, context),
                   builder.getMultiDimIdentityMap(rank)},
                  tensor::getMixedSizes(builder, loc, init.get()), type,
                  [&](ArrayRef<Scalar> elements) {
                    Scalar total = elements[0];
                    if (!startsNeutral)
                      total = combine(convertFor(combiner, elements[1], wide),
                                      total);
                    return convertFor(combiner, total, type);
                  });
}

Value Result::build(OpBuilder &builder) const {
  Value points = buildMapOf(builder, op, isReduced ? term : yielded,
                            getLoopExtents(builder, op));
  if (isReduced)
    return reduce(builder, points);
  if (map.isIdentity())
    return points;
  return buildView(builder, op.getLoc(), points, invertPicking(map),
                   tensor::getMixedSizes(builder, op.getLoc(), init.get()));
}

void act::normalizeGeneric(RewriterBase &rewriter, linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics())
    return;
  // What a body asks of a tensor around it is the same at every point.
  for (Operation &nested : llvm::make_early_inc_range(*op.getBody()))
    if ((nested.hasTrait<OpTrait::ConstantLike>() &&
         llvm::any_of(nested.getUsers(), llvm::IsaPred<tensor::DimOp>)) ||
        (isa<tensor::DimOp, tensor::ExtractOp>(nested) &&
         (isa<tensor::DimOp>(nested) || nested.getNumOperands() == 1) &&
         llvm::none_of(nested.getOperands(), [&](Value operand) {
           return operand.getParentBlock() == op.getBody();
         })))
      rewriter.moveOpBefore(&nested, op);
  if (isMap(op) || getCombiner(op))
    return;
  rewriter.setInsertionPoint(op);
  simplifyInputs(rewriter, op);
  if (isMap(op))
    return;
  // A result is built from the ops behind its operands. That would miss what a
  // region captures, and drop a side effect.
  if (llvm::any_of(*op.getBody(), [](Operation &nested) {
        return nested.getNumRegions() != 0 || !isMemoryEffectFree(&nested);
      }))
    return;

  // The position of a maximum is often computed beside it, and not used.
  SmallVector<std::pair<Value, Result>> used;
  for (OpOperand &init : op.getDpsInitsMutable())
    if (Value result = op.getTiedOpResult(&init); !result.use_empty())
      used.emplace_back(result, Result(op, init));
  if (!llvm::all_of(used, [](auto &pair) { return pair.second.canBeBuilt(); }))
    return;
  for (auto &[old, result] : used)
    rewriter.replaceAllUsesWith(
        old, castTo(rewriter, result.build(rewriter), old.getType()));
  rewriter.eraseOp(op);
}
