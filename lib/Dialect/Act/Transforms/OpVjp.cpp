//===- OpVjp.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The vector-Jacobian product of a single op. An op without a VJP op of its own
// is treated as a scalar function, whose derivative becomes an act.map.
//
//===----------------------------------------------------------------------===//

#include "OpVjp.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Scalar/Derivatives.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace mlir::act;

Value act::buildZerosLike(OpBuilder &builder, Value like) {
  Location loc = like.getLoc();
  Value zero = arith::ConstantOp::create(
      builder, loc, builder.getZeroAttr(getElementTypeOrSelf(like)));
  if (!isa<TensorType>(like.getType()))
    return zero;
  // Not every host compiler takes a tensor.splat with dynamic extents.
  Value empty = tensor::EmptyOp::create(
      builder, loc, tensor::getMixedSizes(builder, loc, like), zero.getType());
  return linalg::FillOp::create(builder, loc, zero, empty).getResult(0);
}

/// Creates an act.map for the gradients of `inputs[wrt]`. `function` gives one
/// output for each cotangent that is not null.
static FailureOr<MapOp> createMap(OpBuilder &builder, Location loc,
                                  ArrayRef<Value> cotangents, ValueRange inputs,
                                  ArrayRef<int64_t> wrt,
                                  ScalarFunction function) {
  SmallVector<Value> operands = llvm::filter_to_vector(
      cotangents, [](Value cotangent) { return cotangent != nullptr; });
  size_t numGiven = operands.size();
  llvm::append_range(operands, inputs);
  SmallVector<int64_t> like;
  SmallVector<Type> types;
  for (int64_t index : wrt) {
    like.push_back(numGiven + index);
    types.push_back(inputs[index].getType());
  }
  auto map = MapOp::create(builder, loc, types, operands, like);

  Block &body = map.getRegion().emplaceBlock();
  Type computeType = getComputeType(map.getOperandTypes(), types);
  for (Type type : map.getOperandTypes()) {
    Type element = getElementTypeOrSelf(type);
    body.addArgument(isa<FloatType>(element) ? computeType : element, loc);
  }
  ScalarBuilder scalars(loc, OpBuilder::atBlockEnd(&body),
                        ScalarBuilder::Arithmetic::Real);
  SmallVector<Scalar> elements = scalars.wrap(body.getArguments());
  SmallVector<Value> gradients;
  for (int64_t index : wrt) {
    FailureOr<Scalar> gradient =
        pullBack(function, ArrayRef(elements).drop_front(numGiven), index,
                 ArrayRef(elements).take_front(numGiven));
    if (failed(gradient))
      return failure();
    gradients.push_back(*gradient);
  }
  YieldOp::create(scalars, gradients);
  return map;
}

FailureOr<SmallVector<Value>>
act::buildScalarVjp(OpBuilder &builder, Location loc,
                    ArrayRef<Value> cotangents, ValueRange inputs,
                    ArrayRef<int64_t> wrt, ScalarFunction function) {
  FailureOr<MapOp> map =
      createMap(builder, loc, cotangents, inputs, wrt, function);
  if (failed(map))
    return failure();
  // Zeros would turn into NaN at an infinite derivative further back.
  SmallVector<int64_t> reached;
  for (auto [index, gradient] :
       llvm::zip_equal(wrt, map->getBody()->getTerminator()->getOperands()))
    if (!matchPattern(gradient, m_AnyZeroFloat()))
      reached.push_back(index);

  SmallVector<Value> gradients(wrt.size());
  if (reached.size() < wrt.size()) {
    map->erase();
    if (reached.empty())
      return gradients;
    map = createMap(builder, loc, cotangents, inputs, reached, function);
    if (failed(map))
      return failure();
  }
  for (auto [index, gradient] : llvm::zip_equal(reached, map->getResults()))
    gradients[llvm::find(wrt, index) - wrt.begin()] = gradient;
  return gradients;
}

/// Makes the gradient of an exponential 0, and not NaN, where it overflowed and
/// its cotangent is 0. Whatever made a finite result of an overflow, as the
/// tanh in Mish does, has saturated, and its cotangent vanishes faster.
static void absorbOverflow(MapOp map) {
  Operation *yield = map.getBody()->getTerminator();
  ScalarBuilder builder(map.getLoc(), OpBuilder(yield),
                        ScalarBuilder::Arithmetic::Real);
  Scalar cotangent = builder.wrap(map.getBody()->getArgument(0));
  Scalar x = builder.wrap(map.getBody()->getArgument(1));
  Scalar gradient = builder.wrap(yield->getOperand(0));
  yield->setOperand(0, select(isNaN(gradient) & (cotangent == 0) & (x > 0),
                              cotangent, gradient));
}

