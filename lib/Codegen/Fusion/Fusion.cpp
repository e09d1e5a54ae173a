//===- Fusion.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the steps of fusion share: kinds of op, and the extents of tensors.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::act;

/// Returns whether each index of each operand of `op` is a loop, the group of
/// one, or 0.
static bool hasPlainIndexing(linalg::GenericOp op) {
  return op.hasPureTensorSemantics() && !op.hasIndexSemantics() &&
         llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
           return llvm::all_of(map.getResults(), [](AffineExpr index) {
             return isa<AffineDimExpr>(index) || index == 0 ||
                    getGroupSize(index) != 1;
           });
         });
}

linalg::GenericOp act::getDefiningMap(Value value) {
  auto op = value.getDefiningOp<linalg::GenericOp>();
  if (!op || !op.isAllParallelLoops() || !hasPlainIndexing(op))
    return nullptr;
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.getMatchingIndexingMap(&init).isIdentity() ||
        op.payloadUsesValueFromOperand(&init))
      return nullptr;
  return op;
}

OpOperand *act::getTerm(linalg::GenericOp op, OpOperand &init) {
  BlockArgument previous = op.getMatchingBlockArgument(&init);
  Operation *combiner = op.getMatchingYieldValue(&init)->get().getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MulFOp, arith::MaximumFOp,
                       arith::MinimumFOp>(combiner) ||
      !combiner->hasOneUse() || !previous.hasOneUse() ||
      *previous.user_begin() != combiner)
    return nullptr;
  return &combiner->getOpOperand(combiner->getOperand(0) == previous);
}

FloatAttr act::getFillValue(Value tensor) {
  Value filler = tensor;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>()) {
    filler = fill.value();
  } else if (linalg::GenericOp fill = getDefiningMap(tensor)) {
    filler = fill.getBody()->getTerminator()->getOperand(
        cast<OpResult>(tensor).getResultNumber());
    auto argument = dyn_cast<BlockArgument>(filler);
    if (argument && argument.getOwner() == fill.getBody())
      filler = fill.getMatchingOpOperand(argument)->get();
  }
  APFloat number(0.0);
  if (!matchPattern(filler, m_ConstantFloat(&number)))
    return nullptr;
  return FloatAttr::get(getElementTypeOrSelf(filler), number);
}

/// Returns whether `map` keeps all loops but the last, and of that the group.
static bool isOverRowsOrGroups(AffineMap map) {
  unsigned last = map.getNumDims() - 1;
  if (getGroupSize(map) != 1) {
    if (!map.getResults().back().isFunctionOfDim(last))
      return false;
    map = map.dropResult(map.getNumResults() - 1);
  }
  return map.getNumDims() != 0 &&
         map == AffineMap::getMultiDimIdentityMap(last + 1, map.getContext())
                    .dropResult(last);
}

static bool isExtremum(linalg::GenericOp op) {
  return isa_and_present<arith::MaximumFOp, arith::MinimumFOp>(
      op.getBody()->getTerminator()->getOperand(0).getDefiningOp());
}

bool act::isReduction(linalg::GenericOp op) {
  if (!op || op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      !hasPlainIndexing(op) || !op.getIndexingMapsArray()[0].isIdentity())
    return false;
  FloatAttr start = getFillValue(op.getDpsInits()[0]);
  OpOperand *term = getTerm(op, *op.getDpsInitOperand(0));
  if (!start || !term || term->get() != op.getBody()->getArgument(0) ||
      !isa<Float32Type, Float64Type>(start.getType()))
    return false;
  AffineMap map = op.getIndexingMapsArray()[1];
  if (isExtremum(op))
    return map.isProjectedPermutation() || isOverRowsOrGroups(map);
  return map.isProjectedPermutation() &&
         start.getValueAsDouble() == isa<arith::MulFOp>(term->getOwner());
}

