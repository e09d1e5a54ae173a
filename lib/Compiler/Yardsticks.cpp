//===- Yardsticks.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The programs that others are measured against: the same one in f64 for error,
// and one that only moves memory for speed.
//
//===----------------------------------------------------------------------===//

#include "Yardsticks.h"

#include "act/Compiler/Compiler.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

/// Restores what act.quantize defines in f32, and widens its scales afterwards.
static void restoreQuantize(act::QuantizeOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  if (FloatAttr floor = op.getFloorAttr())
    op.setFloorAttr(builder.getF32FloatAttr(floor.getValueAsDouble()));
  TypedValue<RankedTensorType> scales = op.getScales();
  if (!scales || !scales.getType().getElementType().isF64())
    return;
  RankedTensorType wide = scales.getType();
  scales.setType(wide.clone(builder.getF32Type()));
  builder.setInsertionPointAfter(op);
  auto extension = arith::ExtFOp::create(builder, wide, scales);
  scales.replaceAllUsesExcept(extension, extension);
}

void act::widenToF64(ModuleOp module) {
  Type f64 = Float64Type::get(module.getContext());
  AttrTypeReplacer replacer;
  auto widen = [&](Type type) { return act::isActFloat(type) ? f64 : type; };
  replacer.addReplacement([&](FloatType type) { return widen(type); });
  replacer.addReplacement([&](FloatAttr attr) -> Attribute {
    return FloatAttr::get(widen(attr.getType()), attr.getValueAsDouble());
  });
  auto widenElements = [&](DenseElementsAttr attr) -> Attribute {
    if (widen(attr.getElementType()) != f64)
      return attr;
    return attr.mapValues(f64, [](const APFloat &value) {
      return APFloat(FloatAttr::getValueAsDouble(value)).bitcastToAPInt();
    });
  };
  replacer.addReplacement(
      [&](DenseFPElementsAttr attr) { return widenElements(attr); });
  // Otherwise its type alone would change, over the same bytes.
  replacer.addReplacement([&](DenseResourceElementsAttr attr) -> Attribute {
    ArrayRef<char> bytes = attr.getData();
    bool isSplat = false;
    if (!act::isActFloat(attr.getElementType()) ||
        !DenseElementsAttr::isValidRawBuffer(attr.getType(), bytes, isSplat))
      return attr;
    return widenElements(
        DenseElementsAttr::getFromRawBuffer(attr.getType(), bytes));
  });
  module.walk([&](Operation *op) {
    replacer.replaceElementsIn(op, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                               /*replaceTypes=*/true);
  });
  module.walk([](Operation *op) {
    if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
        op->getOperand(0).getType() == op->getResult(0).getType())
      IRRewriter(op).replaceOp(op, op->getOperands());
  });
  module.walk(restoreQuantize);
}

static Type getFloatType(Builder &builder, actrt::ElementType type) {
  switch (type) {
  case actrt::ElementType::F16:
    return builder.getF16Type();
  case actrt::ElementType::BF16:
    return builder.getBF16Type();
  case actrt::ElementType::F32:
    return builder.getF32Type();
  default:
    return builder.getF64Type();
  }
}

std::string act::getCopySource(unsigned reads, unsigned writes,
                               actrt::ElementType element) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, func::FuncDialect>();
  ImplicitLocOpBuilder builder(UnknownLoc::get(&context), &context);
  Type type = RankedTensorType::get(ShapedType::kDynamic,
                                    getFloatType(builder, element));
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      builder, "copy",
      builder.getFunctionType(SmallVector<Type>(reads, type),
                              SmallVector<Type>(writes, type)));

  // Each input must reach an output, or it would not be read.
  builder.setInsertionPointToStart(function->addEntryBlock());
  Value sum = function->getArgument(0);
  for (Value input : function->getArguments().drop_front())
    sum = arith::AddFOp::create(builder, sum, input);
  func::ReturnOp::create(builder, SmallVector<Value>(writes, sum));

  std::string source;
  llvm::raw_string_ostream(source) << *function;
  return source;
}
