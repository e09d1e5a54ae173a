//===- LinalgVjp.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The gradients of maps and reductions. They are maps and reductions again, and
// so have gradients in their turn.
//
//===----------------------------------------------------------------------===//

#include "OpVjp.h"

#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::act;

void act::passCaptures(linalg::GenericOp op) {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op.getRegion(), captures);
  IRRewriter rewriter(op);
  for (Value value : captures)
    if (value.getType().isIntOrIndexOrFloat() &&
        !value.getDefiningOp<arith::ConstantOp>())
      replaceAllUsesInRegionWith(
          value,
          addInput(rewriter, op, value,
                   AffineMap::get(op.getNumLoops(), 0, op.getContext())),
          op.getRegion());
}

namespace {
/// Differentiates a map as an act.map, whose tensors have one rank and order.
class MapVjp {
public:
  MapVjp(OpBuilder &builder, linalg::GenericOp op)
      : builder(builder), op(op), loc(op.getLoc()) {}

  FailureOr<SmallVector<Value>> build(ArrayRef<Value> cotangents,
                                      ArrayRef<int64_t> wrt);

private:
  /// Returns the loops' extents, with 1 for those that `map` lacks.
  SmallVector<OpFoldResult> getExtents(AffineMap map);
  Value align(OpOperand &input);
  Value buildSteps(linalg::IndexOp index);
  /// Applies the body to an element of each of `inputs`.
  SmallVector<Scalar> evaluate(ArrayRef<Scalar> elements);

  OpBuilder &builder;
  linalg::GenericOp op;
  Location loc;
  /// The operands of the act.map, and the value that each is in the body.
  SmallVector<Value> inputs;
  SmallVector<Value> arguments;
};
} // namespace

SmallVector<OpFoldResult> MapVjp::getExtents(AffineMap map) {
  SmallVector<OpFoldResult> extents = getLoopExtents(builder, op);
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (!map.isFunctionOfDim(loop))
      extent = builder.getIndexAttr(1);
  return extents;
}

/// Returns the type as which an act.map takes elements of `type`.
static Type getTakenType(Type type) {
  if (type.isIndex())
    return IntegerType::get(type.getContext(), 64);
  if (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16)
    return Float32Type::get(type.getContext());
  return type;
}

Value MapVjp::align(OpOperand &input) {
  Value value = input.get();
  AffineMap map = op.getMatchingIndexingMap(&input);
  if (Type taken = getTakenType(getElementTypeOrSelf(value));
      taken != getElementTypeOrSelf(value)) {
    auto convert = [&](OpBuilder &where, Value element) {
      return convertScalarToDtype(where, loc, element, taken,
                                  /*isUnsignedCast=*/false);
    };
    if (!isa<TensorType>(value.getType()))
      return convert(builder, value);
    return buildMap(builder, loc, value, map, getExtents(map), taken,
                    [&](ArrayRef<Scalar> elements) {
                      ScalarBuilder &body = elements.front().getBuilder();
                      return body.wrap(convert(body, elements.front()));
                    });
  }
  bool isInPlace =
      map.getNumResults() == map.getNumDims() &&
      llvm::all_of(llvm::enumerate(map.getResults()), [&](auto index) {
        return index.value() == 0 ||
               index.value() == builder.getAffineDimExpr(index.index());
      });
  return isInPlace || map.getNumResults() == 0
             ? value
             : buildView(builder, loc, value, map, getExtents(map));
}

Value MapVjp::buildSteps(linalg::IndexOp index) {
  AffineMap map = AffineMap::get(op.getNumLoops(), 0,
                                 builder.getAffineDimExpr(index.getDim()));
  Type type = builder.getI64Type();
  return buildMap(builder, loc, {}, {}, getExtents(map), type,
                  [&](ArrayRef<Scalar> elements) {
                    ScalarBuilder &body = elements.front().getBuilder();
                    return body.wrap(arith::IndexCastOp::create(
                        body, type, body.clone(*index)->getResult(0)));
                  });
}

SmallVector<Scalar> MapVjp::evaluate(ArrayRef<Scalar> elements) {
  Scalar like = findFloat(elements);
  ScalarBuilder &body = like.getBuilder();
  DenseMap<Value, Scalar> values;
  for (auto [argument, element] : llvm::zip_equal(arguments, elements))
    values[argument] = argument.getType().isIndex()
                           ? body.wrap(arith::IndexCastOp::create(
                                 body, argument.getType(), element.getValue()))
                           : element;
  auto getOperands = [&](Operation &nested) {
    return llvm::map_to_vector(nested.getOperands(), [&](Value operand) {
      if (values.contains(operand))
        return values.lookup(operand);
      return applyToScalars(operand.getDefiningOp(), {}, like).front();
    });
  };
  for (Operation &nested : op.getBody()->without_terminator())
    if (!isa<linalg::IndexOp>(nested))
      for (auto [result, scalar] :
           llvm::zip(nested.getResults(),
                     applyToScalars(&nested, getOperands(nested), like)))
        values[result] = scalar;
  return getOperands(op.getBody()->back());
}