/// Returns whether a generic repeats `tensor` along its last loop.
static bool isRepeated(Value tensor) {
  return llvm::any_of(tensor.getUses(), [](OpOperand &use) {
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(use.getOwner()))
      return isRepeated(slice);
    auto user = dyn_cast<linalg::GenericOp>(use.getOwner());
    return user && user.getNumLoops() != 0 &&
           user.getStaticLoopRanges().back() != 1 &&
           !user.getMatchingIndexingMap(&use).isFunctionOfDim(
               user.getNumLoops() - 1);
  });
}

bool act::isStatistic(linalg::GenericOp op) {
  // The sum of a lone row is better spread over the whole GPU.
  return op.getNumLoops() != 0 &&
         isOverRowsOrGroups(op.getIndexingMapsArray()[1]) &&
         (isExtremum(op) ||
          (op.getNumLoops() > 1 && isRepeated(op.getResult(0))));
}

std::optional<std::array<tensor::InsertSliceOp, 2>>
act::matchPacking(Value value) {
  auto second = value.getDefiningOp<tensor::InsertSliceOp>();
  if (!second)
    return std::nullopt;
  auto first = second.getDest().getDefiningOp<tensor::InsertSliceOp>();
  if (!first || !first.getDest().getDefiningOp<tensor::EmptyOp>())
    return std::nullopt;

  int64_t rank = second.getType().getRank();
  for (tensor::InsertSliceOp part : {first, second})
    if (rank == 0 || part.getSourceType().getRank() != rank ||
        !areAllConstantIntValue(ArrayRef(part.getMixedOffsets()).drop_back(),
                                0) ||
        !areAllConstantIntValue(ArrayRef(part.getMixedStrides()).drop_back(),
                                1))
      return std::nullopt;

  std::optional<int64_t> stride =
      getConstantIntValue(first.getMixedStrides().back());
  OpFoldResult offset = second.getMixedOffsets().back();
  bool followsFirst =
      stride == 2
          ? isOneInteger(offset)
          : stride == 1 &&
                isEqualConstantIntOrValue(offset, first.getMixedSizes().back());
  if (!followsFirst || !isZeroInteger(first.getMixedOffsets().back()) ||
      getConstantIntValue(second.getMixedStrides().back()) != stride)
    return std::nullopt;
  return std::array{first, second};
}

Value act::buildCopy(OpBuilder &builder, Location loc, Value source) {
  SmallVector<OpFoldResult> extents = resolveExtents(builder, source);
  Value init = tensor::EmptyOp::create(builder, loc, extents,
                                       getElementTypeOrSelf(source));
  return linalg::GenericOp::create(
             builder, loc, init.getType(), source, init,
             SmallVector<AffineMap>(
                 2, builder.getMultiDimIdentityMap(extents.size())),
             SmallVector<utils::IteratorType>(extents.size(),
                                              utils::IteratorType::parallel),
             [](OpBuilder &nested, Location loc, ValueRange args) {
               linalg::YieldOp::create(nested, loc, args.front());
             })
      .getResult(0);
}

OpFoldResult act::resolveExtent(OpBuilder &builder, Value tensor,
                                unsigned dim) {
  while (true) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (!type.isDynamicDim(dim))
      return builder.getIndexAttr(type.getDimSize(dim));
    if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
      return empty.getDynamicSize(dim);
    if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
      return slice.getSizes()[type.getDynamicDimIndex(dim)];
    if (auto expansion = tensor.getDefiningOp<tensor::ExpandShapeOp>())
      return expansion.getOutputShape()[type.getDynamicDimIndex(dim)];
    auto op = tensor.getDefiningOp<DestinationStyleOpInterface>();
    if (!op)
      return builder.createOrFold<tensor::DimOp>(tensor.getLoc(), tensor, dim);
    tensor = op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  }
}

SmallVector<OpFoldResult> act::resolveExtents(OpBuilder &builder, Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return llvm::map_to_vector(
      llvm::seq(type ? type.getRank() : 0),
      [&](int64_t dim) { return resolveExtent(builder, value, dim); });
}
