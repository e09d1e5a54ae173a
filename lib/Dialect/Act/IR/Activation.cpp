//===- Activation.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Formulas, shapes and canonical forms of the activations and their VJPs.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Scalar/Derivatives.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

static constexpr StringLiteral kWrtAttrName = "wrt";

SmallVector<int64_t>
act::detail::resolveWrt(std::optional<ArrayRef<int64_t>> wrt,
                        ValueRange inputs) {
  if (wrt)
    return llvm::to_vector(*wrt);
  SmallVector<int64_t> tensors;
  for (auto [index, type] : llvm::enumerate(inputs.getTypes()))
    if (isa<TensorType>(type) && isa<FloatType>(getElementTypeOrSelf(type)))
      tensors.push_back(index);
  return tensors;
}

bool act::hasRowResults(FormulaOpInterface op) {
  return op->hasTrait<OnePerRow>() && !op.getShapeSource(0);
}

bool act::needsPairs(FormulaOpInterface op) {
  auto map = dyn_cast<MapOp>(*op);
  return map ? !map.getOps<TurnOp>().empty() : op->hasTrait<OnPairs>();
}

SmallVector<Scalar> act::detail::addDefaults(ArrayRef<InputInfo> infos,
                                             ArrayRef<Scalar> inputs) {
  SmallVector<Scalar> all(inputs);
  for (const InputInfo &info : infos.drop_front(inputs.size()))
    all.push_back(inputs.front().constant(*info.defaultValue));
  return all;
}

SmallVector<NamedOperand>
act::detail::getNonNegativeInputs(ArrayRef<InputInfo> infos,
                                  ValueRange inputs) {
  SmallVector<NamedOperand> result;
  for (auto [info, input] : llvm::zip(infos, inputs))
    if (info.mustBeNonNegative)
      result.push_back({info.name, input});
  return result;
}

std::optional<NamedOperand>
act::detail::findNegativeConstant(FormulaOpInterface op) {
  auto isValid = [](const APFloat &value) {
    return FloatAttr::getValueAsDouble(value) >= 0;
  };
  for (NamedOperand operand : op.getNonNegativeOperands()) {
    FloatAttr scalar;
    if (matchPattern(operand.value, m_Constant(&scalar)) &&
        !isValid(scalar.getValue()))
      return operand;
    DenseFPElementsAttr tensor;
    if (matchPattern(operand.value, m_Constant(&tensor)) &&
        !(tensor.isSplat() ? isValid(tensor.getSplatValue<APFloat>())
                           : llvm::all_of(tensor, isValid)))
      return operand;
  }
  return std::nullopt;
}

Scalar act::detail::buildGradient(
    ArrayRef<InputInfo> infos, ArrayRef<Scalar> elements, unsigned wrt,
    function_ref<Scalar(ArrayRef<Scalar>)> formula, bool isPerRow) {
  auto function = [&](ArrayRef<Scalar> inputs) {
    return SmallVector<Scalar>{formula(inputs)};
  };
  // Every op that Scalar.h offers to formulas has a rule, so this cannot fail.
  return *pullBack(function, addDefaults(infos, elements.drop_front()), wrt,
                   elements.front(), isPerRow);
}

/// Creates the VJP op `name` with the attributes of `model`.
static Operation *createVjpOp(OpBuilder &builder, Operation *model,
                              StringRef name, Value cotangent,
                              ValueRange inputs, ArrayRef<int64_t> wrt) {
  OperationState state(model->getLoc(), name);
  state.addOperands(cotangent);
  state.addOperands(inputs);
  for (int64_t index : wrt)
    state.addTypes(inputs[index].getType());
  state.addAttributes(model->getAttrDictionary().getValue());
  state.attributes.erase(kWrtAttrName);
  if (!llvm::equal(wrt, act::detail::resolveWrt(std::nullopt, inputs)))
    state.addAttribute(kWrtAttrName, builder.getDenseI64ArrayAttr(wrt));
  return builder.create(state);
}

SmallVector<Value> act::detail::createVjp(Operation *forward, StringRef name,
                                          OpBuilder &builder,
                                          ValueRange cotangents,
                                          ArrayRef<int64_t> wrt) {
  return createVjpOp(builder, forward, name, cotangents.front(),
                     forward->getOperands(), wrt)
      ->getResults();
}

LogicalResult
act::detail::reifyFormulaShapes(FormulaOpInterface op, OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  for (OpResult result : op->getResults()) {
    if (!isa<TensorType>(result.getType()))
      continue;
    Value source = op.getShapeSource(result.getResultNumber());
    SmallVector<OpFoldResult> extents = reifyBroadcastShape(
        builder, op.getLoc(), source ? ValueRange(source) : op->getOperands());
    if (hasRowResults(op))
      extents.back() = builder.getIndexAttr(1);
    shapes.push_back(
        fitExtentsToType(builder, op.getLoc(), extents, result.getType()));
  }
  return success();
}

/// Returns whether `inputs` has optional members, all equal to their defaults.
static bool hasRedundantInputs(ArrayRef<InputInfo> infos, ValueRange inputs) {
  unsigned numRequired = act::detail::getNumRequired(infos);
  if (inputs.size() == numRequired)
    return false;
  return llvm::all_of(
      llvm::seq<size_t>(numRequired, inputs.size()), [&](size_t i) {
        // A tensor would add its shape and its precision, whatever its value.
        FloatAttr value;
        return matchPattern(inputs[i], m_Constant(&value)) &&
               value.getValueAsDouble() == *infos[i].defaultValue;
      });
}

LogicalResult act::detail::dropDefaults(Operation *op,
                                        ArrayRef<InputInfo> infos,
                                        ValueRange inputs,
                                        PatternRewriter &rewriter) {
  if (!hasRedundantInputs(infos, inputs))
    return failure();
  unsigned numOptional = inputs.size() - getNumRequired(infos);
  rewriter.modifyOpInPlace(op, [&] {
    op->eraseOperands(op->getNumOperands() - numOptional, numOptional);
  });
  return success();
}

LogicalResult act::detail::simplifyVjp(Operation *op, ArrayRef<InputInfo> infos,
                                       ArrayRef<int64_t> wrt,
                                       PatternRewriter &rewriter) {
  ValueRange inputs = op->getOperands().drop_front();
  SmallVector<int64_t> usedWrt;
  SmallVector<Value> usedGradients;
  for (auto [index, gradient] : llvm::zip_equal(wrt, op->getResults())) {
    if (gradient.use_empty())
      continue;
    usedWrt.push_back(index);
    usedGradients.push_back(gradient);
  }
  if (usedWrt.empty())
    return failure();
  if (usedWrt.size() == wrt.size()) {
    if (*llvm::max_element(wrt) >= getNumRequired(infos))
      return failure();
    return dropDefaults(op, infos, inputs, rewriter);
  }

  Operation *narrowed = createVjpOp(rewriter, op, op->getName().getStringRef(),
                                    op->getOperand(0), inputs, usedWrt);
  rewriter.replaceAllUsesWith(usedGradients, narrowed->getResults());
  rewriter.eraseOp(op);
  return success();
}
