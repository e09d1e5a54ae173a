//===- DistributeSlices.cpp -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moves slices and packings out from between generics, where they would force
// the tensor that they apply to into memory.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace mlir::act;

namespace {
/// A range for each dimension, or nothing where all of it is taken.
using Slice = SmallVector<std::optional<Range>>;

class Distributor {
public:
  explicit Distributor(MLIRContext *context) : builder(context) {}

  /// Replaces the uses of `op` if it slices a computed tensor or uses a packed
  /// one. What is left dead goes with the next step.
  void distribute(Operation *op);

  /// Gives each result maps that serve it alone, and so can write it in place.
  void isolateResults(func::ReturnOp terminator);

private:
  /// Returns `slice` of `tensor`, computed from slices where that is possible.
  Value getSlice(Value tensor, const Slice &slice);
  Value buildSlice(Value tensor, const Slice &slice);

  /// Clones `op` for the part `loops` of its iteration space.
  linalg::GenericOp cloneOnSlice(linalg::GenericOp op, const Slice &loops);

  /// Returns the results of `op`, as packings if it uses one.
  SmallVector<Value> sinkPacking(linalg::GenericOp op);

  SmallVector<Range> getRanges(Value tensor, const Slice &slice);

  OpBuilder builder;
  /// Without this, a producer would be cloned once for each path to it.
  std::map<SmallVector<void *>, Value> slices;
};
} // namespace

static Slice toSlice(OffsetSizeAndStrideOpInterface op) {
  Slice slice;
  for (auto [offset, size, stride] : llvm::zip_equal(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides()))
    slice.push_back(Range{offset, size, stride});
  return slice;
}

/// Returns the part of an operand with `map` that the part `loops` touches.
static Slice project(const Slice &loops, AffineMap map) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    return loop ? loops[loop.getPosition()] : std::nullopt;
  });
}

/// Returns whether `op` reads one element for each group along `loop`. Such an
/// operand has no part to go with a slice of that loop.
static bool hasGroups(linalg::GenericOp op, unsigned loop) {
  return llvm::any_of(op.getIndexingMapsArray(), [&](AffineMap map) {
    return llvm::any_of(map.getResults(), [&](AffineExpr index) {
      return getGroupSize(index) != 1 && index.isFunctionOfDim(loop);
    });
  });
}

static bool isSameRange(const Range &a, const Range &b) {
  return isEqualConstantIntOrValueArray({a.offset, a.size, a.stride},
                                        {b.offset, b.size, b.stride});
}

SmallVector<Range> Distributor::getRanges(Value tensor, const Slice &slice) {
  SmallVector<Range> ranges;
  for (auto [dim, range] : llvm::enumerate(slice))
    ranges.push_back(range ? *range
                           : Range{builder.getIndexAttr(0),
                                   resolveExtent(builder, tensor, dim),
                                   builder.getIndexAttr(1)});
  return ranges;
}

Value Distributor::getSlice(Value tensor, const Slice &slice) {
  if (llvm::none_of(slice, [](auto &range) { return range.has_value(); }))
    return tensor;
  SmallVector<void *> key = {tensor.getAsOpaquePointer()};
  for (const std::optional<Range> &range : slice) {
    auto [offset, size, stride] = range.value_or(Range());
    for (OpFoldResult bound : {offset, size, stride})
      key.push_back(bound.getOpaqueValue());
  }
  Value &known = slices[key];
  if (!known)
    known = buildSlice(tensor, slice);
  return known;
}

Value Distributor::buildSlice(Value tensor, const Slice &slice) {
  if (linalg::GenericOp producer = getDefiningMap(tensor);
      producer &&
      llvm::none_of(llvm::seq<unsigned>(slice.size()), [&](unsigned loop) {
        return slice[loop] && hasGroups(producer, loop);
      }))
    return cloneOnSlice(producer, slice)
        .getResult(cast<OpResult>(tensor).getResultNumber());

  if (auto packing = matchPacking(tensor); packing && slice.back()) {
    for (tensor::InsertSliceOp part : *packing) {
      if (!isSameRange(*toSlice(part).back(), *slice.back()))
        continue;
      Slice rows = slice;
      rows.back().reset();
      return getSlice(part.getSource(), rows);
    }
  }
  return tensor::ExtractSliceOp::create(builder, tensor.getLoc(), tensor,
                                        getRanges(tensor, slice));
}

