//===- Generics.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The two forms of linalg.generic that the conversion builds: maps and
// reductions.
//
//===----------------------------------------------------------------------===//

#include "Generics.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;
using utils::IteratorType;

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

Value act::buildReduction(OpBuilder &builder, Location loc, Value terms,
                          AffineMap kept, ArrayRef<OpFoldResult> extents,
                          Scalar (*combine)(Scalar, Scalar)) {
  Type type = getElementTypeOrSelf(terms);
  Value zero =
      arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
  Value empty = tensor::EmptyOp::create(builder, loc, extents, type);
  Value zeros = linalg::FillOp::create(builder, loc, zero, empty).getResult(0);
  return buildGeneric(
      builder, loc, terms, zeros,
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
