//===- IndexChecks.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The launch checks of the ops that size or index tensors.
//
// Sizes and indices may be any 64-bit numbers. Checks are made in order, so
// each may count on those before it to rule out overflow.
//
//===----------------------------------------------------------------------===//

#include "LaunchChecker.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "act/Support/Limits.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;
using Predicate = arith::CmpIPredicate;

static constexpr int64_t kMaxElements = int64_t{1} << kMaxElementsLog2;

/// A slice may span this much, and an offset can still be added.
static constexpr int64_t kMaxSpan = int64_t{1} << 62;

namespace {
class IndexChecker : public LaunchChecker {
public:
  using LaunchChecker::LaunchChecker;

  void checkSizes(ArrayRef<OpFoldResult> sizes);
  void checkSlice(OffsetSizeAndStrideOpInterface slice, OpOperand &whole);
  void checkInsertion(tensor::InsertSliceOp insert);
  void checkElement(OpOperand &tensor, ValueRange indices);
  void checkExpansion(tensor::ExpandShapeOp expansion);
  void checkConcatenation(tensor::ConcatOp concat);
  void checkReshape(tensor::ReshapeOp reshape);
  void checkPadding(tensor::PadOp pad);
  void checkIndexingMaps(linalg::LinalgOp linalgOp);

private:
  OpFoldResult constant(int64_t number) { return builder.getIndexAttr(number); }

  template <typename OpTy>
  OpFoldResult compute(OpFoldResult lhs, OpFoldResult rhs) {
    return computeIndex<OpTy>(builder, op->getLoc(), lhs, rhs);
  }

  /// Returns `number`, or `fallback` if `count` is 0.
  OpFoldResult unlessEmpty(OpFoldResult count, OpFoldResult number,
                           int64_t fallback);
  void checkRange(const Range &range, const Extent &extent);
  OpFoldResult multiply(ArrayRef<OpFoldResult> sizes);
};
} // namespace

OpFoldResult IndexChecker::unlessEmpty(OpFoldResult count, OpFoldResult number,
                                       int64_t fallback) {
  Value zero = materialize(constant(0));
  Value isEmpty = builder.createOrFold<arith::CmpIOp>(Predicate::eq,
                                                      materialize(count), zero);
  Value instead = materialize(constant(fallback));
  return getAsOpFoldResult(builder.createOrFold<arith::SelectOp>(
      isEmpty, instead, materialize(number)));
}

/// Returns the `tensor.dim` that gives `size`, or null.
static tensor::DimOp getDimOp(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  return value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
}

/// Returns whether `sizes` are 1 or different extents of one tensor.
static bool areOfOneTensor(ArrayRef<OpFoldResult> sizes) {
  Value tensor;
  SmallVector<std::optional<int64_t>> dims;
  for (OpFoldResult size : sizes) {
    if (isOneInteger(size))
      continue;
    tensor::DimOp dim = getDimOp(size);
    if (!dim || (tensor && tensor != dim.getSource()) ||
        llvm::is_contained(dims, dim.getConstantIndex()))
      return false;
    tensor = dim.getSource();
    dims.push_back(dim.getConstantIndex());
  }
  return true;
}

void IndexChecker::checkSizes(ArrayRef<OpFoldResult> sizes) {
  if (areOfOneTensor(sizes))
    return;
  OpFoldResult room = constant(kMaxElements);
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    std::string name = "its size in dimension " + std::to_string(dim);
    if (!getDimOp(size))
      require(constant(0), Predicate::sle, size, "0 to be at most " + name);
    require(size, Predicate::sle, room,
            name + " to be at most what a limit of 2^" +
                Twine(kMaxElementsLog2) + " elements leaves");
    room = compute<arith::DivUIOp>(room,
                                   compute<arith::MaxSIOp>(size, constant(1)));
  }
}

void IndexChecker::checkRange(const Range &range, const Extent &extent) {
  auto [offset, size, stride] = range;
  require(constant(0), Predicate::sle, offset,
          "0 to be at most its offset in " + extent.name);
  require(constant(-kMaxSpan), Predicate::sle, stride,
          "-2^62 to be at most its stride in " + extent.name);
  if (!isZeroInteger(offset))
    require(unlessEmpty(size, offset, -1), Predicate::slt, extent.value,
            "the start of its slice to lie within " + extent.name);

  OpFoldResult steps = compute<arith::SubIOp>(size, constant(1));
  std::optional<int64_t> known = getConstantIntValue(stride);
  if (!known || *known < 0 || *known > kMaxSpan / kMaxElements) {
    OpFoldResult magnitude = compute<arith::MaxSIOp>(
        stride, compute<arith::SubIOp>(constant(0), stride));
    OpFoldResult divisor = compute<arith::MaxSIOp>(steps, constant(1));
    require(magnitude, Predicate::sle,
            compute<arith::DivUIOp>(constant(kMaxSpan), divisor),
            "the magnitude of its stride in " + extent.name +
                " to be at most what keeps its indices from overflowing");
  }
  OpFoldResult last =
      compute<arith::AddIOp>(offset, compute<arith::MulIOp>(steps, stride));
  if (!known || *known < 0)
    require(constant(0), Predicate::sle, unlessEmpty(size, last, 0),
            "0 to be at most the last index of its slice of " + extent.name);
  OpFoldResult end = compute<arith::AddIOp>(
      known && *known >= 0 ? last : compute<arith::MaxSIOp>(offset, last),
      constant(1));
  require(unlessEmpty(size, end, 0), Predicate::sle, extent.value,
          "the end of its slice to lie within " + extent.name);
}

