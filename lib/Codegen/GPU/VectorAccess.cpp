//===- VectorAccess.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One step of a GPU thread.
//
//===----------------------------------------------------------------------===//

#include "VectorAccess.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

SmallVector<int64_t> act::getVectorWidths(const Kernel &kernel,
                                          const Tiling &tiling) {
  SmallVector<int64_t> widths;
  for (int64_t width = *tiling.vectorBytes / kernel.getWidestPitch(); width > 1;
       width /= 2)
    widths.push_back(width);
  widths.push_back(1);
  return widths;
}

std::string act::describeAccess(const Kernel &kernel, int64_t width,
                                int64_t widest) {
  std::string access =
      width == 1
          ? std::string("single elements")
          : llvm::formatv("{0}-byte vectors", width * kernel.getWidestPitch());
  if (width == widest)
    return access;
  return llvm::formatv(
      "{0} (slower: a row's length, stride or address is not a "
      "multiple of {1} bytes{2})",
      access, 2 * width * kernel.getWidestPitch(),
      width == 1 ? ", or the operands' layouts differ or have gaps" : "");
}

int64_t VectorAccess::getLength(const KernelOperand &operand) const {
  if (width == 1 || !operand.hasColumns())
    return 1;
  if (operand.even)
    return 0;
  return operand.odd ? 2 * width : width;
}

SmallVector<Position> VectorAccess::locate(ArrayRef<Index> row,
                                           Index column) const {
  column = column.widen();
  SmallVector<Position> positions;
  for (auto [operand, view, start] :
       llvm::zip_equal(layout.kernel->getOperands(), layout.views, row)) {
    if (width == 1 || operand.group != 1)
      positions.emplace_back(start +
                             column / operand.group * view.strides.back());
    else
      positions.emplace_back(start, column * (getLength(operand) / width));
  }
  return positions;
}

void VectorAccess::load(Index condition, ArrayRef<Position> positions,
                        Values &loaded, InputFilter filter) const {
  ArrayRef<KernelOperand> operands = layout.kernel->getOperands();
  loaded.resize(layout.kernel->getNumInputs());
  SmallVector<size_t> chosen =
      llvm::filter_to_vector(llvm::seq(loaded.size()), [&](size_t i) {
        return getLength(operands[i]) != 0 && (!filter || filter(operands[i]));
      });
  if (chosen.empty())
    return;
  Values values = buildIfElse(condition, [&] {
    return llvm::map_to_vector(chosen, [&](size_t i) {
      return layout.views[i].load(positions[i], getLength(operands[i]),
                                  /*isAligned=*/true);
    });
  });
  for (auto [i, value] : llvm::zip_equal(chosen, values))
    loaded[i] = value;
}

void VectorAccess::prefetch(Index condition, ArrayRef<Position> positions,
                            InputFilter filter) const {
  // Elements at any strides would take a request each.
  if (width == 1 &&
      !getConstantIntValue(layout.views[0].strides.back().getValue()))
    return;
  buildIf(condition, [&] {
    for (unsigned i : llvm::seq(layout.kernel->getNumInputs())) {
      const KernelOperand &input = layout.kernel->getOperands()[i];
      if ((filter ? filter(input) : input.usesAllLoops()) && !input.even)
        layout.views[i].prefetch(positions[i]);
    }
  });
}

Value VectorAccess::getElement(ArrayRef<Value> loaded, unsigned input,
                               int64_t lane) const {
  const KernelOperand &operand = layout.kernel->getOperands()[input];
  if (getLength(operand) == 1)
    return loaded[input];
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  if (operand.even)
    return vector::ExtractOp::create(builder, loaded[*operand.even],
                                     2 * lane + 1);
  return vector::ExtractOp::create(builder, loaded[input],
                                   operand.odd ? 2 * lane : lane);
}

/// Joins `elements` into a vector. If they were all just rounded from f32, the
/// vector is rounded instead, since GPUs round and pack two at a time.
static Value pack(ImplicitLocOpBuilder &builder, ArrayRef<Value> elements) {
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

SmallVector<Values> VectorAccess::unpack(ArrayRef<Value> loaded) const {
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    return llvm::map_to_vector(
        llvm::seq<unsigned>(loaded.size()),
        [&](unsigned input) { return getElement(loaded, input, lane); });
  });
}

void VectorAccess::store(ArrayRef<Values> results, ArrayRef<Position> positions,
                         InputFilter filter) const {
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  unsigned numInputs = layout.kernel->getNumInputs();
  for (auto [i, operand] : llvm::enumerate(layout.kernel->getOperands())) {
    if (operand.role != Role::Output || getLength(operand) == 0 ||
        (filter && !filter(operand)))
      continue;
    Values elements;
    for (const Values &lane : results) {
      elements.push_back(lane[i - numInputs]);
      if (getLength(operand) == 2 * width)
        elements.push_back(lane[*operand.odd - numInputs]);
    }
    layout.views[i].store(pack(builder, elements), positions[i],
                          /*isAligned=*/true);
  }
}

Values VectorAccess::computeAndStore(ArrayRef<Value> loaded,
                                     ArrayRef<Position> positions) const {
  const Kernel &kernel = *layout.kernel;
  SmallVector<Values> results = kernel.evaluate(
      layout.extents.front().getBuilder(), unpack(loaded), kernel.getResults());
  store(results, positions);
  Values terms;
  for (unsigned sum : kernel.getSums())
    for (const Values &lane : results)
      terms.push_back(lane[sum - kernel.getNumInputs()]);
  return terms;
}
