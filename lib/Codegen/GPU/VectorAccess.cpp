//===- VectorAccess.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's own accesses to global memory, and the elements of its vectors.
//
//===----------------------------------------------------------------------===//

#include "VectorAccess.h"

#include "../Kernel/Widening.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

Position act::locate(const Thread &thread, const Row &row, size_t i,
                     Index column) {
  const KernelOperand &operand = thread.getOperand(i);
  const View &view = thread.layout.views[i];
  Index start = row.origin[i];
  if (operand.spansLoops()) {
    SmallVector<Index> steps =
        thread.geometry.splitColumn(*operand.section, column);
    column = steps.pop_back_val();
    for (auto [step, stride] : llvm::zip_equal(steps, view.outerStrides))
      start = start + step.widen() * stride;
  }
  if (thread.isDense() && operand.isPacked())
    return {start, column / operand.group};
  column = column.widen();
  if (!thread.isDense() || operand.group != 1 || !view.base)
    return start + column / operand.group * view.strides.back();
  return {start,
          column * (thread.getLength(operand) / thread.schedule.getWidth())};
}

Position act::advance(const Thread &thread, const Row &row, size_t i,
                      const Vector &vector, Position first, Index lane) {
  if (isZeroInteger(lane.getValue()))
    return first;
  if (thread.getOperand(i).spansLoops() && !thread.isDense())
    return locate(thread, row, i, vector.column + thread.geometry.fit(lane));
  return {first.start + thread.layout.views[i].strides.back() * lane.widen(),
          first.column};
}

Value act::loadElements(const Thread &thread, const Vector &vector,
                        const View &view, LaneLocator locator, int64_t length) {
  if (length == 1 || !thread.hasPartialVectors())
    return view.load(locator(vector.column.constant(0)), length,
                     thread.schedule.getVectorBytes());
  // The last element stands in for those beyond it, which saves their branches.
  Index last = min(vector.end - vector.column, length).narrow() - 1;
  Values elements = llvm::map_to_vector(llvm::seq(length), [&](int64_t lane) {
    return view.load(locator(min(last, lane)));
  });
  return pack(thread.builder, elements);
}

void act::storeElements(const Thread &thread, const Vector &vector,
                        const View &view, LaneLocator locator,
                        ArrayRef<Value> elements) {
  Position first = locator(vector.column.constant(0));
  if (!thread.hasPartialVectors())
    return view.store(pack(thread.builder, elements), first,
                      thread.schedule.getVectorBytes());
  view.store(elements.front(), first);
  for (int64_t lane : llvm::seq<int64_t>(1, elements.size()))
    buildIf(vector.has(lane), [&] {
      view.store(elements[lane], locator(vector.column.constant(lane)));
    });
}

void act::storePacked(const Thread &thread, const Row &row, size_t i,
                      const Vector &vector, ArrayRef<Value> elements) {
  const View &view = thread.layout.views[i];
  Value bytes = getBytes(thread.builder, pack(thread.builder, elements));
  if (!thread.hasPartialVectors())
    return view.store(bytes, locate(thread, row, i, vector.column),
                      thread.schedule.getVectorBytes());
  for (int64_t lane = 0; lane < thread.schedule.getWidth();
       lane += KernelOp::kPair)
    buildIf(vector.has(lane), [&] {
      view.store(vector::ExtractOp::create(thread.builder, bytes,
                                           lane / KernelOp::kPair),
                 locate(thread, row, i, vector.column + lane));
    });
}

Values act::loadOrZeros(Index condition, function_ref<Values()> load) {
  Values loaded;
  return buildIfElse(
      condition, [&] { return loaded = load(); },
      [&] {
        return llvm::map_to_vector(loaded, [&](Value like) {
          return buildZero(condition.getBuilder(), like.getType());
        });
      });
}

void act::loadVector(const Thread &thread, const Row &row, Vector &vector,
                     ArrayRef<unsigned> chosen, bool orZeros) {
  SmallVector<unsigned> own = llvm::filter_to_vector(chosen, [&](unsigned i) {
    return thread.getOperand(i).isIn(vector.section);
  });
  if (own.empty())
    return;
  SmallVector<Position> firsts = llvm::map_to_vector(
      own, [&](unsigned i) { return locate(thread, row, i, vector.column); });
  auto load = [&] {
    Values loaded;
    for (auto [i, first] : llvm::zip_equal(own, firsts))
      loaded.push_back(loadElements(
          thread, vector, thread.layout.views[i],
          [&, i = i, first = first](Index lane) {
            return advance(thread, row, i, vector, first, lane);
          },
          thread.getLength(thread.getOperand(i))));
    return loaded;
  };
  Values values = orZeros ? loadOrZeros(vector.isInside, load)
                          : buildIfElse(vector.isInside, load);
  for (auto [i, value] : llvm::zip_equal(own, values))
    vector.inputs[i] = value;
}

SmallVector<Values> act::unpack(const Thread &thread, const Row &row,
                                const Vector &vector, ArrayRef<Value> inputs,
                                ArrayRef<Value> known) {
  int64_t width = thread.schedule.getWidth();
  SmallVector<Values> lanes(width);
  for (size_t i : llvm::seq(inputs.size())) {
    const KernelOperand &input = thread.getOperand(i);
    int64_t length = thread.getLength(input);
    bool isOdd = length == 0;
    Value source = inputs[isOdd ? *input.even : i];
    int64_t pitch = length == width ? 1 : 2;
    for (auto [lane, elements] : llvm::enumerate(lanes))
      elements.push_back(
          length == 1 || !source
              ? source
              : vector::ExtractOp::create(thread.builder, source,
                                          int64_t(lane) * pitch + isOdd));
  }
  for (Values &elements : lanes)
    llvm::append_range(elements, known);
  for (size_t i :
       llvm::seq(thread.layout.getNumOperands(), row.origin.size())) {
    Position first = locate(thread, row, i, vector.column);
    for (auto [lane, elements] : llvm::enumerate(lanes))
      elements.push_back(
          advance(thread, row, i, vector, first, vector.column.constant(lane))
              .start);
  }
  return lanes;
}

Values act::gather(const Thread &thread, size_t i, ArrayRef<Values> results) {
  const KernelOperand &output = thread.getOperand(i);
  unsigned numInputs = thread.kernel.getNumInputs();
  Values elements;
  for (const Values &lane : results) {
    elements.push_back(lane[i - numInputs]);
    if (thread.getLength(output) > thread.schedule.getWidth())
      elements.push_back(lane[*output.odd - numInputs]);
  }
  return elements;
}

/// If the elements were all just rounded from f32, the vector is rounded
/// instead, since GPUs round and pack two at a time.
Value act::pack(ImplicitLocOpBuilder &builder, ArrayRef<Value> elements) {
  if (elements.size() == 1)
    return elements.front();
  auto type = VectorType::get(elements.size(), elements.front().getType());
  Values unrounded;
  arith::FastMathFlagsAttr flags;
  for (Value element : elements)
    if (auto rounding = element.getDefiningOp<arith::TruncFOp>();
        rounding && rounding.getIn().getType().isF32() &&
        !rounding.getRoundingmode() &&
        (unrounded.empty() || flags == rounding.getFastmathAttr())) {
      unrounded.push_back(rounding.getIn());
      flags = rounding.getFastmathAttr();
    }
  if (unrounded.size() == elements.size()) {
    auto rounding =
        arith::TruncFOp::create(builder, type, pack(builder, unrounded));
    rounding.setFastmathAttr(flags);
    return rounding;
  }
  return vector::FromElementsOp::create(builder, type, elements);
}
