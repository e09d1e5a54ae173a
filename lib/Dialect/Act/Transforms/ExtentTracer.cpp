//===- ExtentTracer.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds where the dynamic extents of a tensor come from.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Transforms/ExtentTracer.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::act;

Value act::getRankedSource(Value tensor) {
  size_t rank = getShape(tensor.getType()).size();
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>()) {
    tensor = cast.getSource();
    if (isa<RankedTensorType>(tensor.getType()))
      return getShape(tensor.getType()).size() == rank ? tensor : Value();
  }
  return nullptr;
}

/// Returns the dimension of an operand that dimension `dim` of `tensor` equals
/// once its op has passed its checks. The operand is null if there is none.
static std::pair<Value, unsigned> getEqualDimension(Value tensor,
                                                    unsigned dim) {
  auto result = dyn_cast<OpResult>(tensor);
  if (!result)
    return {};
  Operation *op = result.getOwner();
  if (auto passing = dyn_cast<DestinationStyleOpInterface>(op))
    return {passing.getTiedOpOperand(result)->get(), dim};
  if (isa<tensor::CastOp>(op))
    return {getRankedSource(tensor), dim};
  auto formula = dyn_cast<FormulaOpInterface>(op);
  if (Value source =
          formula ? formula.getShapeSource(result.getResultNumber()) : Value())
    return {source, dim};
  if (!formula && !op->hasTrait<OpTrait::Elementwise>())
    return {};
  size_t rank = getShape(tensor.getType()).size();
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    if (type && (!formula || getAlignedShape(type, rank)[dim] != 1))
      return {operand, dim + type.getRank() - rank};
  }
  return {};
}

OpFoldResult ExtentTracer::trace(ImplicitLocOpBuilder &builder, Value tensor,
                                 unsigned dim) {
  Dimension asked(tensor, dim);
  while (cast<ShapedType>(tensor.getType()).isDynamicDim(dim)) {
    Dimension next = origins.lookup({tensor, dim});
    if (!next.first || next.first == tensor)
      next = getEqualDimension(tensor, dim);
    if (!next.first)
      break;
    std::tie(tensor, dim) = next;
  }
  origins[asked] = {tensor, dim};

  auto type = cast<ShapedType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return builder.getIndexAttr(type.getDimSize(dim));
  Operation *op = tensor.getDefiningOp();
  unsigned position = type.getDynamicDimIndex(dim);
  auto traceValue = [&](Value other, unsigned own) {
    return getValueOrCreateConstantIndexOp(builder, tensor.getLoc(),
                                           trace(builder, other, own));
  };
  Value extent;
  if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op)) {
    extent = empty.getDynamicSizes()[position];
  } else if (auto splat = dyn_cast_if_present<tensor::SplatOp>(op)) {
    extent = splat.getDynamicSizes()[position];
  } else if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op)) {
    extent = slice.getSizes()[position];
  } else if (auto expansion = dyn_cast_if_present<tensor::ExpandShapeOp>(op)) {
    return expansion.getMixedOutputShape()[dim];
  } else if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op)) {
    extent = arith::ConstantIndexOp::create(builder, 1);
    ReassociationIndices group = collapse.getReassociationIndices()[dim];
    for (int64_t part : group)
      extent = builder.createOrFold<arith::MulIOp>(
          extent, traceValue(collapse.getSrc(), part));
  } else if (auto concat = dyn_cast_if_present<tensor::ConcatOp>(op)) {
    if (dim != concat.getDim())
      return trace(builder, concat.getInputs().front(), dim);
    extent = arith::ConstantIndexOp::create(builder, 0);
    for (Value part : concat.getInputs())
      extent =
          builder.createOrFold<arith::AddIOp>(extent, traceValue(part, dim));
  } else if (auto pad = dyn_cast_if_present<tensor::PadOp>(op)) {
    extent = traceValue(pad.getSource(), dim);
    for (OpFoldResult side :
         {pad.getMixedLowPad()[dim], pad.getMixedHighPad()[dim]})
      extent = builder.createOrFold<arith::AddIOp>(
          extent, getValueOrCreateConstantIndexOp(builder, op->getLoc(), side));
  } else {
    if (auto reshape = dyn_cast_if_present<tensor::ReshapeOp>(op))
      if (auto extents = getReshapedExtents(builder, reshape))
        return (*extents)[dim];
    extent = tensor::DimOp::create(builder, tensor, dim);
  }
  return getAsOpFoldResult(extent);
}