linalg::GenericOp Distributor::cloneOnSlice(linalg::GenericOp op,
                                            const Slice &loops) {
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    Slice slice = project(loops, op.getMatchingIndexingMap(&operand));
    if (op.isDpsInput(&operand) || isReduction(op)) {
      operands.push_back(getSlice(value, slice));
      continue;
    }
    SmallVector<OpFoldResult> sizes = llvm::map_to_vector(
        getRanges(value, slice), [](const Range &range) { return range.size; });
    operands.push_back(tensor::EmptyOp::create(builder, op.getLoc(), sizes,
                                               getElementTypeOrSelf(value)));
  }
  ValueRange inits = ValueRange(operands).take_back(op.getNumResults());
  return clone(builder, op, inits.getTypes(), operands);
}

SmallVector<Value> Distributor::sinkPacking(linalg::GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto packing = matchPacking(input->get());
    if (!packing)
      continue;
    // The packed dimension must be the last of every result, too.
    auto loop = dyn_cast<AffineDimExpr>(
        op.getMatchingIndexingMap(input).getResults().back());
    if (!loop || hasGroups(op, loop.getPosition()) ||
        !llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
          ArrayRef<AffineExpr> indices =
              op.getMatchingIndexingMap(&init).getResults();
          return !indices.empty() && indices.back() == loop;
        }))
      continue;

    SmallVector<Value> results;
    for (Value result : op.getResults())
      results.push_back(tensor::EmptyOp::create(builder, op.getLoc(),
                                                resolveExtents(builder, result),
                                                getElementTypeOrSelf(result)));
    for (tensor::InsertSliceOp part : *packing) {
      Slice loops(op.getNumLoops());
      loops[loop.getPosition()] = toSlice(part).back();
      for (auto [result, piece] :
           llvm::zip_equal(results, sinkPacking(cloneOnSlice(op, loops)))) {
        Slice slice(cast<RankedTensorType>(result.getType()).getRank());
        slice.back() = loops[loop.getPosition()];
        result = tensor::InsertSliceOp::create(
            builder, op.getLoc(), piece, result, getRanges(result, slice));
      }
    }
    return results;
  }
  return op.getResults();
}

void Distributor::distribute(Operation *op) {
  builder.setInsertionPoint(op);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    slice.replaceAllUsesWith(getSlice(slice.getSource(), toSlice(slice)));
  else if (auto generic = dyn_cast<linalg::GenericOp>(op))
    if (SmallVector<Value> results = sinkPacking(generic);
        !llvm::equal(results, generic.getResults()))
      generic->replaceAllUsesWith(results);
}

void Distributor::isolateResults(func::ReturnOp terminator) {
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands()) {
    Location loc = result.get().getLoc();
    auto copy = buildCopy(builder, loc, result.get())
                    .getDefiningOp<linalg::GenericOp>();
    Value isolated = sinkPacking(copy).front();
    if (!isa<TensorType>(result.get().getType()))
      isolated =
          tensor::ExtractOp::create(builder, loc, isolated, ValueRange());
    result.set(isolated);
  }
}

void act::distributeSlices(func::FuncOp function) {
  Distributor distributor(function.getContext());
  for (Operation &op : function.front())
    distributor.distribute(&op);
  distributor.isolateResults(
      cast<func::ReturnOp>(function.front().getTerminator()));

  // A packing that had to stay needs parts of its own as well.
  for (auto insert : function.getOps<tensor::InsertSliceOp>()) {
    Value part = insert.getSource();
    if (getDefiningMap(part) ? part.hasOneUse()
                             : matchPacking(part) && part.hasOneUse())
      continue;
    OpBuilder builder(insert);
    insert.getSourceMutable().set(buildCopy(builder, insert.getLoc(), part));
  }
}
