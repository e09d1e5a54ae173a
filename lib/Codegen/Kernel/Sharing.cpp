//===- Sharing.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which parameters of a function need no memory of their own.
//
//===----------------------------------------------------------------------===//

#include "act/Codegen/Sharing.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

static auto getAccesses(Value memref) {
  return llvm::make_filter_range(memref.getUses(), [](OpOperand &use) {
    return !isa<memref::DimOp>(use.getOwner());
  });
}

/// Returns the operand through which each iteration of one kernel writes its
/// own element of `result`, or null.
static OpOperand *findWrite(Value result) {
  auto accesses = getAccesses(result);
  if (!llvm::hasSingleElement(accesses))
    return nullptr;
  OpOperand *write = &*accesses.begin();
  auto op = dyn_cast<KernelOp>(write->getOwner());
  if (!op || !inversePermutation(op.getMap(*write)))
    return nullptr;
  return write;
}

/// Returns whether two operands of kernels have one type and one indexing.
static bool areAlike(OpOperand *lhs, OpOperand *rhs) {
  auto getMap = [](OpOperand *operand) {
    return cast<KernelOp>(operand->getOwner()).getMap(*operand);
  };
  return lhs->get().getType() == rhs->get().getType() &&
         getMap(lhs) == getMap(rhs);
}

/// Looks through conversions among the type of `value` and wider ones.
static Value skipExactConversions(Value value) {
  Type type = value.getType();
  while (
      isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp())) {
    Value source = value.getDefiningOp()->getOperand(0);
    if (source.getType() != type && source.getType().getIntOrFloatBitWidth() <=
                                        type.getIntOrFloatBitWidth())
      break;
    value = source;
  }
  return value;
}

bool act::isCopyOf(BlockArgument result, BlockArgument argument) {
  OpOperand *write = findWrite(result);
  if (!write)
    return false;
  auto op = cast<KernelOp>(write->getOwner());
  auto element =
      dyn_cast<BlockArgument>(skipExactConversions(op.getYielded(*write)));
  if (!element || element.getOwner() != op.getBody())
    return false;
  OpOperand *read = &op->getOpOperand(element.getArgNumber());
  return read->get() == argument && areAlike(read, write);
}

bool act::mayOverwrite(BlockArgument result, BlockArgument argument) {
  OpOperand *write = findWrite(result);
  if (!write || result.getType() != argument.getType())
    return false;
  return llvm::all_of(getAccesses(argument), [&](OpOperand &read) {
    return read.getOwner() == write->getOwner() && areAlike(&read, write);
  });
}

bool act::isUnread(BlockArgument argument) {
  return isa<MemRefType>(argument.getType()) && getAccesses(argument).empty();
}
