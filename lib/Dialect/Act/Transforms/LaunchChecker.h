//===- LaunchChecker.h ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the checks of all ops share: asserting things of extents.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_DIALECT_ACT_TRANSFORMS_LAUNCHCHECKER_H
#define ACT_LIB_DIALECT_ACT_TRANSFORMS_LAUNCHCHECKER_H

#include "act/Dialect/Act/Transforms/ExtentTracer.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <string>

namespace mlir::act {

/// An extent, and what to call it in a message.
struct Extent {
  OpFoldResult value;
  std::string name;
};

/// Inserts the checks of one op before it.
class LaunchChecker {
public:
  LaunchChecker(Operation *op, ExtentTracer &tracer)
      : op(op), builder(op->getLoc(), op), tracer(tracer) {}

  /// Fails if a requirement could never be met, which has then been reported.
  LogicalResult getStatus() const { return status; }

protected:
  Extent getExtent(OpOperand &operand, unsigned dim);
  /// Adds the extent of `result` to `extents`, if its type declares one.
  void addDeclared(SmallVectorImpl<Extent> &extents, Value result,
                   unsigned dim);
  Value materialize(OpFoldResult number);

  /// These complete the message "'op' needs ...". An error about a comparison
  /// goes on to show both sides.
  void require(Value condition, const Twine &need);
  void require(OpFoldResult lhs, arith::CmpIPredicate predicate,
               OpFoldResult rhs, const Twine &need);
  void requireEqual(ArrayRef<Extent> extents);

  Operation *op;
  ImplicitLocOpBuilder builder;
  ExtentTracer &tracer;

private:
  LogicalResult status = success();
};

/// Checks that `op` makes no tensor that cannot exist, and addresses no element
/// outside of one.
LogicalResult insertIndexChecks(Operation *op, ExtentTracer &tracer);

} // namespace mlir::act

#endif // ACT_LIB_DIALECT_ACT_TRANSFORMS_LAUNCHCHECKER_H
