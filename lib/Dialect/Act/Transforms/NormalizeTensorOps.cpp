//===- NormalizeTensorOps.cpp ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Leaves the few kinds of tensor op that gradients and fusion know.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_NORMALIZETENSOROPSPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static Value insertAt(OpBuilder &builder, Location loc, Value part, Value whole,
                      ArrayRef<OpFoldResult> offsets) {
  return tensor::InsertSliceOp::create(
      builder, loc, part, whole, offsets,
      tensor::getMixedSizes(builder, loc, part),
      SmallVector<OpFoldResult>(offsets.size(), builder.getIndexAttr(1)));
}

static Value rewrite(OpBuilder &builder, tensor::ConcatOp op) {
  Location loc = op.getLoc();
  SmallVector<OpFoldResult> starts = {builder.getIndexAttr(0)};
  for (Value part : op.getInputs())
    starts.push_back(computeIndex<arith::AddIOp>(
        builder, loc, starts.back(),
        tensor::getMixedSize(builder, loc, part, op.getDim())));
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, op.getInputs().front());
  extents[op.getDim()] = starts.back();

  Value whole = tensor::EmptyOp::create(builder, loc, extents,
                                        op.getType().getElementType());
  SmallVector<OpFoldResult> offsets(extents.size(), starts.front());
  for (auto [part, start] : llvm::zip(op.getInputs(), starts)) {
    offsets[op.getDim()] = start;
    whole = insertAt(builder, loc, part, whole, offsets);
  }
  return whole;
}

static Value rewrite(OpBuilder &builder, tensor::PadOp op) {
  Location loc = op.getLoc();
  Value filler = op.getConstantPaddingValue();
  if (!filler)
    return nullptr;
  if (filler.getParentBlock() == op.getBody())
    filler = builder.clone(*filler.getDefiningOp())->getResult(0);
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, op.getSource());
  for (auto [extent, low, high] :
       llvm::zip_equal(extents, op.getMixedLowPad(), op.getMixedHighPad())) {
    extent = computeIndex<arith::AddIOp>(builder, loc, low, extent);
    extent = computeIndex<arith::AddIOp>(builder, loc, extent, high);
  }
  return insertAt(builder, loc, op.getSource(),
                  tensor::SplatOp::create(builder, loc, filler, extents),
                  op.getMixedLowPad());
}

std::optional<SmallVector<OpFoldResult>>
act::getReshapedExtents(OpBuilder &builder, tensor::ReshapeOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  auto listed = op.getShape().getDefiningOp<tensor::FromElementsOp>();
  DenseIntElementsAttr fixed;
  if (!type || !op.getSource().getType().hasRank() ||
      (!listed && !matchPattern(op.getShape(), m_Constant(&fixed))))
    return std::nullopt;
  return llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) {
    if (!listed)
      return OpFoldResult(
          builder.getIndexAttr(fixed.getValues<APInt>()[dim].getSExtValue()));
    return getAsOpFoldResult(getValueOrCreateCastToIndexLike(
        builder, op.getLoc(), builder.getIndexType(),
        listed.getElements()[dim]));
  });
}

static Value rewrite(OpBuilder &builder, tensor::ReshapeOp op) {
  std::optional<SmallVector<OpFoldResult>> extents =
      getReshapedExtents(builder, op);
  if (!extents)
    return nullptr;
  // An op from or to rank 0 has no groups.
  auto joinAll = [](int64_t rank) {
    return SmallVector<ReassociationIndices>(
        rank != 0, llvm::to_vector_of<int64_t, 2>(llvm::seq(rank)));
  };
  Location loc = op.getLoc();
  Value tensor = op.getSource();
  int64_t rank = op.getSource().getType().getRank();
  auto type = RankedTensorType::get(decomposeMixedValues(*extents).first,
                                    op.getType().getElementType());
  if (rank > 1)
    tensor =
        tensor::CollapseShapeOp::create(builder, loc, tensor, joinAll(rank));
  if (rank == 0 || type.getRank() == 0)
    return buildView(
        builder, loc,
        rank == 0 ? tensor : castTo(builder, tensor, type.clone({1})),
        AffineMap::get(type.getRank(), 0,
                       SmallVector<AffineExpr>(
                           rank != 0, builder.getAffineConstantExpr(0)),
                       op.getContext()),
        *extents);
  if (type.getRank() == 1)
    return tensor;
  tensor = castTo(builder, tensor,
                  type.clone({type.hasStaticShape() ? type.getNumElements()
                                                    : ShapedType::kDynamic}));
  return tensor::ExpandShapeOp::create(builder, loc, type, tensor,
                                       joinAll(type.getRank()), *extents);
}

