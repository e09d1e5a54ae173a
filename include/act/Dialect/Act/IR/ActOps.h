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
  bool isLabel;
};

struct NamedOperand {
  StringRef name;
  Value value;
};

/// Where a view lies: an offset for each dimension of the whole, and for each
/// of its own the one that it runs along, its size and its stride.
struct Window {
  SmallVector<OpFoldResult> offsets;
  SmallVector<int64_t> dims;
  SmallVector<OpFoldResult> sizes;
  SmallVector<OpFoldResult> strides;
};

/// Marks an op whose x has rows, and its VJP. Each later input may be left out
/// without the one before it, and may have rank 1.
template <typename ConcreteType>
struct OnRows : OpTrait::TraitBase<ConcreteType, OnRows> {};

/// Marks such an op whose rows are made of pairs.
template <typename ConcreteType>
struct OnPairs : OpTrait::TraitBase<ConcreteType, OnPairs> {};

/// Marks such an op whose formula is the same along a row. Its result, and its
/// VJP's cotangent, have extent 1 in the last dimension.
template <typename ConcreteType>
struct OnePerRow : OpTrait::TraitBase<ConcreteType, OnePerRow> {};

/// Marks a scalar op that knows more of the row than this point.
template <typename ConcreteType>
struct SeesRow : OpTrait::TraitBase<ConcreteType, SeesRow> {};

/// Marks such an op that gives the same at every point of a row.
template <typename ConcreteType>
struct UniformInRow : OpTrait::TraitBase<ConcreteType, UniformInRow> {};

namespace detail {
/// Returns whether the float attribute `attr` is finite and not negative.
bool isFiniteAndNonNegative(Attribute attr);

/// Returns whether it is from 0 to 1.
bool isFraction(Attribute attr);

/// Returns `wrt`, or if it is absent the positions of the float tensors in
/// `inputs`.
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

/// Returns whether the results of `op` have one element for each row.
bool hasRowResults(FormulaOpInterface op);

/// Returns whether the formulas of `op` need an even width.
bool needsPairs(FormulaOpInterface op);

/// Returns n if `index` is a loop divided into groups of n, or into pairs, and
/// otherwise 1.
int64_t getGroupSize(AffineExpr index);
/// The same for the last index of `map`.
int64_t getGroupSize(AffineMap map);

/// Returns whether quantised values may have `type`, and whether their scales
/// may.
bool isQuantizedType(Type type);
bool isScaleType(Type type);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_IR_ACTOPS_H