void IndexChecker::checkSlice(OffsetSizeAndStrideOpInterface slice,
                              OpOperand &whole) {
  checkSizes(slice.getMixedSizes());
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides()))
    checkRange({offset, size, stride}, getExtent(whole, dim));
}

void IndexChecker::checkInsertion(tensor::InsertSliceOp insert) {
  checkSlice(insert, insert.getDestMutable());
  // The result is computed in pieces that end where the slice starts, even if
  // that is empty.
  for (auto [dim, offset] : llvm::enumerate(insert.getMixedOffsets()))
    if (Extent extent = getExtent(insert.getDestMutable(), dim);
        !isZeroInteger(offset) && isOneInteger(insert.getMixedStrides()[dim]))
      require(offset, Predicate::sle, extent.value,
              "the start of its slice to lie within " + extent.name);
  llvm::SmallBitVector dropped = insert.getDroppedDims();
  unsigned sourceDim = 0;
  for (auto [dim, size] : llvm::enumerate(insert.getMixedSizes()))
    if (!dropped[dim])
      requireEqual({getExtent(insert.getSourceMutable(), sourceDim++),
                    {size, "its slice"}});
}

void IndexChecker::checkElement(OpOperand &tensor, ValueRange indices) {
  for (auto [dim, index] : llvm::enumerate(indices)) {
    Extent extent = getExtent(tensor, dim);
    require(constant(0), Predicate::sle, index,
            "0 to be at most its index in " + extent.name);
    require(index, Predicate::slt, extent.value,
            "its index to lie within " + extent.name);
  }
}

void IndexChecker::checkExpansion(tensor::ExpandShapeOp expansion) {
  SmallVector<OpFoldResult> sizes = expansion.getMixedOutputShape();
  checkSizes(sizes);
  for (auto [dim, group] :
       llvm::enumerate(expansion.getReassociationIndices())) {
    OpFoldResult product =
        multiply(ArrayRef(sizes).slice(group.front(), group.size()));
    requireEqual({getExtent(expansion.getSrcMutable(), dim),
                  {product, "the product of those that it is expanded to"}});
  }
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    SmallVector<Extent> extents = {{size, "its output shape"}};
    addDeclared(extents, expansion, dim);
    requireEqual(extents);
  }
}

OpFoldResult IndexChecker::multiply(ArrayRef<OpFoldResult> sizes) {
  OpFoldResult product = constant(1);
  for (OpFoldResult size : sizes)
    product = compute<arith::MulIOp>(product, size);
  return product;
}

void IndexChecker::checkConcatenation(tensor::ConcatOp concat) {
  SmallVector<OpFoldResult> sizes;
  for (unsigned dim : llvm::seq<unsigned>(concat.getRank())) {
    SmallVector<Extent> extents;
    for (OpOperand &part : concat->getOpOperands())
      extents.push_back(getExtent(part, dim));
    if (dim == concat.getDim()) {
      OpFoldResult total = constant(0);
      for (const Extent &extent : extents)
        total = compute<arith::AddIOp>(total, extent.value);
      extents = {{total, "its operands together"}};
    }
    sizes.push_back(extents.front().value);
    addDeclared(extents, concat, dim);
    requireEqual(extents);
  }
  checkSizes(sizes);
}

void IndexChecker::checkReshape(tensor::ReshapeOp reshape) {
  std::optional<SmallVector<OpFoldResult>> sizes =
      getReshapedExtents(builder, reshape);
  if (!sizes)
    return;
  checkSizes(*sizes);
  SmallVector<OpFoldResult> given = llvm::map_to_vector(
      llvm::seq(reshape.getSource().getType().getRank()), [&](int64_t dim) {
        return getExtent(reshape.getSourceMutable(), dim).value;
      });
  require(multiply(given), Predicate::eq, multiply(*sizes),
          "as many elements in its source as in its shape");
  for (auto [dim, size] : llvm::enumerate(*sizes)) {
    SmallVector<Extent> extents = {{size, "its shape"}};
    addDeclared(extents, reshape, dim);
    requireEqual(extents);
  }
}

