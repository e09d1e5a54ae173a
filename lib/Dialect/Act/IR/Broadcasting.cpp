//===- Broadcasting.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The dialect's rules for shapes and for the type that an op computes in.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/Broadcasting.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

ArrayRef<int64_t> act::getShape(Type type) {
  if (auto tensorType = dyn_cast<RankedTensorType>(type))
    return tensorType.getShape();
  return {};
}

SmallVector<int64_t> act::getAlignedShape(Type type, size_t rank) {
  SmallVector<int64_t> shape(rank - getShape(type).size(), 1);
  llvm::append_range(shape, getShape(type));
  return shape;
}

SmallVector<int64_t> act::getBroadcastShape(TypeRange types) {
  size_t rank = 0;
  for (Type type : types)
    rank = std::max(rank, getShape(type).size());
  SmallVector<int64_t> result(rank, 1);
  for (Type type : types)
    for (auto [known, extent] : llvm::zip(result, getAlignedShape(type, rank)))
      if (known == 1 || (ShapedType::isDynamic(known) && extent != 1))
        known = extent;
  return result;
}

SmallVector<OpFoldResult> act::reifyBroadcastShape(OpBuilder &builder,
                                                   Location loc,
                                                   ValueRange operands) {
  SmallVector<int64_t> shape = getBroadcastShape(operands);
  SmallVector<OpFoldResult> extents;
  for (size_t dim : llvm::seq(shape.size())) {
    if (ShapedType::isStatic(shape[dim])) {
      extents.push_back(builder.getIndexAttr(shape[dim]));
      continue;
    }
    Value source = *llvm::find_if(operands, [&](Value operand) {
      return getAlignedShape(operand.getType(), shape.size())[dim] != 1;
    });
    size_t missing = shape.size() - getShape(source.getType()).size();
    extents.push_back(
        tensor::getMixedSize(builder, loc, source, dim - missing));
  }
  return extents;
}

SmallVector<OpFoldResult> act::fitExtentsToType(OpBuilder &builder,
                                                Location loc,
                                                ArrayRef<OpFoldResult> extents,
                                                Type type) {
  SmallVector<OpFoldResult> fitted;
  for (auto [extent, declared] : llvm::zip_equal(extents, getShape(type))) {
    if (ShapedType::isStatic(declared))
      fitted.push_back(builder.getIndexAttr(declared));
    else
      fitted.push_back(getValueOrCreateConstantIndexOp(builder, loc, extent));
  }
  return fitted;
}

RankedTensorType act::getSplitPartType(RankedTensorType packed) {
  SmallVector<int64_t> shape(packed.getShape());
  if (ShapedType::isStatic(shape.back()))
    shape.back() /= 2;
  return packed.clone(shape);
}

SmallVector<OpFoldResult> act::reifyDividedShape(OpBuilder &builder,
                                                 Location loc, Value tensor,
                                                 int64_t divisor) {
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, tensor);
  if (auto width = dyn_cast<Value>(extents.back())) {
    Value constant = arith::ConstantIndexOp::create(builder, loc, divisor);
    extents.back() =
        arith::DivUIOp::create(builder, loc, width, constant).getResult();
  } else {
    extents.back() =
        builder.getIndexAttr(getShape(tensor.getType()).back() / divisor);
  }
  return extents;
}

SmallVector<OpFoldResult> act::reifySplitPartShape(OpBuilder &builder,
                                                   Location loc, Value packed) {
  return reifyDividedShape(builder, loc, packed, 2);
}

bool act::isBroadcastIn(Type type, ArrayRef<int64_t> shape) {
  for (auto [own, extent] :
       llvm::zip_equal(getAlignedShape(type, shape.size()), shape))
    if (own == 1 && extent != 1)
      return true;
  return false;
}

FloatType act::getComputeType(TypeRange operands, TypeRange results) {
  // As in PyTorch, a scalar does not widen the tensors beside it.
  bool hasTensor = llvm::any_of(operands, llvm::IsaPred<TensorType>);
  auto isWide = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  bool needsF64 =
      llvm::any_of(results, isWide) || llvm::any_of(operands, [&](Type type) {
        return isWide(type) && (isa<TensorType>(type) || !hasTensor);
      });
  Builder builder(results.front().getContext());
  return needsF64 ? builder.getF64Type() : builder.getF32Type();
}
