//===- ViewOps.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// act.extract_view, act.insert_view and act.tiled_view.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/Formats.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::act;

template <typename Op>
static Window readWindow(Op op) {
  MLIRContext *context = op.getContext();
  return {getMixedValues(op.getStaticOffsets(), op.getOffsets(), context),
          llvm::to_vector(op.getDims()),
          getMixedValues(op.getStaticSizes(), op.getSizes(), context),
          getMixedValues(op.getStaticStrides(), op.getStrides(), context)};
}

template <typename Op, typename... Tensors>
static void buildWithWindow(OpBuilder &builder, OperationState &state,
                            Type type, const Window &window,
                            Tensors... tensors) {
  auto [staticOffsets, offsets] = decomposeMixedValues(window.offsets);
  auto [staticSizes, sizes] = decomposeMixedValues(window.sizes);
  auto [staticStrides, strides] = decomposeMixedValues(window.strides);
  Op::build(builder, state, type, tensors..., offsets, sizes, strides,
            staticOffsets, window.dims, staticSizes, staticStrides);
}

template <typename Op>
static LogicalResult verifyWindow(Op op, ShapedType whole, ShapedType part) {
  if (failed(verifyListOfOperandsOrIntegers(op, "offset", whole.getRank(),
                                            op.getStaticOffsets(),
                                            op.getOffsets())) ||
      failed(verifyListOfOperandsOrIntegers(
          op, "size", part.getRank(), op.getStaticSizes(), op.getSizes())) ||
      failed(verifyListOfOperandsOrIntegers(op, "stride", part.getRank(),
                                            op.getStaticStrides(),
                                            op.getStrides())))
    return failure();
  if (op.getDims().size() != op.getStaticSizes().size() ||
      llvm::any_of(op.getDims(), [&](int64_t dim) {
        return dim < 0 || dim >= whole.getRank();
      }))
    return op.emitOpError()
           << "must name a dimension of " << whole << " for each of the view's";
  if (part.getShape() != op.getStaticSizes() ||
      part.getElementType() != whole.getElementType() ||
      isa<TensorType>(part) != isa<TensorType>(whole))
    return op.emitOpError() << "has a view of type " << part
                            << ", which does not suit its sizes and " << whole;
  return success();
}

void ExtractViewOp::build(OpBuilder &builder, OperationState &state,
                          Value source, const Window &window) {
  SmallVector<int64_t> shape = decomposeMixedValues(window.sizes).first;
  Type type = getElementTypeOrSelf(source);
  if (isa<TensorType>(source.getType()))
    type = RankedTensorType::get(shape, type);
  else
    type = MemRefType::get(
        shape, type,
        StridedLayoutAttr::get(
            type.getContext(), ShapedType::kDynamic,
            SmallVector<int64_t>(shape.size(), ShapedType::kDynamic)));
  buildWithWindow<ExtractViewOp>(builder, state, type, window, source);
}

Window ExtractViewOp::getWindow() { return readWindow(*this); }

LogicalResult ExtractViewOp::verify() {
  return verifyWindow(*this, cast<ShapedType>(getSource().getType()),
                      cast<ShapedType>(getType()));
}

void InsertViewOp::build(OpBuilder &builder, OperationState &state,
                         Value source, Value dest, const Window &window) {
  buildWithWindow<InsertViewOp>(builder, state, dest.getType(), window, source,
                                dest);
}

Window InsertViewOp::getWindow() { return readWindow(*this); }

LogicalResult InsertViewOp::verify() {
  return verifyWindow(*this, getDest().getType(), getSource().getType());
}

void TiledViewOp::build(OpBuilder &builder, OperationState &state, Value tiles,
                        ScaleLayout layout, ArrayRef<OpFoldResult> sizes) {
  auto [shape, dynamic] = decomposeMixedValues(sizes);
  build(builder, state, MemRefType::get(shape, getElementTypeOrSelf(tiles)),
        tiles, layout, dynamic, shape);
}

SmallVector<OpFoldResult> TiledViewOp::getMixedSizes() {
  return getMixedValues(getStaticSizes(), getSizes(), getContext());
}

TiledViewOp TiledViewOp::find(Value memref) {
  while (auto part = memref.getDefiningOp<ExtractViewOp>())
    memref = part.getSource();
  return memref.getDefiningOp<TiledViewOp>();
}

LogicalResult TiledViewOp::verify() {
  ArrayRef<int64_t> sizes = getStaticSizes();
  if (failed(verifyListOfOperandsOrIntegers(*this, "size", getType().getRank(),
                                            sizes, getSizes())))
    return failure();
  MemRefType tiles = getTiles().getType();
  if (sizes.size() < 2 || getType().getShape() != sizes ||
      getType().getElementType() != tiles.getElementType() ||
      failed(verifyCompatibleShape(getTiledShape(getLayout(), sizes),
                                   tiles.getShape())))
    return emitOpError() << "has a view of type " << getType()
                         << ", which does not suit its sizes and " << tiles;
  for (Operation *user : getResult().getUsers())
    if (!isa<KernelOp, ExtractViewOp>(user))
      return emitOpError() << "is only for kernels, but '" << user->getName()
                           << "' uses it";
  return success();
}
