//===- SumTerms.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Orders the factors in the terms of a summed gradient, so that the sums of an
// op share their products.
//
// The chain rule multiplies in the order in which it meets the factors, which
// differs from one parameter to the next. For `exp(b * exp(c * x))` it gives
// `e * y` and `x * e * b * y`, of which the second becomes `x * (e * y) * b`.
//
//===----------------------------------------------------------------------===//

#include "SumTerms.h"

#include "act/Dialect/Act/IR/ActOps.h"

using namespace mlir;
using namespace mlir::act;

/// Returns whether `value` is a primitive, or something that one damps.
static bool hasTail(Value value) {
  while (auto product = value.getDefiningOp<DampOp>())
    value = product.getFactor();
  return isa_and_present<PrimitiveOpInterface>(value.getDefiningOp());
}

namespace {
/// The factors of a product, by what they do where a primitive vanishes.
struct Product {
  void add(Value value, bool isDamped);

  SmallVector<Value> primitives;
  SmallVector<Value> damped;
  /// The cotangent is the last of these.
  SmallVector<Value> plain;
  bool isNegated = false;
};
} // namespace

void Product::add(Value value, bool isDamped) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<PrimitiveOpInterface>(op)) {
    primitives.push_back(value);
  } else if (isa_and_present<DampOp>(op) && hasTail(value)) {
    add(op->getOperand(0), /*isDamped=*/true);
    add(op->getOperand(1), isDamped);
  } else if (isRealArithmetic(op) && isa<arith::MulFOp, arith::NegFOp>(op)) {
    isNegated ^= isa<arith::NegFOp>(op);
    for (Value factor : op->getOperands())
      add(factor, isDamped);
  } else {
    (isDamped ? damped : plain).push_back(value);
  }
}

/// A sum starts from +0, so the sign of a term that is zero never shows.
static Scalar multiplyInTerm(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::MulFOp>(rhs.getValue(),
                                  arith::FastMathFlags::contract |
                                      arith::FastMathFlags::nsz);
}

Scalar act::arrangeTerm(Scalar term, ArrayRef<Value> uniform,
                        SharedFactors *shared) {
  Product product;
  product.add(term, /*isDamped=*/false);
  if (product.primitives.empty())
    return term;

  // Returns the uniform ones of `factors` that must stay in the term.
  auto takeUniform = [&](SmallVector<Value> &factors, bool isDamped) {
    SmallVector<Value> taken;
    llvm::erase_if(factors, [&](Value factor) {
      const Value *element = llvm::find(uniform, factor);
      if (element == uniform.end())
        return false;
      auto operand = static_cast<unsigned>(element - uniform.begin());
      if (shared)
        shared->factors.push_back({operand, isDamped});
      else
        taken.push_back(factor);
      return true;
    });
    return taken;
  };
  SmallVector<Value> lastDamped = takeUniform(product.damped, true);
  SmallVector<Value> coefficients = takeUniform(product.plain, false);

  ScalarBuilder &builder = term.getBuilder();
  Scalar result;
  for (Value primitive : product.primitives)
    result = result ? damp(result, builder.wrap(primitive))
                    : builder.wrap(primitive);
  for (Value factor : llvm::concat<Value>(product.damped, lastDamped))
    result = damp(builder.wrap(factor), result);

  // Coefficients join the cotangent, a product that the sums have in common.
  SmallVector<Scalar> plain = builder.wrap(product.plain);
  for (Scalar coefficient : builder.wrap(coefficients)) {
    if (plain.empty())
      plain.push_back(coefficient);
    else
      plain.back() = plain.back() * coefficient;
  }
  for (Scalar factor : plain)
    result = multiplyInTerm(result, factor);
  if (shared && !shared->factors.empty()) {
    shared->isNegated = product.isNegated;
    return result;
  }
  return product.isNegated ? -result : result;
}

Scalar SharedFactors::applyTo(Scalar sum, ArrayRef<Scalar> elements) const {
  if (factors.empty())
    return sum;
  for (auto [factor, element] : llvm::zip_equal(factors, elements)) {
    Scalar value = element.convertTo(sum.getType());
    sum = factor.isDamped ? damp(value, sum) : sum * value;
  }
  // A sum of zeros is +0, whatever the signs of its factors.
  return (isNegated ? -sum : sum) + 0;
}
