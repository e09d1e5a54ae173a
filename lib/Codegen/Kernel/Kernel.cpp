//===- Kernel.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Answers questions about a kernel, and builds its body.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

bool KernelOperand::usesAllLoops() const {
  return group == 1 && llvm::none_of(dims, [](ArrayRef<unsigned> used) {
           return used.empty();
         });
}

bool KernelOperand::usesNoLoop() const {
  return llvm::all_of(dims,
                      [](ArrayRef<unsigned> used) { return used.empty(); });
}

Type KernelOperand::getElementType() const {
  return getElementTypeOrSelf(memref);
}

int64_t KernelOperand::getElementBytes() const {
  return getElementType().getIntOrFloatBitWidth() / 8;
}

Kernel Kernel::withLastLoop(unsigned loop) const {
  Kernel turned = *this;
  for (KernelOperand &operand : turned.operands)
    std::swap(operand.dims[loop], operand.dims.back());
  return turned;
}

SmallVector<unsigned> Kernel::getSums() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(operands.size()),
      [&](unsigned i) { return operands[i].role == Role::Sum; });
}

int64_t Kernel::getWidestPitch() const {
  int64_t widest = 0;
  for (const KernelOperand &operand : operands)
    if (operand.usesAllLoops() && operand.role != Role::Sum)
      widest = std::max(widest, operand.getPitchBytes());
  return widest ? widest : operands.back().getPitchBytes();
}

int64_t Kernel::getInputBytes(InputFilter filter) const {
  int64_t bytes = 0;
  for (const KernelOperand &input : getOperands().take_front(numInputs))
    bytes += filter(input) ? input.getElementBytes() : 0;
  return bytes;
}

DenseSet<Value> Kernel::getSlice(ArrayRef<Value> wanted) const {
  DenseSet<Value> slice(wanted.begin(), wanted.end());
  for (linalg::GenericOp op : ops)
    for (Operation &nested : llvm::reverse(*op.getBody()))
      if (llvm::any_of(nested.getResults(),
                       [&](Value result) { return slice.contains(result); }))
        slice.insert_range(nested.getOperands());
  return slice;
}

SmallVector<SmallVector<unsigned>> Kernel::getRounds() const {
  // Each goes as late as it can, so that its terms are not held for long.
  SmallVector<SmallVector<unsigned>> rounds;
  SmallVector<unsigned> roundsAfter(statistics.size(), 0);
  for (unsigned i : llvm::reverse(llvm::seq<unsigned>(statistics.size()))) {
    if (statistics[i].group)
      continue;
    rounds.resize(std::max<size_t>(rounds.size(), roundsAfter[i] + 1));
    rounds[roundsAfter[i]].push_back(i);
    DenseSet<Value> slice = getSlice(statistics[i].term);
    for (auto [argument, position] : arguments)
      if (position >= numInputs && slice.contains(argument))
        roundsAfter[position - numInputs] =
            std::max(roundsAfter[position - numInputs], roundsAfter[i] + 1);
  }
  std::reverse(rounds.begin(), rounds.end());
  return rounds;
}

bool Kernel::needsInput(unsigned position, unsigned input) const {
  DenseSet<Value> slice = getSlice(statistics[position].term);
  return llvm::any_of(arguments, [&](std::pair<Value, unsigned> argument) {
    return argument.second == input && slice.contains(argument.first);
  });
}

SmallVector<unsigned> Kernel::getGroupStatistics() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(statistics.size()),
      [&](unsigned i) { return statistics[i].group.has_value(); });
}

static Value widen(ImplicitLocOpBuilder &builder, Value value, int64_t width) {
  if (width == 1 || isa<VectorType>(value.getType()))
    return value;
  return vector::BroadcastOp::create(
      builder, VectorType::get(width, value.getType()), value);
}

/// Clones `op`, on vectors if it depends on any.
static void cloneWide(ImplicitLocOpBuilder &builder, Operation &op,
                      IRMapping &mapping, int64_t width) {
  SmallVector<Value> operands =
      llvm::map_to_vector(op.getOperands(), [&](Value operand) {
        return mapping.lookupOrDefault(operand);
      });
  bool isWide =
      llvm::any_of(ValueRange(operands).getTypes(), llvm::IsaPred<VectorType>);
  if (!isWide) {
    builder.clone(op, mapping);
    return;
  }
  for (Value &operand : operands)
    operand = widen(builder, operand, width);
  Operation *copy = builder.clone(op, mapping);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(VectorType::get(width, result.getType()));
}

SmallVector<SmallVector<Value>>
Kernel::evaluate(ImplicitLocOpBuilder &builder,
                 ArrayRef<SmallVector<Value>> lanes, ArrayRef<Value> wanted,
                 int64_t width) const {
  DenseSet<Value> slice = getSlice(wanted);
  SmallVector<Operation *> needed;
  for (linalg::GenericOp op : ops)
    for (Operation &nested : *op.getBody())
      if (llvm::any_of(nested.getResults(),
                       [&](Value result) { return slice.contains(result); }))
        needed.push_back(&nested);

  SmallVector<SmallVector<Value>> values;
  IRMapping previous;
  for (ArrayRef<Value> lane : lanes) {
    IRMapping mapping;
    for (auto [argument, position] : arguments)
      if (slice.contains(argument))
        mapping.map(argument, lane[position]);
    for (Operation *op : needed) {
      // What the lanes have in common is built once.
      if (values.empty() || llvm::any_of(op->getOperands(), [&](Value operand) {
            return mapping.lookupOrNull(operand) !=
                   previous.lookupOrNull(operand);
          })) {
        cloneWide(builder, *op, mapping, width);
        continue;
      }
      for (Value result : op->getResults())
        mapping.map(result, previous.lookup(result));
    }
    values.push_back(llvm::map_to_vector(wanted, [&](Value value) {
      return widen(builder, mapping.lookupOrDefault(value), width);
    }));
    previous = std::move(mapping);
  }
  return values;
}
