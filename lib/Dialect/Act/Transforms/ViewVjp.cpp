//===- ViewVjp.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The gradients of the ops that only move elements. Each is the converse move.
//
//===----------------------------------------------------------------------===//

#include "OpVjp.h"

#include "act/Dialect/Act/Transforms/Generics.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;

Value act::buildViewVjp(OpBuilder &builder, Operation *op, Value cotangent,
                        int64_t index) {
  Location loc = op->getLoc();
  Value operand = op->getOperand(index);
  auto insert = [&](auto slice, Value part, Value whole) -> Value {
    return tensor::InsertSliceOp::create(
        builder, loc, part, whole, slice.getMixedOffsets(),
        slice.getMixedSizes(), slice.getMixedStrides());
  };
  Value gradient =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](tensor::CastOp) { return cotangent; })
          .Case([&](tensor::ExpandShapeOp expansion) {
            return tensor::CollapseShapeOp::create(
                builder, loc, cotangent, expansion.getReassociationIndices());
          })
          .Case([&](tensor::CollapseShapeOp collapse) {
            return tensor::ExpandShapeOp::create(
                builder, loc, operand.getType(), cotangent,
                collapse.getReassociationIndices(),
                tensor::getMixedSizes(builder, loc, operand));
          })
          .Case([&](tensor::ExtractSliceOp slice) {
            return insert(slice, cotangent, buildZerosLike(builder, operand));
          })
          .Case([&](tensor::InsertSliceOp slice) -> Value {
            if (index != 0)
              return insert(slice, buildZerosLike(builder, slice.getSource()),
                            cotangent);
            return tensor::ExtractSliceOp::create(
                builder, loc, slice.getSourceType(), cotangent,
                slice.getMixedOffsets(), slice.getMixedSizes(),
                slice.getMixedStrides());
          })
          .Case([&](tensor::ExtractOp element) -> Value {
            SmallVector<OpFoldResult> ones(element.getIndices().size(),
                                           builder.getIndexAttr(1));
            Value one = tensor::SplatOp::create(builder, loc, cotangent, ones);
            if (ones.empty())
              return one;
            return tensor::InsertSliceOp::create(
                builder, loc, one, buildZerosLike(builder, operand),
                getAsOpFoldResult(element.getIndices()), ones, ones);
          })
          .Default(Value());
  return gradient ? castTo(builder, gradient, operand.getType()) : nullptr;
}
