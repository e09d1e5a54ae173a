//===- ShapeInference.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Infers the shapes of results from those of the operands, which a host may
// know better than their types say. An element type that the op leaves free is
// null, which is why the ops have no InferTypeOpInterface.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

using Shapes = SmallVectorImpl<ShapedTypeComponents>;

/// Appends the shape and the element type of each of `types` that `positions`
/// names. A scalar has no dimensions.
static LogicalResult inferLike(TypeRange types, ArrayRef<int64_t> positions,
                               Shapes &shapes) {
  for (size_t position : positions) {
    if (position >= types.size())
      return failure();
    shapes.emplace_back(getShape(types[position]),
                        getElementTypeOrSelf(types[position]));
  }
  return success();
}

static LogicalResult infer(SplitOp::Adaptor, TypeRange types, Shapes &shapes) {
  if (getShape(types[0]).empty())
    return failure();
  shapes.append(
      2, cast<ShapedType>(getSplitPartType(cast<RankedTensorType>(types[0]))));
  return success();
}

static LogicalResult infer(SplitVjpOp::Adaptor, TypeRange types,
                           Shapes &shapes) {
  return inferLike(types, 2, shapes);
}

static LogicalResult infer(LiveRowsOp::Adaptor, TypeRange types,
                           Shapes &shapes) {
  return inferLike(types, 0, shapes);
}

static LogicalResult infer(MapOp::Adaptor op, TypeRange types, Shapes &shapes) {
  if (!op.getLikeAttr() || failed(inferLike(types, op.getLike(), shapes)))
    return failure();
  for (ShapedTypeComponents &shape : shapes)
    shape = ShapedTypeComponents(shape.getDims());
  return success();
}

static LogicalResult infer(QuantizeOp::Adaptor op, TypeRange types,
                           Shapes &shapes) {
  SmallVector<int64_t> shape(getShape(types[0]));
  shapes.emplace_back(shape);
  if (!op.getPerToken() && !op.getGroup())
    return success();
  if (shape.empty() || op.getGroup() == 0U)
    return failure();
  if (!op.getGroup())
    shape.back() = 1;
  else if (ShapedType::isStatic(shape.back()))
    shape.back() /= *op.getGroup();
  shapes.emplace_back(shape);
  return success();
}

static LogicalResult infer(TileScalesOp::Adaptor op, TypeRange types,
                           Shapes &shapes) {
  if (getShape(types[0]).size() < 2 || !op.getLayoutAttr())
    return failure();
  shapes.emplace_back(getTiledShape(op.getLayout(), getShape(types[0])),
                      getElementTypeOrSelf(types[0]));
  return success();
}

template <typename Adaptor>
using CotangentOf = decltype(std::declval<Adaptor>().getCotangent());

template <typename Op>
using ApplyFormulaOf = decltype(&Op::applyFormula);

/// Infers for the two ops of an `Act_Activation` record.
template <typename Adaptor>
static LogicalResult inferFormula(Adaptor op, TypeRange types, Shapes &shapes,
                                  bool isPerRow) {
  if constexpr (llvm::is_detected<CotangentOf, Adaptor>::value)
    return inferLike(types.drop_front(),
                     act::detail::resolveWrt(op.getWrt(), op.getInputs()),
                     shapes);
  SmallVector<int64_t> shape = getBroadcastShape(types);
  if (isPerRow && !shape.empty())
    shape.back() = 1;
  shapes.emplace_back(shape);
  return success();
}

/// Returns the types of `operands`, with the shapes that the caller knows.
static FailureOr<SmallVector<Type>> getKnownTypes(ValueShapeRange operands) {
  SmallVector<Type> types(operands.getValues().getTypes());
  for (auto [index, type] : llvm::enumerate(types)) {
    if (!isa<ShapedType>(type))
      continue;
    ShapeAdaptor shape = operands.getShape(index);
    if (!shape.hasRank())
      return failure();
    type = RankedTensorType::get(ShapedTypeComponents(shape).getDims(),
                                 getElementTypeOrSelf(type));
  }
  return types;
}

namespace {
template <typename Op>
struct Model : InferShapedTypeOpInterface::ExternalModel<Model<Op>, Op> {
  static LogicalResult
  inferReturnTypeComponents(MLIRContext *, std::optional<Location> loc,
                            ValueShapeRange operands, DictionaryAttr attributes,
                            OpaqueProperties properties, RegionRange regions,
                            Shapes &shapes) {
    typename Op::Adaptor adaptor(operands.getValues(), attributes, properties,
                                 regions);
    FailureOr<SmallVector<Type>> types = getKnownTypes(operands);
    auto inferAny = [&] {
      if constexpr (llvm::is_detected<ApplyFormulaOf, Op>::value)
        return inferFormula(adaptor, *types, shapes,
                            Op::template hasTrait<OnePerRow>());
      else
        return infer(adaptor, *types, shapes);
    };
    if (failed(types) || types->empty() || failed(inferAny()))
      return emitOptionalError(loc, "cannot infer the shapes of '",
                               Op::getOperationName(),
                               "' from unranked or invalid operands");
    return success();
  }
};
} // namespace

/// The ops on tensors are those that reify their shapes.
template <typename Op>
static void attachIfOnTensors(MLIRContext &context) {
  if constexpr (Op::template hasTrait<
                    ReifyRankedShapedTypeOpInterface::Trait>())
    Op::template attachInterface<Model<Op>>(context);
}

template <typename... Ops>
static void attachToEach(MLIRContext &context) {
  (attachIfOnTensors<Ops>(context), ...);
}

void act::detail::attachShapeInference(MLIRContext &context) {
  attachToEach<
#define GET_OP_LIST
#include "act/Dialect/Act/IR/ActOps.cpp.inc"
      >(context);
}