FailureOr<SmallVector<Value>> MapVjp::build(ArrayRef<Value> cotangents,
                                            ArrayRef<int64_t> wrt) {
  // The inits give only their shapes, and so get no gradient.
  SmallVector<Value> gradients(wrt.size());
  wrt = wrt.take_while(
      [&](int64_t index) { return index < op.getNumDpsInputs(); });
  if (wrt.empty())
    return gradients;
  for (int64_t index : wrt)
    if (!picksLoops(op.getIndexingMapsArray()[index]))
      return op.emitOpError("has no derivative rule for a diagonal");

  for (OpOperand *input : op.getDpsInputOperands()) {
    inputs.push_back(align(*input));
    arguments.push_back(op.getMatchingBlockArgument(input));
  }
  for (auto index : op.getBody()->getOps<linalg::IndexOp>()) {
    inputs.push_back(buildSteps(index));
    arguments.push_back(index);
  }
  FailureOr<SmallVector<Value>> built = buildScalarVjp(
      builder, loc, cotangents, inputs, wrt, [&](ArrayRef<Scalar> elements) {
        return selectUsed(evaluate(elements), cotangents);
      });
  if (failed(built))
    return failure();

  for (auto [index, aligned, gradient] : llvm::zip(wrt, *built, gradients)) {
    Value input = op->getOperand(index);
    gradient = aligned;
    if (aligned && inputs[index] != input)
      gradient =
          castTo(builder,
                 buildView(builder, loc, aligned,
                           invertPicking(op.getIndexingMapsArray()[index]),
                           tensor::getMixedSizes(builder, loc, input)),
                 input.getType());
  }
  return gradients;
}

/// Returns the gradient of the terms of the reduction `op`.
static Value buildReductionVjp(OpBuilder &builder, linalg::GenericOp op,
                               Value cotangent) {
  Location loc = op.getLoc();
  Value terms = op.getInputs().front(), result = op.getResult(0);
  AffineMap all = op.getIndexingMapsArray()[0],
            kept = op.getIndexingMapsArray()[1];
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, loc, terms);
  // `body` takes a term, and then an element of each of `others`.
  using Body = function_ref<Scalar(ArrayRef<Scalar>)>;
  auto map = [&](ValueRange others, Body body) {
    SmallVector<Value> inputs = {terms};
    llvm::append_range(inputs, others);
    SmallVector<AffineMap> maps(inputs.size(), kept);
    maps.front() = all;
    return buildMap(builder, loc, inputs, maps, extents,
                    getElementTypeOrSelf(terms), body);
  };
  auto reduce = [&](Value points, function_ref<Scalar(Scalar, Scalar)> combine,
                    double start) {
    return buildReduction(
        builder, loc, points, kept,
        applyPermutationMap(kept, ArrayRef(extents)), combine,
        builder.getFloatAttr(getElementTypeOrSelf(terms), start));
  };
  auto toNumber = [](Scalar truth, Scalar like) {
    return select(truth, like.constant(1), like.constant(0));
  };

  Operation *combiner = getCombiner(op);
  if (isa<arith::AddFOp>(combiner))
    return buildView(builder, loc, cotangent, kept, extents);

  if (isa<arith::MulFOp>(combiner)) {
    // Each gets the product of the others, which no quotient gives for a zero.
    Value zeros = reduce(
        map({}, [&](auto x) { return toNumber(x[0] == 0, x[0]); }), add, 0);
    Value rest = reduce(
        map({},
            [](auto x) { return select(x[0] == 0, x[0].constant(1), x[0]); }),
        [](Scalar lhs, Scalar rhs) { return lhs * rhs; }, 1);
    return map({cotangent, result, zeros, rest}, [&](ArrayRef<Scalar> x) {
      Scalar divisor = select(x[0] == 0, x[0].constant(1), x[0]);
      return x[1] * select(x[0] == 0, x[4] * toNumber(x[3] == 1, x[0]),
                           x[2] / divisor);
    });
  }

  auto isChosen = [](Scalar term, Scalar extremum) {
    return compare(arith::CmpFPredicate::OEQ, term, extremum);
  };
  Value ties = reduce(
      map(result, [&](auto x) { return toNumber(isChosen(x[0], x[1]), x[0]); }),
      add, 0);
  return map({cotangent, result, ties}, [&](ArrayRef<Scalar> x) {
    return select(isChosen(x[0], x[2]), x[1] / x[3],
                  select(isNaN(x[2]), x[2], x[0].constant(0)));
  });
}

FailureOr<SmallVector<Value>> act::buildGenericVjp(OpBuilder &builder,
                                                   linalg::GenericOp op,
                                                   ArrayRef<Value> cotangents,
                                                   ArrayRef<int64_t> wrt) {
  if (getCombiner(op)) {
    // Its init is a constant.
    SmallVector<Value> gradients(wrt.size());
    if (wrt.front() == 0)
      gradients.front() =
          castTo(builder, buildReductionVjp(builder, op, cotangents[0]),
                 op.getInputs().front().getType());
    return gradients;
  }
  auto isScalarOp = [](Operation &nested) {
    return nested.getNumRegions() == 0 && !isa<arith::BitcastOp>(nested) &&
           llvm::all_of(nested.getOperandTypes(),
                        [](Type type) { return type.isIntOrIndexOrFloat(); });
  };
  if (!isMap(op) || !llvm::all_of(*op.getBody(), isScalarOp))
    return op.emitOpError("has no derivative rule");
  return MapVjp(builder, op).build(cotangents, wrt);
}
