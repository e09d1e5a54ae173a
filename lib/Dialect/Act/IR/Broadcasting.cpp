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

SmallVector<int64_t> act::getBroadcastShape(TypeRange types) {
  SmallVector<int64_t> result;
  for (Type type : types) {
    ArrayRef<int64_t> shape = getShape(type);
    result.resize(std::max(result.size(), shape.size()), 1);
    for (auto [known, extent] : llvm::zip(result, shape))
      if (known == 1 || (ShapedType::isDynamic(known) && extent != 1))
        known = extent;
  }
  return result;
}

SmallVector<OpFoldResult> act::reifyBroadcastShape(OpBuilder &builder,
                                                   Location loc,
                                                   ValueRange operands) {
  SmallVector<OpFoldResult> extents;
  for (auto [dim, extent] : llvm::enumerate(getBroadcastShape(operands))) {
    Value source = *llvm::find_if(operands, [&, d = dim, e = extent](Value v) {
      ArrayRef<int64_t> shape = getShape(v.getType());
      return !shape.empty() && shape[d] == e;
    });
    extents.push_back(tensor::getMixedSize(builder, loc, source, dim));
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

SmallVector<OpFoldResult> act::reifySplitPartShape(OpBuilder &builder,
                                                   Location loc, Value packed) {
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, packed);
  if (auto width = dyn_cast<Value>(extents.back())) {
    Value two = arith::ConstantIndexOp::create(builder, loc, 2);
    extents.back() =
        arith::DivUIOp::create(builder, loc, width, two).getResult();
  } else {
    extents.back() =
        builder.getIndexAttr(getShape(packed.getType()).back() / 2);
  }
  return extents;
}

bool act::isBroadcastIn(Type type, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> own = getShape(type);
  return llvm::any_of(llvm::enumerate(shape), [&](auto dim) {
    return dim.value() != 1 && (own.empty() || own[dim.index()] == 1);
  });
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
