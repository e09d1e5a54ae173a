//===- QuantizeOps.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The verifiers and the shapes of act.quantize and act.tile_scales.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::act;

//===----------------------------------------------------------------------===//
// QuantizeOp
//===----------------------------------------------------------------------===//

bool QuantizeOp::roundsScalesDown() {
  auto rounding = dyn_cast_if_present<ScaleRoundingAttr>(getPowerOfTwoAttr());
  return rounding && rounding.getValue() == ScaleRounding::Down;
}

static LogicalResult verifyGivenScale(QuantizeOp op) {
  if (failed(act::detail::verifyBroadcast(
          op, op->getOperands(), [](unsigned i) { return i ? "scale" : "x"; })))
    return failure();
  if (isBroadcastIn(op.getInput().getType(),
                    getBroadcastShape(op->getOperandTypes())) ||
      getShape(op.getGivenScale().getType()).size() >
          getShape(op.getInput().getType()).size())
    return op.emitOpError()
           << "scale of type " << op.getGivenScale().getType()
           << " does not broadcast to x of type " << op.getInput().getType();
  return success();
}

static LogicalResult verifyFloor(QuantizeOp op) {
  if (!op.getFloor())
    return success();
  float floor = op.getFloor()->convertToFloat();
  float least = getLargestFinite(getElementTypeOrSelf(op.getValues())) *
                std::numeric_limits<float>::min();
  // Such a scale has a least value of its own.
  if (isa<Float8E8M0FNUType>(getElementTypeOrSelf(op.getScales())))
    least = 0;
  if (std::isfinite(floor) && floor >= least)
    return success();
  return op.emitOpError()
         << "has the floor " << floor
         << (least == 0 ? ", but needs a finite one, of at least "
                        : ", but needs a positive and finite one, of at "
                          "least ")
         << least;
}

/// Checks the clauses and the operand that depend on the type of the scales.
static LogicalResult verifyScalesType(QuantizeOp op) {
  Type type = getElementTypeOrSelf(op.getScales());
  if (op.roundsScalesDown() && !isa<Float8E8M0FNUType>(type))
    return op.emitOpError()
           << "rounds only scales of f8E8M0FNU down, but has " << type;
  Value scale = op.getGivenScale();
  if (!isa<Float8E4M3FNType>(type)) {
    if (!scale)
      return success();
    return op.emitOpError() << "computes scales of " << type
                            << ", but only those of f8E4M3FN go with a scale "
                               "operand";
  }
  if (!scale)
    return op.emitOpError("needs a scale operand, which its scales of "
                          "f8E4M3FN are relative to");
  if (op.getPowerOfTwo())
    return op.emitOpError("cannot round scales of f8E4M3FN to 'power_of_two'");
  if (ArrayRef<int64_t> shape = getShape(scale.getType());
      !shape.empty() && shape.back() != 1)
    return op.emitOpError() << "needs a scale that is the same along a row, "
                               "but has one of type "
                            << scale.getType();
  return verifyGivenScale(op);
}

static LogicalResult verifyComputedScales(QuantizeOp op) {
  SmallVector<int64_t> shape(op.getInput().getType().getShape());
  if (shape.empty())
    return op.emitOpError("computes scales along the last dimension, but x has "
                          "rank 0");
  int64_t &width = shape.back();
  if (op.getPerToken()) {
    width = 1;
  } else {
    int64_t group = op.getGroupAttr().getInt();
    if (group < KernelOp::kLeastGroup || !llvm::isPowerOf2_64(group))
      return op.emitOpError() << "has groups of " << group
                              << ", but they must be of a power of two from "
                              << KernelOp::kLeastGroup << " up";
    if (ShapedType::isStatic(width) && width % group != 0)
      return op.emitOpError() << "cannot divide the width " << width
                              << " into groups of " << group;
    if (ShapedType::isStatic(width))
      width /= group;
  }

  Type expected = RankedTensorType::get(
      shape, op.getScales() ? getElementTypeOrSelf(op.getScales())
                            : Float32Type::get(op.getContext()));
  if (!op.getScales())
    return op.emitOpError() << "needs a second result, of type " << expected
                            << ", for the scales";
  if (failed(verifyCompatibleShape(op.getScales().getType(), expected)))
    return op.emitOpError() << "has scales of type " << op.getScales().getType()
                            << ", but x needs " << expected;
  return success(succeeded(verifyScalesType(op)) && succeeded(verifyFloor(op)));
}

LogicalResult QuantizeOp::verify() {
  bool computesScales = getPerToken() || getGroup();
  if (computesScales ? getPerToken() && getGroup() : !getGivenScale())
    return emitOpError("needs exactly one of a scale operand, 'per_token' and "
                       "'group'");
  if (getValues().getType().getShape() != getInput().getType().getShape())
    return emitOpError() << "has values of type " << getValues().getType()
                         << ", but they must have the shape of x, "
                         << getInput().getType();
  if (computesScales)
    return verifyComputedScales(*this);
  if (getScales() || getFloor() || getPowerOfTwo())
    return emitOpError("computes no scales when one is given, so it has one "
                       "result, and neither 'floor' nor 'power_of_two'");
  return verifyGivenScale(*this);
}

SmallVector<OpFoldResult> QuantizeOp::reifyScalesShape(OpBuilder &builder) {
  if (std::optional<uint64_t> group = getGroup())
    return reifyDividedShape(builder, getLoc(), getInput(), *group);
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, getLoc(), getInput());
  extents.back() = builder.getIndexAttr(1);
  return extents;
}

LogicalResult
QuantizeOp::reifyResultShapes(OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInput()));
  if (getScales())
    shapes.push_back(fitExtentsToType(
        builder, getLoc(), reifyScalesShape(builder), getScales().getType()));
  return success();
}

//===----------------------------------------------------------------------===//
// TileScalesOp
//===----------------------------------------------------------------------===//

LogicalResult TileScalesOp::verify() {
  RankedTensorType type = getScales().getType();
  Type element = type.getElementType();
  bool isSwizzled = getLayout() == ScaleLayout::Swizzled;
  if (!isa<Float8E8M0FNUType>(element) &&
      !(isSwizzled && isa<Float8E4M3FNType>(element)))
    return emitOpError() << "has scales of " << element << ", but the layout '"
                         << stringifyEnum(getLayout()) << "' is for f8E8M0FNU"
                         << (isSwizzled ? " and f8E4M3FN" : "");
  if (type.getRank() < 2)
    return emitOpError() << "needs scales with rows and columns, but has "
                         << type;
  SmallVector<int64_t> shape = getTiledShape(getLayout(), type.getShape());
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError() << "has a result of type " << getType()
                         << ", but its scales need " << type.clone(shape);
  return success();
}

LogicalResult
TileScalesOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(fitExtentsToType(
      builder, getLoc(),
      getTiledExtents(builder, getLoc(), getLayout(),
                      tensor::getMixedSizes(builder, getLoc(), getScales())),
      getType()));
  return success();
}
