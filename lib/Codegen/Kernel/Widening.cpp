//===- Widening.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds scalar ops on vectors.
//
//===----------------------------------------------------------------------===//

#include "Widening.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

Value act::widen(ImplicitLocOpBuilder &builder, Value value, int64_t width) {
  if (width == 1 || isa<VectorType>(value.getType()))
    return value;
  return vector::BroadcastOp::create(
      builder, VectorType::get(width, value.getType()), value);
}

void act::cloneWide(ImplicitLocOpBuilder &builder, Operation &op,
                    IRMapping &mapping, int64_t width) {
  Operation *copy = op.clone(mapping);
  if (llvm::any_of(copy->getOperandTypes(), llvm::IsaPred<VectorType>)) {
    for (OpOperand &operand : copy->getOpOperands())
      operand.set(widen(builder, operand.get(), width));
    for (Value result : copy->getResults())
      result.setType(VectorType::get(width, result.getType()));
  }
  builder.insert(copy);
}

Value act::getBytes(ImplicitLocOpBuilder &builder, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  int64_t count = type.getNumElements() * type.getElementTypeBitWidth() / 8;
  return vector::BitCastOp::create(
      builder, VectorType::get(count, builder.getI8Type()), vector);
}