void IndexChecker::checkPadding(tensor::PadOp pad) {
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, low, high] :
       llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
    Extent source = getExtent(pad.getSourceMutable(), dim);
    for (OpFoldResult side : {low, high}) {
      require(constant(0), Predicate::sle, side,
              "0 to be at most its padding of " + source.name);
      require(side, Predicate::sle, constant(kMaxElements),
              "its padding of " + source.name + " to be at most 2^" +
                  Twine(kMaxElementsLog2));
    }
    OpFoldResult padding = compute<arith::AddIOp>(low, high);
    SmallVector<Extent> extents = {
        {compute<arith::AddIOp>(source.value, padding),
         source.name + ", padded,"}};
    sizes.push_back(extents.front().value);
    addDeclared(extents, pad, dim);
    requireEqual(extents);
  }
  checkSizes(sizes);
}

/// Checks the indices that are constant or count groups. An index that is a
/// loop has that loop's extent, and fusion refuses any other.
void IndexChecker::checkIndexingMaps(linalg::LinalgOp linalgOp) {
  if (!linalgOp.hasPureTensorSemantics())
    return;
  auto getLoopExtent = [&](unsigned loop) -> OpFoldResult {
    Value tensor;
    unsigned dim = 0;
    if (failed(linalgOp.mapIterationSpaceDimToOperandDim(loop, tensor, dim)))
      return constant(1);
    return tracer.trace(builder, tensor, dim);
  };
  for (OpOperand *operand : linalgOp.getOpOperandsMatchingBBargs()) {
    AffineMap map = linalgOp.getMatchingIndexingMap(operand);
    for (auto [dim, index] : llvm::enumerate(map.getResults())) {
      if (isa<AffineDimExpr>(index))
        continue;
      Extent extent = getExtent(*operand, dim);
      if (auto fixed = dyn_cast<AffineConstantExpr>(index)) {
        OpFoldResult used = constant(fixed.getValue());
        require(constant(0), Predicate::sle, used,
                "0 to be at most its index in " + extent.name);
        if (getConstantIntValue(extent.value).value_or(0) > fixed.getValue())
          continue;
        for (unsigned loop : llvm::seq(linalgOp.getNumLoops()))
          used = unlessEmpty(getLoopExtent(loop), used, -1);
        require(used, Predicate::slt, extent.value,
                "its index to lie within " + extent.name);
      }
      std::optional<GroupedLoop> groups = matchGroups(index);
      if (!groups)
        continue;
      OpFoldResult width = getLoopExtent(groups->loop);
      OpFoldResult size = constant(groups->size);
      OpFoldResult numGroups = compute<arith::DivUIOp>(width, size);
      require(width, Predicate::eq, compute<arith::MulIOp>(numGroups, size),
              "loop " + Twine(groups->loop) +
                  " to be as long as its whole groups of " +
                  Twine(groups->size));
      require(numGroups,
              linalgOp.isDpsInput(operand) ? Predicate::sle : Predicate::eq,
              extent.value, "an element for each group in " + extent.name);
    }
  }
}

LogicalResult act::insertIndexChecks(Operation *op, ExtentTracer &tracer) {
  // A kernel's body cannot hold a check, nor any of these ops.
  if (op->getParentOfType<linalg::LinalgOp>())
    return success();
  IndexChecker checker(op, tracer);
  TypeSwitch<Operation *>(op)
      .Case<tensor::EmptyOp, tensor::SplatOp>([&](auto made) {
        checker.checkSizes(getMixedValues(made.getType().getShape(),
                                          made.getDynamicSizes(),
                                          op->getContext()));
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        checker.checkSlice(slice, slice.getSourceMutable());
      })
      .Case([&](tensor::InsertSliceOp slice) { checker.checkInsertion(slice); })
      .Case([&](tensor::ExtractOp element) {
        checker.checkElement(element.getTensorMutable(), element.getIndices());
      })
      .Case([&](tensor::InsertOp element) {
        checker.checkElement(element.getDestMutable(), element.getIndices());
      })
      .Case([&](tensor::ExpandShapeOp cut) { checker.checkExpansion(cut); })
      .Case([&](tensor::ConcatOp all) { checker.checkConcatenation(all); })
      .Case([&](tensor::ReshapeOp shape) { checker.checkReshape(shape); })
      .Case([&](tensor::PadOp pad) { checker.checkPadding(pad); })
      .Case([&](linalg::LinalgOp loops) { checker.checkIndexingMaps(loops); });
  return checker.getStatus();
}
