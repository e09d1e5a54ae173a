//===- Quantize.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Converts act.quantize. A group is a row of a tensor with one more dimension,
// so scales per group and per token are computed alike.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

static Scalar toF32(Scalar x) {
  return x.convertTo(x.getBuilder().getF32Type());
}

/// Rounds an f32 that is positive and normal, infinite or NaN up to a power of
/// two: any fraction carries into the exponent, and is then cleared.
static Scalar roundUpToPowerOfTwo(Scalar x) {
  constexpr int32_t kFraction = (1 << 23) - 1;
  ScalarBuilder &builder = x.getBuilder();
  Type i32 = builder.getI32Type();
  Value bits = arith::BitcastOp::create(builder, i32, x.getValue());
  bits = arith::AddIOp::create(
      builder, bits, arith::ConstantIntOp::create(builder, i32, kFraction));
  bits = arith::AndIOp::create(
      builder, bits, arith::ConstantIntOp::create(builder, i32, ~kFraction));
  Value power = arith::BitcastOp::create(builder, x.getType(), bits);
  return select(isNaN(x), x, builder.wrap(power));
}

static float getFloor(QuantizeOp op) {
  return op.getFloor() ? op.getFloor()->convertToFloat()
                       : QuantizeOp::kDefaultFloor;
}

/// Builds the scale of each row of `x`, whose extents are `extents`.
static Value buildRowScales(OpBuilder &builder, QuantizeOp op, Value x,
                            ArrayRef<OpFoldResult> extents) {
  Location loc = op.getLoc();
  unsigned rank = extents.size();
  Value magnitudes =
      buildMap(builder, loc, x, builder.getMultiDimIdentityMap(rank), extents,
               builder.getF32Type(),
               [](ArrayRef<Scalar> args) { return abs(toF32(args[0])); });
  Value amax =
      buildReduction(builder, loc, magnitudes, getRowMap(op.getContext(), rank),
                     extents.drop_back(),
                     [](Scalar lhs, Scalar rhs) { return max(lhs, rhs); });

  float floor = getFloor(op);
  float largest = getLargestFinite(getElementTypeOrSelf(op.getValues()));
  return buildMap(
      builder, loc, amax, builder.getMultiDimIdentityMap(rank - 1),
      extents.drop_back(), builder.getF32Type(), [&](ArrayRef<Scalar> args) {
        Scalar bound = max(args[0], args[0].constant(floor));
        Scalar scale = divideByCount(bound, bound.constant(largest));
        return op.getPowerOfTwo() ? roundUpToPowerOfTwo(scale) : scale;
      });
}

/// Quantises `x`, whose extents are `extents`, by `scale` read through `map`.
static Value buildValues(OpBuilder &builder, QuantizeOp op, Value x,
                         ArrayRef<OpFoldResult> extents, Value scale,
                         AffineMap map) {
  Type type = getElementTypeOrSelf(op.getValues());
  bool isBounded =
      !op.getGivenScale() && getFloor(op) / getLargestFinite(type) >= 0x1p-80;
  return buildMap(builder, op.getLoc(), {x, scale},
                  {builder.getMultiDimIdentityMap(extents.size()), map},
                  extents, type, [&](ArrayRef<Scalar> args) {
                    ScalarBuilder &body = args[0].getBuilder();
                    Value value = toF32(args[0]);
                    return body.wrap(ScalarQuantizeOp::create(
                        body, type, value, toF32(args[1]), isBounded));
                  });
}

/// Returns the reassociation that joins the last two of `rank` dimensions.
static SmallVector<ReassociationIndices> joinLastTwo(int64_t rank) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(rank - 1))
    groups.push_back({dim});
  if (!groups.empty())
    groups.back().push_back(rank - 1);
  return groups;
}

/// Gives `tensor` the shape `extents`, by cutting its last dimension in two.
static Value expandLast(OpBuilder &builder, Location loc, Value tensor,
                        ArrayRef<OpFoldResult> extents) {
  auto type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    getElementTypeOrSelf(tensor));
  return tensor::ExpandShapeOp::create(builder, loc, type, tensor,
                                       joinLastTwo(extents.size()), extents);
}

LogicalResult act::convertQuantize(QuantizeOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Value x = op.getInput();
  SmallVector<OpFoldResult> extents = tensor::getMixedSizes(rewriter, loc, x);
  if (Value scale = op.getGivenScale()) {
    AffineMap map = getBroadcastMap(scale.getType(), getShape(x.getType()));
    rewriter.replaceOp(op, buildValues(rewriter, op, x, extents, scale, map));
    return success();
  }

  SmallVector<OpFoldResult> scalesExtents = op.reifyScalesShape(rewriter);
  if (op.getGroup()) {
    extents = scalesExtents;
    extents.push_back(rewriter.getIndexAttr(*op.getGroup()));
    x = expandLast(rewriter, loc, x, extents);
  }
  Value scales = buildRowScales(rewriter, op, x, extents);
  Value values = buildValues(rewriter, op, x, extents, scales,
                             getRowMap(op.getContext(), extents.size()));
  if (op.getGroup())
    values = tensor::CollapseShapeOp::create(rewriter, loc, values,
                                             joinLastTwo(extents.size()));
  else
    scales = expandLast(rewriter, loc, scales, scalesExtents);
  scales = rewriter.createOrFold<tensor::CastOp>(loc, op.getScales().getType(),
                                                 scales);
  rewriter.replaceOp(op, {values, scales});
  return success();
}
