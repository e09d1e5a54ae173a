//===- FormulaAnalysis.h --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Questions about the ops of a formula, which decide how each is approximated.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_FORMULAANALYSIS_H
#define ACT_LIB_CODEGEN_MATH_FORMULAANALYSIS_H

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// Returns the op that defines `value`, if it is an `OpTy` of a formula.
template <typename OpTy>
OpTy getRealOp(Value value) {
  auto op = value.getDefiningOp<OpTy>();
  return isRealArithmetic(op) ? op : nullptr;
}

/// Returns x if `sum` is `cdf(x) + x * pdf(x)`.
Value matchNormalSlope(arith::AddFOp sum);

/// Returns `value` without its negations, and whether they change its sign.
std::pair<Value, bool> stripNegations(Value value);

/// Returns one of the factors if `product` is `sigmoid(-z) * sigmoid(z)`.
SigmoidOp matchSigmoidSlope(DampOp product);

/// Returns whether `op` is a primitive that takes its coarse form.
bool isCoarse(Operation *op);

/// Returns whether `value` is known not to be infinite.
bool isBounded(Scalar value);

/// Returns whether `product` is `v * f(v * w)`, signs aside, where `f` is the
/// exponential or the sigmoid's slope and `v` is the same at every point. If
/// `v` is infinite, `f` is 0, huge or NaN, so the largest finite number gives
/// the same product.
bool dampsUniformRate(DampOp product);

/// Returns whether the sign of a zero `value` can show in a result.
bool hasVisibleSign(Value value);

/// Returns whether `op` is a factor of some term of a sum.
bool isPartOfTerm(Operation *op);

/// Returns whether a product with `op` is multiplied by something more.
bool hasFurtherFactor(Operation *op);

/// The number `factor * exponential`.
struct MultipleOfExp {
  Value factor;
  ExpOp exponential;
};

/// Matches an f32 product whose factor the formula is given, and does not
/// compute.
std::optional<MultipleOfExp> matchMultipleOfExp(Value value);

/// Returns whether such a multiple of `op` is the argument of another
/// exponential.
bool isInExponent(ExpOp op);

/// Returns whether `op` divides by a whole number, as `divideByCount` does.
bool isDivisionByCount(Operation *op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_FORMULAANALYSIS_H
