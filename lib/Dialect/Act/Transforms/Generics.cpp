//===- Generics.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Recognises and builds maps and reductions.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Transforms/Generics.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::act;
using utils::IteratorType;

bool act::isMap(linalg::GenericOp op) {
  auto isPlain = [&](OpOperand *input) {
    return llvm::all_of(
        llvm::zip_equal(op.getMatchingIndexingMap(input).getResults(),
                        op.getShape(input)),
        [](auto pair) {
          auto [index, extent] = pair;
          return isa<AffineDimExpr>(index) || (index == 0 && extent == 1);
        });
  };
  return op && op.hasPureTensorSemantics() && op.isAllParallelLoops() &&
         llvm::all_of(op.getDpsInputOperands(), isPlain) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isIdentity() &&
                  !op.payloadUsesValueFromOperand(&init);
         });
}

static bool isIdempotent(Operation *op) {
  return isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
             arith::MinUIOp, arith::AndIOp, arith::OrIOp>(op);
}

bool act::isCombiner(Operation *op) {
  return op &&
         (isIdempotent(op) || isa<arith::AddFOp, arith::MulFOp, arith::AddIOp,
                                  arith::MulIOp, arith::XOrIOp>(op));
}

Operation *act::getCombiner(linalg::GenericOp op) {
  if (!op || !op.hasPureTensorSemantics() || op.getNumDpsInputs() != 1 ||
      op.getNumResults() != 1 || op.getBody()->getOperations().size() != 2)
    return nullptr;
  Operation *combiner = op.getBody()->back().getOperand(0).getDefiningOp();
  if (!isCombiner(combiner) ||
      !llvm::all_of(op.getBody()->getArguments(), [&](Value argument) {
        return llvm::is_contained(combiner->getOperands(), argument);
      }))
    return nullptr;

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto isBefore = [](AffineExpr lhs, AffineExpr rhs) {
    return cast<AffineDimExpr>(lhs).getPosition() <
           cast<AffineDimExpr>(rhs).getPosition();
  };
  TypedAttr start = getFillValue(op.getDpsInits()[0]);
  Type type = combiner->getResultTypes()[0];
  if (!start || !maps[0].isIdentity() || !maps[1].isProjectedPermutation() ||
      !llvm::is_sorted(maps[1].getResults(), isBefore) ||
      !type.isIntOrFloat() ||
      !llvm::is_contained({32U, 64U}, type.getIntOrFloatBitWidth()))
    return nullptr;
  bool isNeutral = isa<arith::AddFOp>(combiner)
                       ? matchPattern(start, m_AnyZeroFloat())
                       : start == arith::getNeutralElement(combiner);
  return isNeutral || isIdempotent(combiner) ? combiner : nullptr;
}

TypedAttr act::getFillValue(Value tensor) {
  Value filler = tensor;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>()) {
    filler = fill.value();
  } else if (auto splat = tensor.getDefiningOp<tensor::SplatOp>()) {
    filler = splat.getInput();
  } else if (auto map = tensor.getDefiningOp<linalg::GenericOp>(); isMap(map)) {
    filler = map.getBody()->back().getOperand(
        cast<OpResult>(tensor).getResultNumber());
    auto argument = dyn_cast<BlockArgument>(filler);
    if (argument && argument.getOwner() == map.getBody())
      filler = map.getMatchingOpOperand(argument)->get();
  }
  TypedAttr number;
  if (!matchPattern(filler, m_Constant(&number)))
    return nullptr;
  if (auto splat = dyn_cast<SplatElementsAttr>(number))
    number = splat.getSplatValue<TypedAttr>();
  return number.getType() == getElementTypeOrSelf(tensor) ? number : nullptr;
}

AffineMap act::getBroadcastMap(Type type, ArrayRef<int64_t> shape) {
  Builder builder(type.getContext());
  SmallVector<AffineExpr> indices;
  unsigned loop = shape.size() - getShape(type).size();
  for (int64_t extent : getShape(type)) {
    indices.push_back(extent == 1 && shape[loop] != 1
                          ? builder.getAffineConstantExpr(0)
                          : builder.getAffineDimExpr(loop));
    ++loop;
  }
  return AffineMap::get(shape.size(), 0, indices, type.getContext());
}

AffineMap act::getRowMap(MLIRContext *context, unsigned rank) {
  return AffineMap::getMultiDimIdentityMap(rank, context).dropResult(rank - 1);
}

/// Returns the extent of `loop` from the first operand that it indexes.
static OpFoldResult findExtent(OpBuilder &builder, linalg::GenericOp op,
                               unsigned loop) {
  if (int64_t known = op.getStaticLoopRanges()[loop];
      ShapedType::isStatic(known))
    return builder.getIndexAttr(known);
  // The last inputs are those that an op has in common with its VJP.
  SmallVector<OpOperand *> operands = op.getDpsInputOperands();
  std::reverse(operands.begin(), operands.end());
  llvm::append_range(operands,
                     llvm::make_pointer_range(op.getDpsInitsMutable()));
  for (OpOperand *operand : operands)
    if (auto dim = op.getMatchingIndexingMap(operand).getResultPosition(
            builder.getAffineDimExpr(loop)))
      return tensor::getMixedSize(builder, op.getLoc(), operand->get(), *dim);
  llvm_unreachable("the verifier has found an operand for each loop");
}

SmallVector<OpFoldResult> act::getLoopExtents(OpBuilder &builder,
                                              linalg::GenericOp op) {
  return llvm::map_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
    return findExtent(builder, op, loop);
  });
}

