//===- Extents.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What is known of the sizes in a function, in any call that passes its launch
// checks.
//
// Each is a polynomial. An equation removes one variable, so sizes that are
// known to be equal are the same polynomial: after `width == 2 * (width / 2)`,
// the width is `2 * half`.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_EXTENTS_H
#define ACT_LIB_CODEGEN_FUSION_EXTENTS_H

#include "Polynomial.h"
#include "mlir/IR/Builders.h"

namespace mlir::act {

using Shape = SmallVector<Polynomial, 4>;

class Extents {
public:
  /// Reads `block`. Where that asks a computed tensor for an extent, it gets
  /// arithmetic on those of the arguments instead.
  explicit Extents(Block &block);

  Polynomial get(OpFoldResult number) const;
  Shape get(ArrayRef<OpFoldResult> numbers) const;
  Shape getShape(Value value) const;

  /// Adds a tensor that was built later.
  void declare(Value tensor, const Shape &shape) { shapes[tensor] = shape; }

  /// Returns false if it may not hold.
  bool isAtMost(const Polynomial &lhs, const Polynomial &rhs) const;

  /// Rounds down. `dividend` is not negative.
  Polynomial divide(const Polynomial &dividend, int64_t divisor);

  /// These build at the end of the block.
  OpFoldResult materialize(const Polynomial &number);
  SmallVector<OpFoldResult> materialize(ArrayRef<Polynomial> numbers);
  Value materializeValue(const Polynomial &number);

private:
  struct Variable {
    Value value;
    bool isNonNegative;
    /// What has taken its place.
    std::optional<Polynomial> definition = {};
  };

  Polynomial addVariable(Value value, bool isNonNegative);
  Polynomial getAsWritten(OpFoldResult number) const;
  Polynomial simplify(const Polynomial &number) const;
  bool hasNoNegativeTerm(const Polynomial &number) const;
  Value build(const Polynomial &number);

  /// Returns whether it could remove a variable, which with `keepsSigns` is
  /// only done if what takes its place is plainly not negative.
  bool equate(const Polynomial &lhs, const Polynomial &rhs,
              bool keepsSigns = false);
  void assumeNonNegative(const Polynomial &number);

  void read(Operation *op);
  void readTensorOp(Operation *op);
  std::optional<Polynomial> readArithmetic(Operation *op);
  std::optional<Polynomial> readDivision(Operation *op, Value quotient);
  std::optional<bool> decide(Value condition) const;

  OpBuilder builder;
  SmallVector<Variable> variables;
  /// These hold what was written, before any variable was removed.
  DenseMap<Value, Polynomial> numbers;
  DenseMap<Value, Shape> shapes;
  /// What is not negative, although its terms do not show it.
  SmallVector<Polynomial> bounds;
  std::map<Polynomial, Value> values;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_EXTENTS_H
