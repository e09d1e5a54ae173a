//===- Rows.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads broadcasts, reductions and views in terms of rows.
//
//===----------------------------------------------------------------------===//

#include "Rows.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;
using namespace mlir::act::rows;
using linalg::LinalgOp;

AffineMap rows::toMap(Spread spread, MLIRContext *context) {
  SmallVector<unsigned, 2> dims;
  if (spread == Spread::Whole || spread == Spread::PerRow)
    dims.push_back(0);
  if (spread == Spread::Whole || spread == Spread::PerColumn)
    dims.push_back(1);
  return AffineMap::getMultiDimMapWithTargets(2, dims, context);
}

Spread rows::toSpread(AffineMap map) {
  if (!map || map.getNumResults() == 0)
    return Spread::Other;
  if (map.getNumResults() == 2)
    return Spread::Whole;
  return map.isFunctionOfDim(0) ? Spread::PerRow : Spread::PerColumn;
}

/// Returns the loops of more than one step.
static SmallVector<unsigned> getLongLoops(LinalgOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  return llvm::filter_to_vector(
      llvm::seq(op.getNumLoops()),
      [&](unsigned loop) { return extents[loop] != 1; });
}

/// Returns those of them that index `operand`, if nothing else does.
static std::optional<SmallVector<unsigned>> getLongLoops(OpOperand &operand) {
  auto op = cast<LinalgOp>(operand.getOwner());
  SmallVector<unsigned> loops;
  for (auto [index, extent] :
       llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                 op.getShape(&operand))) {
    if (extent == 1)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop)
      return std::nullopt;
    loops.push_back(loop.getPosition());
  }
  return loops;
}

Spread rows::getInputSpread(OpOperand &input, Spread points) {
  std::optional<SmallVector<unsigned>> own = getLongLoops(input);
  SmallVector<unsigned> all = getLongLoops(cast<LinalgOp>(input.getOwner()));
  if (!own || own->size() > all.size() || points == Spread::Other)
    return Spread::Other;
  if (*own == all)
    return points;
  if (points != Spread::PerColumn &&
      llvm::equal(*own, ArrayRef(all).take_front(own->size())))
    return Spread::PerRow;
  if (points != Spread::PerRow &&
      llvm::equal(*own, ArrayRef(all).take_back(own->size())))
    return Spread::PerColumn;
  return Spread::Other;
}

static bool hasDynamicRows(Value tensor) {
  auto shape = llvm::reverse(getShape(tensor.getType()));
  auto last = llvm::find_if(shape, [](int64_t extent) { return extent != 1; });
  return last != shape.end() && ShapedType::isDynamic(*last);
}

Value rows::getReshaped(Value tensor, Spread spread) {
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                       tensor::ReshapeOp>(op))
    return nullptr;
  Value source = op->getOperand(0);
  auto type = dyn_cast<RankedTensorType>(source.getType());
  if (!type || type.getEncoding() || !isa<RankedTensorType>(tensor.getType()))
    return nullptr;
  if (spread != Spread::Whole ||
      !(hasDynamicRows(tensor) || hasDynamicRows(source)))
    return source;
  bool keepsRows =
      TypeSwitch<Operation *, bool>(op)
          .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([](auto own) {
            return own.getReassociationIndices().back().size() == 1;
          })
          .Default(false);
  return keepsRows && type.getShape().back() != 1 ? source : Value();
}

/// Returns the product of `extents`, or 0 if one is dynamic.
static int64_t multiply(ArrayRef<int64_t> extents) {
  return ShapedType::isDynamicShape(extents) ? 0 : llvm::product_of(extents);
}

/// Returns whether `init` holds what leaves a sum, or a maximum, as it is.
static bool isNeutral(Value init, bool isMaximum) {
  auto start = dyn_cast_if_present<FloatAttr>(getFillValue(init));
  if (!start)
    return false;
  APFloat value = start.getValue();
  // TOSA starts a maximum from the lowest finite number.
  return isMaximum
             ? value.isNegative() && (value.isInfinity() || value.isLargest())
             : value.isZero();
}

