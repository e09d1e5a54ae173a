//===- RowAlgebra.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Separates what is uniform along a row from what varies along it.
//
//===----------------------------------------------------------------------===//

#include "RowAlgebra.h"

#include "act/Dialect/Act/IR/ActOps.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// A uniform coefficient times any number of factors that vary.
struct Term {
  Scalar coefficient;
  SmallVector<Value, 3> factors = {};
};

using Terms = SmallVector<Term, 2>;

/// Writes values as sums of terms.
class Expander {
public:
  explicit Expander(ScalarBuilder &builder) : builder(builder) {}

  Terms expand(Value value);

private:
  Terms expandOp(Operation *op);
  Terms expandProduct(Value lhs, Value rhs);
  Term keepWhole(Value value) {
    return {builder.wrap(value).constant(1), {value}};
  }
  bool isUniform(Value value);

  ScalarBuilder &builder;
  DenseMap<Value, Terms> expansions;
  DenseMap<Value, bool> uniformity;
};
} // namespace

bool Expander::isUniform(Value value) {
  if (auto known = uniformity.find(value); known != uniformity.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool result =
      op && (op->hasTrait<SeesRow>()
                 ? op->hasTrait<UniformInRow>()
                 : llvm::all_of(op->getOperands(), [&](Value operand) {
                     return isUniform(operand);
                   }));
  return uniformity[value] = result;
}

Terms Expander::expandProduct(Value lhs, Value rhs) {
  Terms left = expand(lhs);
  Terms right = expand(rhs);
  // Multiplying out two sums could make the number of terms explode.
  if (left.size() > 1 && right.size() > 1)
    right = {keepWhole(rhs)};
  Terms products;
  for (const Term &a : left) {
    for (const Term &b : right) {
      products.push_back({a.coefficient * b.coefficient, a.factors});
      products.back().factors.append(b.factors);
    }
  }
  return products;
}

Terms Expander::expandOp(Operation *op) {
  if (isa<arith::MulFOp>(op))
    return expandProduct(op->getOperand(0), op->getOperand(1));
  Terms terms = expand(op->getOperand(0));
  if (isa<arith::NegFOp>(op)) {
    for (Term &term : terms)
      term.coefficient = -term.coefficient;
    return terms;
  }
  for (const Term &addend : expand(op->getOperand(1))) {
    Term *like = llvm::find_if(terms, [&](const Term &term) {
      return term.factors == addend.factors;
    });
    if (like == terms.end())
      terms.push_back(addend);
    else
      like->coefficient = like->coefficient + addend.coefficient;
  }
  return terms;
}

/// Returns whether `op` multiplies a row by the factor that keeps it in range.
static bool isRescaling(Operation *op) {
  auto factor = op->getOperands().back().getDefiningOp<RescaleOp>();
  return factor && factor.getOperand() == op->getOperand(0);
}

Terms Expander::expand(Value value) {
  if (isUniform(value))
    return {{builder.wrap(value)}};
  // A difference stays whole, so that `x - mean(x)` cancels before it is used.
  Operation *op = value.getDefiningOp();
  if (!isRealArithmetic(op) || isa<arith::SubFOp>(op) || isRescaling(op))
    return {keepWhole(value)};
  if (auto known = expansions.find(value); known != expansions.end())
    return known->second;
  Terms terms = expandOp(op);
  return expansions[value] = terms;
}

/// Multiplies `mean` by each factor of `coefficient` in turn. A mean of squares
/// is as large as those factors are small, and their product alone would
/// underflow long before the result does.
static Scalar multiplyInTurn(Scalar mean, Value coefficient, int depth = 0) {
  // Factors that are shared could double in number at each level.
  constexpr int kMaxDepth = 6;
  Operation *op = coefficient.getDefiningOp();
  if (depth == kMaxDepth || !isRealArithmetic(op) ||
      !isa<arith::MulFOp, arith::NegFOp>(op))
    return mean * mean.getBuilder().wrap(coefficient);
  for (Value factor : op->getOperands())
    mean = multiplyInTurn(mean, factor, depth + 1);
  return isa<arith::NegFOp>(op) ? -mean : mean;
}

/// Returns the sum, over the terms of `x`, of `build` of the coefficient and
/// the product of the factors. A uniform term is only multiplied by `count`, if
/// there is one.
static Scalar mapTerms(Scalar x, function_ref<Scalar(Scalar, Scalar)> build,
                       Scalar count = {}) {
  ScalarBuilder &builder = x.getBuilder();
  Terms terms = Expander(builder).expand(x);
  // With the uniform term first, each further one is one multiply-add.
  for (Term &term : terms)
    if (term.factors.empty())
      std::swap(term, terms.front());
  Scalar sum;
  for (const Term &term : terms) {
    // The cotangent is the last factor. Products that start from it are shared.
    Scalar product;
    SmallVector<Scalar> factors = builder.wrap(term.factors);
    for (Scalar factor : llvm::reverse(factors))
      product = product ? product * factor : factor;
    Scalar value =
        product ? build(term.coefficient, product) : term.coefficient;
    if (count && !product)
      value = value * count;
    sum = sum ? value + sum : value;
  }
  return sum;
}

Scalar act::buildFactoredMean(Scalar x) {
  return mapTerms(x, [](Scalar coefficient, Scalar product) {
    return multiplyInTurn(mean(product), coefficient);
  });
}

Scalar act::buildFactoredSum(Scalar x) {
  auto build = [](Scalar coefficient, Scalar product) {
    return multiplyInTurn(sum(product), coefficient);
  };
  return mapTerms(x, build, width(x));
}

Scalar act::collectRowTerms(Scalar x) {
  return mapTerms(x, [](Scalar coefficient, Scalar product) {
    return coefficient * product;
  });
}
