//===- StructureOps.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// act.split, its VJP, act.live_rows and act.map.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

//===----------------------------------------------------------------------===//
// SplitOp and SplitVjpOp
//===----------------------------------------------------------------------===//

static LogicalResult verifyParts(Operation *op, RankedTensorType packed,
                                 TypeRange parts) {
  if (packed.getRank() == 0)
    return op->emitOpError("cannot split a tensor of rank 0");
  int64_t width = packed.getShape().back();
  if (ShapedType::isStatic(width) && width % 2 != 0)
    return op->emitOpError() << "cannot split the odd width " << width;
  RankedTensorType expected = getSplitPartType(packed);
  for (Type part : parts)
    if (getElementTypeOrSelf(part) != expected.getElementType() ||
        failed(verifyCompatibleShape(part, expected)))
      return op->emitOpError() << "has a part of type " << part << ", but "
                               << packed << " splits into " << expected;
  return success();
}

LogicalResult SplitOp::verify() {
  return verifyParts(*this, getPacked().getType(), getResultTypes());
}

LogicalResult SplitOp::fold(FoldAdaptor adaptor,
                            SmallVectorImpl<OpFoldResult> &results) {
  auto pack = getPacked().getDefiningOp<SplitVjpOp>();
  if (!pack || pack.getLayout() != getLayout() ||
      pack.getFirst().getType() != getFirst().getType() ||
      pack.getSecond().getType() != getSecond().getType())
    return failure();
  results.append({pack.getFirst(), pack.getSecond()});
  return success();
}

LogicalResult SplitOp::reifyResultShapes(OpBuilder &builder,
                                         ReifiedRankedShapedTypeDims &shapes) {
  SmallVector<OpFoldResult> extents =
      reifySplitPartShape(builder, getLoc(), getPacked());
  for (Type type : getResultTypes())
    shapes.push_back(fitExtentsToType(builder, getLoc(), extents, type));
  return success();
}

SmallVector<Value> SplitOp::buildVjp(OpBuilder &builder, ValueRange cotangents,
                                     ArrayRef<int64_t> wrt) {
  return {SplitVjpOp::create(builder, getLoc(), getPacked().getType(),
                             cotangents[0], cotangents[1], getPacked(),
                             getLayout(), /*wrt=*/nullptr)};
}

LogicalResult SplitVjpOp::verify() {
  if (getWrt() && *getWrt() != ArrayRef<int64_t>(0))
    return emitOpError("has one forward operand, so 'wrt' can only be [0]");
  if (getType() != getPacked().getType())
    return emitOpError() << "gradient has type " << getType()
                         << " but must have its operand's type, "
                         << getPacked().getType();
  return verifyParts(*this, getPacked().getType(),
                     {getFirst().getType(), getSecond().getType()});
}

LogicalResult
SplitVjpOp::reifyResultShapes(OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getPacked()));
  return success();
}

SmallVector<Value> SplitVjpOp::buildVjp(OpBuilder &builder,
                                        ValueRange cotangents,
                                        ArrayRef<int64_t> wrt) {
  auto parts =
      SplitOp::create(builder, getLoc(), getFirst().getType(),
                      getSecond().getType(), cotangents.front(), getLayout());
  // The packed operand gives only its shape, and so gets no gradient.
  return llvm::map_to_vector(wrt, [&](int64_t index) -> Value {
    return index < 2 ? parts.getResult(index) : Value();
  });
}

//===----------------------------------------------------------------------===//
// LiveRowsOp
//===----------------------------------------------------------------------===//

LogicalResult LiveRowsOp::verify() {
  if (getType().getRank() < 2)
    return emitOpError() << "needs an input of shape [experts, tokens, ...], "
                            "but has one of rank "
                         << getType().getRank();
  int64_t numExperts = getType().getDimSize(0);
  int64_t numCounts = getCounts().getType().getDimSize(0);
  if (failed(verifyCompatibleDims({numExperts, numCounts})))
    return emitOpError() << "has " << numCounts << " counts for " << numExperts
                         << " experts";
  return success();
}

LogicalResult
LiveRowsOp::reifyResultShapes(OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

//===----------------------------------------------------------------------===//
// MapOp
//===----------------------------------------------------------------------===//

LogicalResult MapOp::verify() {
  if (getNumResults() == 0 || getLike().size() != getNumResults())
    return emitOpError() << "needs at least one result, and an entry in 'like' "
                            "for each";
  for (auto [index, type] : llvm::zip_equal(getLike(), getResultTypes())) {
    if (index < 0 || index >= getNumOperands())
      return emitOpError() << "'like' names operand " << index << " of "
                           << getNumOperands();
    Type source = getOperand(index).getType();
    if (getShape(type) != getShape(source))
      return emitOpError() << "result type " << type
                           << " does not have the shape of " << source;
  }
  return detail::verifyBroadcast(
      *this, getInputs(),
      [](unsigned index) { return "operand " + std::to_string(index); },
      /*firstColumnwise=*/0);
}

LogicalResult MapOp::verifyRegions() {
  Type computeType = getComputeType(getOperandTypes(), getResultTypes());
  SmallVector<Type> arguments =
      llvm::map_to_vector(getOperandTypes(), [&](Type type) {
        Type element = getElementTypeOrSelf(type);
        return isa<FloatType>(element) ? computeType : element;
      });
  if (!llvm::equal(getBody()->getArgumentTypes(), arguments))
    return emitOpError() << "region must take (" << arguments << ")";
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  SmallVector<Type> results(getNumResults(), computeType);
  if (!yield || !llvm::equal(yield.getOperandTypes(), results))
    return emitOpError() << "region must end in an 'act.yield' of (" << results
                         << ")";
  for (Operation &op : *getBody())
    if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0)
      return op.emitOpError("cannot be part of a formula, which has neither "
                            "side effects nor regions");
  for (Operation &op : *getBody())
    if (op.hasTrait<SeesRow>() && getBroadcastShape(getOperandTypes()).empty())
      return emitOpError() << "has rank 0, and so no row for '" << op.getName()
                           << "'";
  return success();
}

Value MapOp::getShapeSource(unsigned index) {
  return getOperand(getLike()[index]);
}

Scalar MapOp::buildFormula(unsigned index, ArrayRef<Scalar> elements) {
  ScalarBuilder &builder = elements.front().getBuilder();
  IRMapping mapping;
  for (auto [argument, element] :
       llvm::zip_equal(getBody()->getArguments(), elements))
    mapping.map(Value(argument),
                element.convertTo(argument.getType()).getValue());
  for (Operation &op : getBody()->without_terminator())
    builder.clone(op, mapping);
  return builder.wrap(mapping.lookup(getBody()->back().getOperand(index)));
}
