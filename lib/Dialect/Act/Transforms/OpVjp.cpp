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
#include "mlir/IR/IRMapping.h"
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
  return tensor::SplatOp::create(builder, loc, zero,
                                 tensor::getMixedSizes(builder, loc, like));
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

/// As `createMap`, but an input on which no output depends gets a null
/// gradient. Zeros would turn into NaN at an infinite derivative further back.
static FailureOr<SmallVector<Value>>
buildMap(OpBuilder &builder, Location loc, ArrayRef<Value> cotangents,
         ValueRange inputs, ArrayRef<int64_t> wrt, ScalarFunction function) {
  FailureOr<MapOp> map =
      createMap(builder, loc, cotangents, inputs, wrt, function);
  if (failed(map))
    return failure();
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

/// Applies the elementwise `op` to scalars. Every float in it becomes `like`'s
/// type, since a gradient is computed in one type and rounded once.
static SmallVector<Scalar>
applyToScalars(Operation *op, ArrayRef<Scalar> operands, Scalar like) {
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

/// Returns those of `outputs` that have a cotangent.
static SmallVector<Scalar> selectUsed(ArrayRef<Scalar> outputs,
                                      ArrayRef<Value> cotangents) {
  SmallVector<Scalar> used;
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    if (cotangent)
      used.push_back(output);
  return used;
}

static Scalar findFloat(ArrayRef<Scalar> scalars) {
  return *llvm::find_if(
      scalars, [](Scalar scalar) { return isa<FloatType>(scalar.getType()); });
}

/// Returns whether `op` only broadcasts its inputs and maps them by a body that
/// captures nothing but constants.
static bool isBroadcastingMap(linalg::LinalgOp op) {
  auto keepsOrder = [](AffineMap map) {
    SmallVector<unsigned> loops;
    for (AffineExpr expr : map.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        loops.push_back(loop.getPosition());
    return map.isProjectedPermutation()
               ? llvm::is_sorted(loops)
               : map.getNumResults() == map.getNumDims() &&
                     llvm::all_of(llvm::enumerate(map.getResults()),
                                  [](auto result) {
                                    return result.value() == 0 ||
                                           result.value() ==
                                               getAffineDimExpr(
                                                   result.index(),
                                                   result.value().getContext());
                                  });
  };
  auto isSelfContained = [&](Operation &nested) {
    return nested.getNumRegions() == 0 && !isa<arith::BitcastOp>(nested) &&
           llvm::all_of(nested.getOperands(), [&](Value operand) {
             return operand.getParentBlock() == op.getBlock() ||
                    operand.getDefiningOp<arith::ConstantOp>();
           });
  };
  return op.hasPureTensorSemantics() && op.isAllParallelLoops() &&
         !op.hasIndexSemantics() &&
         llvm::all_of(op.getIndexingMapsArray(), keepsOrder) &&
         llvm::all_of(*op.getBlock(), isSelfContained) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isIdentity() &&
                  !op.payloadUsesValueFromOperand(&init);
         });
}

/// Returns the reassociation that gives an operand indexed by `map` a unit
/// dimension for each loop that it lacks.
static SmallVector<ReassociationIndices> getUnitGroups(AffineMap map) {
  SmallVector<ReassociationIndices> groups(map.getNumResults());
  unsigned dim = 0;
  for (unsigned loop : llvm::seq(map.getNumDims())) {
    if (dim + 1 < groups.size() && map.getDimPosition(dim + 1) == loop)
      ++dim;
    groups[dim].push_back(loop);
  }
  return groups;
}

static FailureOr<SmallVector<Value>> buildLinalgVjp(OpBuilder &builder,
                                                    linalg::LinalgOp op,
                                                    ArrayRef<Value> cotangents,
                                                    ArrayRef<int64_t> wrt) {
  Location loc = op.getLoc();
  // act.map broadcasts between equal ranks only.
  SmallVector<Value> inputs;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    Value input = operand->get();
    AffineMap map = op.getMatchingIndexingMap(operand);
    if (map.getNumResults() != 0 && map.getNumResults() != map.getNumDims()) {
      SmallVector<int64_t> shape(map.getNumDims(), 1);
      for (auto [dim, extent] : llvm::enumerate(op.getShape(operand)))
        shape[map.getDimPosition(dim)] = extent;
      input = tensor::ExpandShapeOp::create(
          builder, loc, cast<ShapedType>(input.getType()).clone(shape), input,
          getUnitGroups(map));
    }
    inputs.push_back(input);
  }

  auto function = [&](ArrayRef<Scalar> elements) {
    Scalar like = findFloat(elements);
    DenseMap<Value, Scalar> values;
    for (auto [argument, element] :
         llvm::zip(op.getBlock()->getArguments(), elements))
      values[argument] = element;
    auto getOperands = [&](Operation &nested) {
      return llvm::map_to_vector(nested.getOperands(), [&](Value operand) {
        if (values.contains(operand))
          return values.lookup(operand);
        return applyToScalars(operand.getDefiningOp(), {}, like).front();
      });
    };
    for (Operation &nested : op.getBlock()->without_terminator())
      for (auto [result, scalar] :
           llvm::zip(nested.getResults(),
                     applyToScalars(&nested, getOperands(nested), like)))
        values[result] = scalar;
    return selectUsed(getOperands(*op.getBlock()->getTerminator()), cotangents);
  };

  // The inits give only their shapes, and so get no gradient.
  ArrayRef<int64_t> inputWrt = wrt.take_while(
      [&](int64_t index) { return index < op.getNumDpsInputs(); });
  SmallVector<Value> gradients(wrt.size());
  if (inputWrt.empty())
    return gradients;
  FailureOr<SmallVector<Value>> built =
      buildMap(builder, loc, cotangents, inputs, inputWrt, function);
  if (failed(built))
    return failure();
  for (auto [index, value, gradient] : llvm::zip(inputWrt, *built, gradients)) {
    gradient = value;
    if (auto expansion = inputs[index].getDefiningOp<tensor::ExpandShapeOp>();
        value && expansion && inputs[index] != op->getOperand(index))
      gradient = tensor::CollapseShapeOp::create(
          builder, loc, value, expansion.getReassociationIndices());
  }
  return gradients;
}