SmallVector<Scalar>
act::applyToScalars(Operation *op, ArrayRef<Scalar> operands, Scalar like) {
  if (isa<arith::ExtFOp, arith::TruncFOp, tensor::SplatOp>(op))
    return {operands.front()};
  ScalarBuilder &builder = like.getBuilder();
  OperationState state(op->getLoc(), op->getName());
  for (Scalar operand : operands)
    state.addOperands(operand.getValue());
  for (Type type : op->getResultTypes()) {
    Type element = getElementTypeOrSelf(type);
    bool keepsType = !isa<FloatType>(element) || operands.empty();
    state.addTypes(keepsType ? element : like.getType());
  }
  state.addAttributes(op->getAttrDictionary().getValue());
  SmallVector<Scalar> results =
      builder.wrap(builder.create(state)->getResults());
  if (operands.empty() && isa<FloatType>(results.front().getType()))
    return {results.front().convertTo(like.getType())};
  return results;
}

SmallVector<Scalar> act::selectUsed(ArrayRef<Scalar> outputs,
                                    ArrayRef<Value> cotangents) {
  SmallVector<Scalar> used;
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    if (cotangent)
      used.push_back(output);
  return used;
}

Scalar act::findFloat(ArrayRef<Scalar> scalars) {
  return *llvm::find_if(
      scalars, [](Scalar scalar) { return isa<FloatType>(scalar.getType()); });
}

FailureOr<SmallVector<Value>> act::buildOpVjp(OpBuilder &builder, Operation *op,
                                              ArrayRef<Value> cotangents,
                                              ArrayRef<int64_t> wrt) {
  Location loc = op->getLoc();
  if (auto formula = dyn_cast<FormulaOpInterface>(op);
      formula && !isa<VjpProviderOpInterface>(op)) {
    return buildScalarVjp(
        builder, loc, cotangents, op->getOperands(), wrt,
        [&](ArrayRef<Scalar> elements) {
          SmallVector<Scalar> outputs;
          Type type = findFloat(elements).getType();
          for (auto [index, cotangent] : llvm::enumerate(cotangents))
            if (cotangent)
              outputs.push_back(
                  formula.buildFormula(index, elements).convertTo(type));
          return outputs;
        });
  }

  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return buildGenericVjp(builder, generic, cotangents, wrt);
  bool hasFloatResults = llvm::all_of(op->getResultTypes(), [](Type type) {
    return isa<FloatType>(getElementTypeOrSelf(type));
  });
  if (!hasFloatResults)
    return op->emitOpError("has no derivative rule");

  if (auto provider = dyn_cast<VjpProviderOpInterface>(op)) {
    // Only act.split has several results, and its gradient needs both parts.
    SmallVector<Value> dense;
    for (auto [result, given] : llvm::zip_equal(op->getResults(), cotangents))
      dense.push_back(given ? given : buildZerosLike(builder, result));
    return provider.buildVjp(builder, dense, wrt);
  }
  SmallVector<Value> ofView = llvm::map_to_vector(wrt, [&](int64_t index) {
    return buildViewVjp(builder, op, cotangents.front(), index);
  });
  if (ofView.front())
    return ofView;

  bool isSplat = isa<tensor::SplatOp>(op);
  if (!isSplat &&
      (!OpTrait::hasElementwiseMappableTraits(op) || isa<arith::BitcastOp>(op)))
    return op->emitOpError("has no derivative rule");
  // A splat's other operands are its extents.
  ValueRange inputs =
      isSplat ? op->getOperands().take_front() : op->getOperands();
  FailureOr<SmallVector<Value>> gradients = buildScalarVjp(
      builder, loc, cotangents, inputs, wrt, [&](ArrayRef<Scalar> elements) {
        return selectUsed(applyToScalars(op, elements, findFloat(elements)),
                          cotangents);
      });
  if (succeeded(gradients) && isa<math::ExpOp, math::Exp2Op, math::ExpM1Op>(op))
    absorbOverflow(gradients->front().getDefiningOp<MapOp>());
  return gradients;
}
