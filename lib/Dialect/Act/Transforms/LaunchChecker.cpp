//===- LaunchChecker.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the checks of all ops share: finding extents, and asserting things of
// them.
//
//===----------------------------------------------------------------------===//

#include "LaunchChecker.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;

Extent LaunchChecker::getExtent(OpOperand &operand, unsigned dim) {
  auto argument = dyn_cast<BlockArgument>(operand.get());
  return {tracer.trace(builder, operand.get(), dim),
          llvm::formatv("dimension {0} of {1} {2}", dim,
                        argument ? "argument" : "its operand",
                        argument ? argument.getArgNumber()
                                 : operand.getOperandNumber())};
}

void LaunchChecker::addDeclared(SmallVectorImpl<Extent> &extents, Value result,
                                unsigned dim) {
  int64_t declared = getShape(result.getType())[dim];
  if (ShapedType::isStatic(declared))
    extents.push_back({builder.getIndexAttr(declared), "its result type"});
}

Value LaunchChecker::materialize(OpFoldResult number) {
  return getValueOrCreateConstantIndexOp(builder, op->getLoc(), number);
}

void LaunchChecker::require(Value condition, const Twine &need) {
  cf::AssertOp::create(
      builder, condition,
      ("'" + op->getName().getStringRef() + "' needs " + need).str());
}

void LaunchChecker::require(OpFoldResult lhs, arith::CmpIPredicate predicate,
                            OpFoldResult rhs, const Twine &need) {
  std::optional<int64_t> left = getConstantIntValue(lhs);
  std::optional<int64_t> right = getConstantIntValue(rhs);
  if (left && right) {
    if (arith::applyCmpPredicate(predicate, APInt(64, *left),
                                 APInt(64, *right)))
      return;
    // Folding the comparison would lose its two sides.
    if (isa<func::FuncOp>(op->getParentOp())) {
      if (succeeded(status))
        status = emitError(op->getLoc())
                 << "'" << op->getName() << "' needs " << need << ": " << *left
                 << " versus " << *right;
      return;
    }
  }
  Value first = materialize(lhs);
  require(arith::CmpIOp::create(builder, predicate, first, materialize(rhs)),
          need);
}

void LaunchChecker::requireEqual(ArrayRef<Extent> extents) {
  for (const Extent &other : extents) {
    const Extent &first = extents.front();
    if (first.value != other.value)
      require(first.value, arith::CmpIPredicate::eq, other.value,
              "equal extents in " + first.name + " and " + other.name);
  }
}
