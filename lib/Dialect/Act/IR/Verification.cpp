//===- Verification.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The verifiers of the activations and their VJPs.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "act/Dialect/Act/IR/Broadcasting.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

bool act::detail::isFiniteAndNonNegative(Attribute attr) {
  APFloat value = cast<FloatAttr>(attr).getValue();
  return value.isFinite() && (value.isZero() || !value.isNegative());
}

bool act::detail::isFraction(Attribute attr) {
  double value = cast<FloatAttr>(attr).getValueAsDouble();
  return value >= 0 && value <= 1;
}

LogicalResult
act::detail::verifyBroadcast(Operation *op, ValueRange operands,
                             function_ref<std::string(unsigned)> getName,
                             unsigned firstColumnwise) {
  size_t rank = getBroadcastShape(operands).size();
  auto getOperandShape = [&](unsigned i) {
    Type type = operands[i].getType();
    size_t own = getShape(type).size();
    return getAlignedShape(type, own == 1 && i >= firstColumnwise ? rank : own);
  };
  for (unsigned i : llvm::seq(operands.size())) {
    SmallVector<int64_t> shape = getOperandShape(i);
    for (unsigned j = 0; j < i && !shape.empty(); ++j) {
      SmallVector<int64_t> earlier = getOperandShape(j);
      if (earlier.empty())
        continue;
      if (earlier.size() != shape.size())
        return op->emitOpError()
               << getName(i) << " has rank " << shape.size() << " but "
               << getName(j) << " has rank " << earlier.size()
               << "; give both the same rank, with a static extent of 1 in "
                  "each dimension that broadcasts";
      for (auto [dim, a, b] : llvm::enumerate(shape, earlier))
        if (a != 1 && b != 1 && failed(verifyCompatibleDims({a, b})))
          return op->emitOpError()
                 << getName(i) << " has extent " << a << " in dimension " << dim
                 << " but " << getName(j) << " has extent " << b
                 << "; extents must be equal, or 1 to broadcast";
    }
  }
  return success();
}

static LogicalResult verifyInputs(Operation *op, ArrayRef<InputInfo> infos,
                                  ValueRange inputs, StringRef position) {
  unsigned numRequired = act::detail::getNumRequired(infos);
  auto getName = [&](unsigned i) { return infos[i].name.str(); };
  bool hasRows = op->hasTrait<OnRows>();
  SmallVector<size_t> counts;
  for (size_t count : llvm::seq_inclusive<size_t>(numRequired, infos.size()))
    if (hasRows || count == numRequired || count == infos.size())
      counts.push_back(count);

  if (!llvm::is_contained(counts, inputs.size())) {
    InFlightDiagnostic diagnostic = op->emitOpError("expects the operands (");
    auto listNames = [&](size_t count) {
      llvm::interleaveComma(llvm::seq(count), diagnostic,
                            [&](size_t i) { diagnostic << infos[i].name; });
    };
    llvm::interleave(counts, listNames, [&] { diagnostic << ") or ("; });
    return diagnostic << ")" << position << ", but has " << inputs.size();
  }
  for (auto [info, type] : llvm::zip(infos, inputs.getTypes())) {
    if (info.isLabel == isa<FloatType>(getElementTypeOrSelf(type)))
      return op->emitOpError() << info.name << " must hold "
                               << (info.isLabel ? "integers" : "floats")
                               << ", but has type " << type;
    ArrayRef<int64_t> shape = getShape(type);
    if (info.isLabel && (shape.size() != getShape(inputs[0].getType()).size() ||
                         shape.empty() || shape.back() != 1))
      return op->emitOpError()
             << info.name << " must have the rank of x, and extent 1 in the "
             << "last dimension, but has type " << type;
  }
  if (!hasRows)
    return act::detail::verifyBroadcast(op, inputs, getName);
  if (getShape(inputs.front().getType()).empty())
    return op->emitOpError()
           << "works along the last dimension, but x has type "
           << inputs.front().getType();
  if (int64_t width = getShape(inputs.front().getType()).back();
      op->hasTrait<OnPairs>() && ShapedType::isStatic(width) && width % 2 != 0)
    return op->emitOpError() << "needs an even last dimension, but x has type "
                             << inputs.front().getType();
  return act::detail::verifyBroadcast(op, inputs, getName,
                                      /*firstColumnwise=*/1);
}

/// Checks that `type`, of the value called `name`, fits the broadcast inputs.
static LogicalResult verifyFullShape(Operation *op, StringRef name, Type type,
                                     TypeRange inputs) {
  Type expected = getElementTypeOrSelf(type);
  SmallVector<int64_t> shape = getBroadcastShape(inputs);
  bool isPerRow = op->hasTrait<OnePerRow>();
  if (isPerRow)
    shape.back() = 1;
  if (llvm::any_of(inputs, llvm::IsaPred<TensorType>) || isa<TensorType>(type))
    expected = RankedTensorType::get(shape, expected);
  if (succeeded(verifyCompatibleShape(type, expected)) &&
      (!isPerRow || getShape(type).back() == 1))
    return success();
  return op->emitOpError() << name << " has type " << type
                           << " but the operands "
                           << (isPerRow ? "have rows for " : "broadcast to ")
                           << expected;
}

LogicalResult act::detail::verifyActivation(Operation *op,
                                            ArrayRef<InputInfo> infos) {
  if (failed(verifyInputs(op, infos, op->getOperands(), "")))
    return failure();
  return verifyFullShape(op, "result", op->getResultTypes().front(),
                         op->getOperandTypes());
}

LogicalResult act::detail::verifyVjp(Operation *op, ArrayRef<InputInfo> infos,
                                     ArrayRef<int64_t> wrt) {
  ValueRange inputs = op->getOperands().drop_front();
  if (failed(verifyInputs(op, infos, inputs, " after the cotangent")) ||
      failed(verifyFullShape(op, "cotangent", op->getOperand(0).getType(),
                             inputs)))
    return failure();

  if (wrt.empty())
    return op->emitOpError(
        "has no gradient to compute; name an operand in 'wrt'");
  llvm::SmallBitVector seen(inputs.size());
  for (int64_t index : wrt) {
    if (index < 0 || index >= static_cast<int64_t>(inputs.size()))
      return op->emitOpError()
             << "'wrt' names operand " << index
             << ", but the forward operands are numbered 0 to "
             << inputs.size() - 1;
    if (seen.test(index))
      return op->emitOpError() << "'wrt' names operand " << index << " twice";
    seen.set(index);
  }

  if (op->getNumResults() != wrt.size())
    return op->emitOpError()
           << "has " << op->getNumResults() << " results but computes "
           << wrt.size() << " gradients; 'wrt' chooses which";
  for (auto [index, type] : llvm::zip_equal(wrt, op->getResultTypes()))
    if (type != inputs[index].getType())
      return op->emitOpError()
             << "gradient of " << infos[index].name << " has type " << type
             << " but must have its operand's type, "
             << inputs[index].getType();
  return success();
}

LogicalResult act::verifyConstantOperands(Operation *op) {
  if (auto formula = dyn_cast<FormulaOpInterface>(op))
    if (std::optional<NamedOperand> bad = detail::findNegativeConstant(formula))
      return op->emitOpError()
             << bad->name << " must be neither negative nor NaN";
  return success();
}
