//===- QuantizeOps.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The verifier and the shapes of act.quantize.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::act;

float act::getLargestFinite(Type type) {
  return APFloat::getLargest(cast<FloatType>(type).getFloatSemantics())
      .convertToFloat();
}

static LogicalResult verifyGivenScale(QuantizeOp op) {
  if (op.getScales() || op.getFloor() || op.getPowerOfTwo())
    return op.emitOpError("computes no scales when one is given, so it has one "
                          "result, and neither 'floor' nor 'power_of_two'");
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
  if (std::isfinite(floor) && floor >= least)
    return success();
  return op.emitOpError() << "has the floor " << floor
                          << ", but needs a positive and finite one, of at "
                             "least "
                          << least;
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
    if (!llvm::is_contained({32, 64, 128}, group))
      return op.emitOpError() << "has groups of " << group
                              << ", but they must be of 32, 64 or 128";
    if (ShapedType::isStatic(width) && width % group != 0)
      return op.emitOpError() << "cannot divide the width " << width
                              << " into groups of " << group;
    if (ShapedType::isStatic(width))
      width /= group;
  }

  Type expected =
      RankedTensorType::get(shape, Float32Type::get(op.getContext()));
  if (!op.getScales())
    return op.emitOpError() << "needs a second result, of type " << expected
                            << ", for the scales";
  if (failed(verifyCompatibleShape(op.getScales().getType(), expected)))
    return op.emitOpError() << "has scales of type " << op.getScales().getType()
                            << ", but x needs " << expected;
  return verifyFloor(op);
}

LogicalResult QuantizeOp::verify() {
  bool modes[] = {getGivenScale() != nullptr, getPerToken(),
                  getGroup().has_value()};
  if (llvm::count(modes, true) != 1)
    return emitOpError("needs exactly one of a scale operand, 'per_token' and "
                       "'group'");
  if (getValues().getType().getShape() != getInput().getType().getShape())
    return emitOpError() << "has values of type " << getValues().getType()
                         << ", but they must have the shape of x, "
                         << getInput().getType();
  return getGivenScale() ? verifyGivenScale(*this)
                         : verifyComputedScales(*this);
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