static Value rewrite(OpBuilder &builder, linalg::SoftmaxOp op) {
  if (!op.hasPureTensorSemantics() ||
      !isActFloat(op.getInput().getType().getElementType()) ||
      op.getInput().getType().getElementType() !=
          op.getOutput().getType().getElementType())
    return nullptr;
  Location loc = op.getLoc();
  auto order = llvm::to_vector(llvm::seq(op.getInputOperandRank()));
  std::swap(order[op.getDimension()], order.back());
  AffineMap exchange = AffineMap::getPermutationMap(order, op.getContext());
  auto transpose = [&](Value tensor) {
    if (exchange.isIdentity())
      return tensor;
    return buildView(
        builder, loc, tensor, exchange,
        applyPermutation(tensor::getMixedSizes(builder, loc, tensor), order));
  };
  Value x = transpose(op.getInput());
  return transpose(SoftmaxOp::create(builder, loc, x.getType(), ValueRange(x)));
}

/// Gives a constant whose data is a resource its elements.
static Value rewrite(OpBuilder &builder, arith::ConstantOp op) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  AsmResourceBlob *blob =
      resource ? resource.getRawHandle().getBlob() : nullptr;
  if (!blob)
    return nullptr;
  ShapedType type = resource.getType();
  ArrayRef<char> bytes = blob->getData();
  bool isSplat = false;
  if (type.getElementType().isInteger(1) &&
      int64_t(bytes.size()) == type.getNumElements())
    return arith::ConstantOp::create(
        builder, op.getLoc(),
        DenseElementsAttr::get(type, llvm::to_vector_of<bool>(bytes)));
  if (!DenseElementsAttr::isValidRawBuffer(type, bytes, isSplat))
    return nullptr;
  return arith::ConstantOp::create(
      builder, op.getLoc(), DenseElementsAttr::getFromRawBuffer(type, bytes));
}

void act::normalizeTensorOps(Block &block) {
  IRRewriter rewriter(block.getParentOp()->getContext());
  for (Operation &op : llvm::make_early_inc_range(block)) {
    rewriter.setInsertionPoint(&op);
    TypeSwitch<Operation *>(&op)
        .Case<tensor::ConcatOp, tensor::PadOp, tensor::ReshapeOp,
              linalg::SoftmaxOp, arith::ConstantOp>([&](auto known) {
          if (Value replacement = rewrite(rewriter, known))
            rewriter.replaceOp(
                &op, castTo(rewriter, replacement, op.getResultTypes()[0]));
        })
        .Case([&](linalg::GenericOp generic) {
          normalizeGeneric(rewriter, generic);
        })
        .Case([&](linalg::LinalgOp named) {
          // A product keeps its name, for the error that it gets.
          if (named.getNumReductionLoops() != 0 && !isa<linalg::ReduceOp>(op))
            return;
          if (auto fill = dyn_cast<linalg::FillOp>(op);
              fill && fill.hasPureTensorSemantics() &&
              getFillValue(fill.result()))
            return;
          if (auto generic = linalg::generalizeNamedOp(rewriter, named);
              succeeded(generic))
            normalizeGeneric(rewriter, *generic);
        });
  }
}

namespace {
struct NormalizeTensorOpsPass
    : act::impl::NormalizeTensorOpsPassBase<NormalizeTensorOpsPass> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      normalizeTensorOps(block);
  }
};
} // namespace