std::optional<Reduction> rows::matchReduction(Value tensor) {
  auto op = tensor.getDefiningOp<LinalgOp>();
  if (!op || !op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return std::nullopt;
  OpOperand *init =
      op.getDpsInitOperand(cast<OpResult>(tensor).getResultNumber());
  Value previous = op.getMatchingBlockArgument(init);
  Operation *combiner = op.getMatchingYieldValue(init)->get().getDefiningOp();
  bool isMaximum =
      isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(combiner);
  if ((!isMaximum && !isa_and_present<arith::AddFOp>(combiner)) ||
      !llvm::is_contained(combiner->getOperands(), previous) ||
      !isNeutral(init->get(), isMaximum))
    return std::nullopt;

  SmallVector<unsigned> all = getLongLoops(op);
  std::optional<SmallVector<unsigned>> kept = getLongLoops(*init);
  if (!kept || kept->size() >= all.size() ||
      !llvm::equal(*kept, ArrayRef(all).take_front(kept->size())))
    return std::nullopt;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  ArrayRef<int64_t> reduced = ArrayRef(extents).drop_front(all[kept->size()]);
  int64_t width = reduced.size() == 1 ? reduced.front() : multiply(reduced);
  Value term = combiner->getOperand(combiner->getOperand(0) == previous);
  if (width == 0 || term.getParentBlock() != op.getBlock())
    return std::nullopt;
  return Reduction{term, width, isMaximum};
}

std::optional<Half> rows::matchHalf(Value tensor) {
  auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice)
    return std::nullopt;
  ArrayRef<int64_t> shape = slice.getSourceType().getShape();
  std::optional<Half> half;
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getStaticOffsets(), slice.getStaticSizes(),
                       slice.getStaticStrides())) {
    if (size <= 0 || size * 2 != shape[dim]) {
      if (offset != 0 || stride != 1)
        return std::nullopt;
      continue;
    }
    // Either the two halves of this dimension, or its even and odd indices.
    int64_t run = stride == 1 ? size : 1;
    int64_t width = 2 * run * multiply(shape.drop_front(dim + 1));
    if (half || width == 0 || (stride != 1 && stride != 2) ||
        (offset != 0 && offset != run))
      return std::nullopt;
    half = {slice.getSource(), width, offset != 0};
  }
  return half;
}

/// Returns the dimension of which `insertion` fills the second half, or the
/// first, if it has half of the elements.
static std::optional<unsigned> getHalvedDim(tensor::InsertSliceOp insertion,
                                            bool isSecond) {
  if (!insertion || !insertion.hasUnitStride())
    return std::nullopt;
  std::optional<unsigned> halved;
  for (auto [dim, offset, size, extent] :
       llvm::enumerate(insertion.getStaticOffsets(), insertion.getStaticSizes(),
                       insertion.getType().getShape())) {
    bool isHalved = size > 0 && size * 2 == extent;
    if (isHalved ? halved || offset != size * isSecond
                 : offset != 0 || size != extent)
      return std::nullopt;
    if (isHalved)
      halved = dim;
  }
  return halved;
}

std::optional<Join> rows::matchJoin(Value tensor) {
  auto getRun = [](Value part, unsigned dim) {
    return multiply(getShape(part.getType()).drop_front(dim));
  };
  Join join{};
  if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>()) {
    ValueRange parts = concat.getInputs();
    int64_t run = getRun(parts.front(), concat.getDim());
    if (parts.size() == 2 && run == getRun(parts.back(), concat.getDim()))
      join = {parts.front(), parts.back(), 2 * run};
  } else if (auto second = tensor.getDefiningOp<tensor::InsertSliceOp>()) {
    auto first = second.getDest().getDefiningOp<tensor::InsertSliceOp>();
    std::optional<unsigned> dim = getHalvedDim(second, /*isSecond=*/true);
    if (dim && dim == getHalvedDim(first, /*isSecond=*/false))
      join = {first.getSource(), second.getSource(), getRun(tensor, *dim)};
  }
  return join.width != 0 ? std::optional(join) : std::nullopt;
}