/// Builds a generic with one result. `body` takes the init's element last.
static Value buildGeneric(OpBuilder &builder, Location loc, ValueRange inputs,
                          Value init, ArrayRef<AffineMap> maps,
                          function_ref<Scalar(ArrayRef<Scalar>)> body) {
  SmallVector<IteratorType> iterators;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? IteratorType::parallel
                            : IteratorType::reduction);
  return linalg::GenericOp::create(
             builder, loc, init.getType(), inputs, init, maps, iterators,
             [&](OpBuilder &nested, Location, ValueRange args) {
               ScalarBuilder scalars(loc, nested,
                                     ScalarBuilder::Arithmetic::Rounded);
               Value result = body(scalars.wrap(args));
               linalg::YieldOp::create(scalars, result);
             })
      .getResult(0);
}

Value act::buildMap(OpBuilder &builder, Location loc, ValueRange inputs,
                    ArrayRef<AffineMap> maps, ArrayRef<OpFoldResult> extents,
                    Type elementType,
                    function_ref<Scalar(ArrayRef<Scalar>)> body) {
  SmallVector<AffineMap> allMaps(maps);
  allMaps.push_back(builder.getMultiDimIdentityMap(extents.size()));
  Value init = tensor::EmptyOp::create(builder, loc, extents, elementType);
  return buildGeneric(builder, loc, inputs, init, allMaps, body);
}

bool act::picksLoops(AffineMap map) {
  return map.dropZeroResults().isProjectedPermutation();
}

AffineMap act::invertPicking(AffineMap map) {
  MLIRContext *context = map.getContext();
  SmallVector<AffineExpr> results(map.getNumDims(),
                                  getAffineConstantExpr(0, context));
  for (auto [position, index] : llvm::enumerate(map.getResults()))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      results[loop.getPosition()] = getAffineDimExpr(position, context);
  return AffineMap::get(map.getNumResults(), 0, results, context);
}

Value act::buildView(OpBuilder &builder, Location loc, Value source,
                     AffineMap map, ArrayRef<OpFoldResult> extents) {
  return buildMap(builder, loc, source, map, extents,
                  getElementTypeOrSelf(source),
                  [](ArrayRef<Scalar> elements) { return elements.front(); });
}

/// Returns the values of `block` that `value` needs, each after those that it
/// needs. The order depends on that value's expression alone, so that an op and
/// its VJP get generics that CSE can merge.
static SetVector<Value> getSlice(Block *block, Value value) {
  SetVector<Value> slice;
  SmallVector<Value> stack = {value};
  auto isMissing = [&](Value other) {
    return other.getParentBlock() == block && !slice.contains(other);
  };
  while (!stack.empty()) {
    Operation *op = stack.back().getDefiningOp();
    ValueRange operands =
        op && op->getBlock() == block ? op->getOperands() : ValueRange();
    if (auto missing = llvm::find_if(operands, isMissing);
        missing != operands.end())
      stack.push_back(*missing);
    else if (Value done = stack.pop_back_val(); isMissing(done))
      slice.insert(done);
  }
  return slice;
}

Value act::buildMapOf(OpBuilder &builder, linalg::GenericOp op, Value value,
                      ArrayRef<OpFoldResult> extents) {
  SetVector<Value> slice = getSlice(op.getBody(), value);
  SmallVector<Value> arguments, inputs;
  SmallVector<AffineMap> maps;
  for (Value needed : slice) {
    if (auto argument = dyn_cast<BlockArgument>(needed)) {
      OpOperand *operand = op.getMatchingOpOperand(argument);
      arguments.push_back(argument);
      inputs.push_back(operand->get());
      maps.push_back(op.getMatchingIndexingMap(operand));
    }
  }
  return buildMap(builder, op.getLoc(), inputs, maps, extents, value.getType(),
                  [&](ArrayRef<Scalar> elements) {
                    ScalarBuilder &body = elements.front().getBuilder();
                    IRMapping mapping;
                    for (auto [argument, element] :
                         llvm::zip(arguments, elements))
                      mapping.map(argument, element.getValue());
                    for (Value needed : slice)
                      if (!mapping.contains(needed))
                        body.clone(*needed.getDefiningOp(), mapping);
                    return body.wrap(mapping.lookupOrDefault(value));
                  });
}

Value act::buildReduction(OpBuilder &builder, Location loc, Value terms,
                          AffineMap kept, ArrayRef<OpFoldResult> extents,
                          function_ref<Scalar(Scalar, Scalar)> combine,
                          TypedAttr start) {
  Type type = getElementTypeOrSelf(terms);
  Value first = arith::ConstantOp::create(
      builder, loc, start ? start : builder.getZeroAttr(type));
  Value empty = tensor::EmptyOp::create(builder, loc, extents, type);
  Value init = linalg::FillOp::create(builder, loc, first, empty).getResult(0);
  return buildGeneric(
      builder, loc, terms, init,
      {builder.getMultiDimIdentityMap(kept.getNumDims()), kept},
      [&](ArrayRef<Scalar> args) { return combine(args[1], args[0]); });
}

Value act::addInput(RewriterBase &rewriter, linalg::GenericOp generic,
                    Value tensor, AffineMap map) {
  unsigned position = generic.getNumDpsInputs();
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  maps.insert(maps.begin() + position, map);
  rewriter.modifyOpInPlace(generic, [&] {
    generic.getInputsMutable().append(tensor);
    generic.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    generic.getBody()->insertArgument(position, getElementTypeOrSelf(tensor),
                                      tensor.getLoc());
  });
  return generic.getBody()->getArgument(position);
}

Value act::castTo(OpBuilder &builder, Value tensor, Type type) {
  return tensor.getType() == type
             ? tensor
             : tensor::CastOp::create(builder, tensor.getLoc(), type, tensor);
}
