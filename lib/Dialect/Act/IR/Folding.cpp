//===- Folding.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Constant folding. A formula is evaluated in f64 by its ops' own folders, and
// rounded once.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/CommonFolders.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;

/// Every intermediate becomes an attribute that lives as long as the context,
/// so larger tensors are left to run time unless they are splats.
static constexpr int64_t kMaxFoldedElements = 4096;

static APFloat roundTo(Type type, double value) {
  APFloat result(value);
  bool losesInfo = false;
  result.convert(cast<FloatType>(type).getFloatSemantics(),
                 APFloat::rmNearestTiesToEven, &losesInfo);
  return result;
}

static OpFoldResult foldPrimitive(Attribute operand,
                                  double (*function)(double)) {
  auto attr = dyn_cast_if_present<FloatAttr>(operand);
  if (!attr)
    return {};
  return FloatAttr::get(
      attr.getType(),
      roundTo(attr.getType(), function(attr.getValueAsDouble())));
}

OpFoldResult ExpOp::fold(FoldAdaptor adaptor) {
  return foldPrimitive(adaptor.getOperand(), std::exp);
}

OpFoldResult SigmoidOp::fold(FoldAdaptor adaptor) {
  return foldPrimitive(adaptor.getOperand(), [](double x) {
    return std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x)));
  });
}

OpFoldResult NormalCdfOp::fold(FoldAdaptor adaptor) {
  return foldPrimitive(adaptor.getOperand(), [](double x) {
    return std::erfc(-x * llvm::numbers::inv_sqrt2) / 2;
  });
}

OpFoldResult NormalPdfOp::fold(FoldAdaptor adaptor) {
  return foldPrimitive(adaptor.getOperand(), [](double x) {
    return std::exp(-x * x / 2) * llvm::numbers::inv_sqrt2 *
           llvm::numbers::inv_sqrtpi;
  });
}

OpFoldResult DampOp::fold(FoldAdaptor adaptor) {
  return constFoldBinaryOp<FloatAttr, APFloat, void>(
      adaptor.getOperands(), [](const APFloat &a, const APFloat &b) {
        APFloat product = a * b;
        return product.isNaN() && b.isZero() ? b : product;
      });
}

/// Returns the value of `result` when the arguments of `block` are `arguments`.
static std::optional<double> evaluate(Block &block, Value result,
                                      ArrayRef<double> arguments) {
  DenseMap<Value, Attribute> values;
  for (auto [argument, value] :
       llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = FloatAttr::get(argument.getType(), value);
  for (Operation &op : block) {
    SmallVector<Attribute> operands =
        llvm::map_to_vector(op.getOperands(), [&](Value operand) {
          return values.lookup(operand);
        });
    SmallVector<OpFoldResult> folded;
    if (failed(op.fold(operands, folded)) || folded.size() != 1)
      return std::nullopt;
    auto same = dyn_cast<Value>(folded.front());
    Attribute value = same ? values.lookup(same) : cast<Attribute>(folded[0]);
    values[op.getResult(0)] = value;
  }
  return cast<FloatAttr>(values.lookup(result)).getValueAsDouble();
}

/// Returns where `point` of the broadcast shape falls in a value of `type`.
static int64_t getPosition(Type type, ArrayRef<int64_t> point) {
  int64_t position = 0;
  for (auto [extent, index] :
       llvm::zip_equal(getAlignedShape(type, point.size()), point))
    position = position * extent + (extent == 1 ? 0 : index);
  return position;
}

static double getElement(Attribute operand, ArrayRef<int64_t> point) {
  if (auto scalar = dyn_cast<FloatAttr>(operand))
    return scalar.getValueAsDouble();
  auto tensor = cast<DenseElementsAttr>(operand);
  return FloatAttr::getValueAsDouble(
      tensor.getValues<APFloat>()[getPosition(tensor.getType(), point)]);
}

Attribute act::detail::foldFormula(FormulaOpInterface op, unsigned index,
                                   ArrayRef<Attribute> operands) {
  if (!llvm::all_of(operands, [](Attribute operand) {
        return isa_and_present<FloatAttr, DenseFPElementsAttr>(operand);
      }))
    return {};
  // Folding would hide the error that lowering gives.
  if (findNegativeConstant(op))
    return {};
  Type type = op->getResultTypes()[index];
  if (ShapedType::isDynamicShape(getShape(type)))
    return {};

  SmallVector<int64_t> shape = getBroadcastShape(op->getOperandTypes());
  bool isSplat =
      llvm::all_of(operands, llvm::IsaPred<FloatAttr, SplatElementsAttr>);
  int64_t numPoints = ShapedType::getNumElements(shape);
  int64_t numElements = ShapedType::getNumElements(getShape(type));
  if (numPoints == 0 || (!isSplat && numPoints > kMaxFoldedElements))
    return {};

  Block block;
  ScalarBuilder builder(op.getLoc(), OpBuilder(op.getContext()),
                        ScalarBuilder::Arithmetic::Real);
  builder.setInsertionPointToStart(&block);
  for (size_t i = 0; i < operands.size(); ++i)
    block.addArgument(builder.getF64Type(), op.getLoc());
  Value formula = op.buildFormula(index, builder.wrap(block.getArguments()));

  // One point stands for all those of a splat. -0 is the identity of addition.
  SmallVector<double> sums(isSplat ? 1 : numElements, -0.0);
  int64_t termsPerPoint = isSplat ? numPoints / numElements : 1;
  SmallVector<int64_t> strides = computeStrides(shape);
  for (int64_t linear : llvm::seq(isSplat ? 1 : numPoints)) {
    SmallVector<int64_t> point = delinearize(linear, strides);
    std::optional<double> term = evaluate(
        block, formula, llvm::map_to_vector(operands, [&](Attribute operand) {
          return getElement(operand, point);
        }));
    if (!term)
      return {};
    sums[getPosition(type, point)] += *term * termsPerPoint;
  }

  SmallVector<APFloat> elements = llvm::map_to_vector(sums, [&](double sum) {
    return roundTo(getElementTypeOrSelf(type), sum);
  });
  if (auto tensorType = dyn_cast<RankedTensorType>(type))
    return DenseElementsAttr::get(tensorType, elements);
  return FloatAttr::get(type, elements.front());
}

LogicalResult
act::detail::foldFormulas(FormulaOpInterface op, ArrayRef<Attribute> operands,
                          SmallVectorImpl<OpFoldResult> &results) {
  SmallVector<OpFoldResult> folded;
  for (unsigned index : llvm::seq(op->getNumResults())) {
    folded.push_back(foldFormula(op, index, operands));
    if (!folded.back())
      return failure();
  }
  llvm::append_range(results, folded);
  return success();
}
