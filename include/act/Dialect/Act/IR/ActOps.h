//===- ActOps.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The act dialect and its ops.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTOPS_H
#define ACT_DIALECT_ACT_IR_ACTOPS_H

#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <optional>

namespace mlir::act {

/// An operand of an activation, as its TableGen record describes it.
struct InputInfo {
  StringLiteral name;
  std::optional<double> defaultValue;
  bool mustBeNonNegative;
};

struct NamedOperand {
  StringRef name;
  Value value;
};

/// Marks a norm or its VJP. Its x has rows. Each later input may be left out
/// without the one before it, and may have rank 1.
template <typename ConcreteType>
struct Norm : OpTrait::TraitBase<ConcreteType, Norm> {};

namespace detail {
/// Returns whether the float attribute `attr` is finite and not negative.
bool isFiniteAndNonNegative(Attribute attr);

/// Returns `wrt`, or if it is absent the positions of the tensors in `inputs`.
SmallVector<int64_t> resolveWrt(std::optional<ArrayRef<int64_t>> wrt,
                                ValueRange inputs);
} // namespace detail

} // namespace mlir::act

#include "act/Dialect/Act/IR/ActEnums.h.inc"
#include "act/Dialect/Act/IR/ActInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "act/Dialect/Act/IR/ActAttrs.h.inc"

#include "act/Dialect/Act/IR/ActDialect.h.inc"

#define GET_OP_CLASSES
#include "act/Dialect/Act/IR/ActOps.h.inc"

namespace mlir::act {

/// Returns whether act ops take elements of `type`, one of `Act_FloatTypes`.
bool isActFloat(Type type);

/// Reports an operand of `op` that must be neither negative nor NaN, and is a
/// constant that is. The verifier does not, since folding can produce one.
LogicalResult verifyConstantOperands(Operation *op);

/// Returns n if `index` is a loop divided into groups of n, and otherwise 1.
int64_t getGroupSize(AffineExpr index);
/// The same for the last index of `map`.
int64_t getGroupSize(AffineMap map);

/// Returns the value at which quantisation to the 8-bit float `type` saturates.
float getLargestFinite(Type type);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_IR_ACTOPS_H