/// Returns the gradient of an op that changes only the type of its operand, or
/// null if `op` is another kind.
static Value buildReshapeVjp(OpBuilder &builder, Operation *op,
                             Value cotangent) {
  Location loc = op->getLoc();
  Value source = op->getOperand(0);
  if (isa<tensor::CastOp>(op))
    return tensor::CastOp::create(builder, loc, source.getType(), cotangent);
  if (auto expansion = dyn_cast<tensor::ExpandShapeOp>(op))
    return tensor::CollapseShapeOp::create(builder, loc, source.getType(),
                                           cotangent,
                                           expansion.getReassociationIndices());
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return tensor::ExpandShapeOp::create(
        builder, loc, source.getType(), cotangent,
        collapse.getReassociationIndices(),
        tensor::getMixedSizes(builder, loc, source));
  return nullptr;
}

FailureOr<SmallVector<Value>> act::buildOpVjp(OpBuilder &builder, Operation *op,
                                              ArrayRef<Value> cotangents,
                                              ArrayRef<int64_t> wrt) {
  Location loc = op->getLoc();
  if (auto formula = dyn_cast<FormulaOpInterface>(op);
      formula && !isa<VjpProviderOpInterface>(op)) {
    return buildMap(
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
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      linalgOp && isBroadcastingMap(linalgOp))
    return buildLinalgVjp(builder, linalgOp, cotangents, wrt);
  if (Value gradient = buildReshapeVjp(builder, op, cotangents.front()))
    return SmallVector<Value>{gradient};

  bool isSplat = isa<tensor::SplatOp>(op);
  if (!isSplat &&
      (!OpTrait::hasElementwiseMappableTraits(op) || isa<arith::BitcastOp>(op)))
    return op->emitOpError("has no derivative rule");
  // A splat's other operands are its extents.
  ValueRange inputs =
      isSplat ? op->getOperands().take_front() : op->getOperands();
  FailureOr<SmallVector<Value>> gradients = buildMap(
      builder, loc, cotangents, inputs, wrt, [&](ArrayRef<Scalar> elements) {
        return selectUsed(applyToScalars(op, elements, findFloat(elements)),
                          cotangents);
      });
  if (succeeded(gradients) && isa<math::ExpOp, math::Exp2Op, math::ExpM1Op>(op))
    absorbOverflow(gradients->front().getDefiningOp<MapOp>());
  return gradients;
}
