//===- Polynomial.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Arithmetic on polynomials.
//
//===----------------------------------------------------------------------===//

#include "Polynomial.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::act;

Polynomial Polynomial::getVariable(unsigned number) {
  Polynomial variable;
  variable.add({number}, 1);
  return variable;
}

void Polynomial::add(const Monomial &monomial, int64_t coefficient) {
  if (coefficient == 0)
    return;
  int64_t &sum = terms[monomial];
  sum = static_cast<int64_t>(uint64_t(sum) + uint64_t(coefficient));
  if (sum == 0)
    terms.erase(monomial);
}

std::optional<int64_t> Polynomial::getConstant() const {
  if (terms.empty())
    return 0;
  if (!terms.rbegin()->first.empty())
    return std::nullopt;
  return terms.begin()->second;
}

Polynomial act::operator+(Polynomial lhs, const Polynomial &rhs) {
  for (const auto &[monomial, coefficient] : rhs.terms)
    lhs.add(monomial, coefficient);
  return lhs;
}

Polynomial act::operator*(const Polynomial &lhs, const Polynomial &rhs) {
  Polynomial product;
  for (const auto &[left, a] : lhs.terms) {
    for (const auto &[right, b] : rhs.terms) {
      Polynomial::Monomial both;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(both), std::greater<>());
      product.add(both, static_cast<int64_t>(uint64_t(a) * uint64_t(b)));
    }
  }
  return product;
}

std::pair<Polynomial, Polynomial>
Polynomial::divide(const Polynomial &divisor) const {
  Polynomial quotient, remainder, rest = *this;
  if (divisor.terms.empty() || divisor.terms.rbegin()->second < 0)
    return {quotient, rest};
  const auto &[leader, scale] = *divisor.terms.rbegin();
  while (!rest.terms.empty()) {
    auto [monomial, coefficient] = *rest.terms.rbegin();
    if (std::includes(monomial.begin(), monomial.end(), leader.begin(),
                      leader.end(), std::greater<>())) {
      Monomial others;
      std::set_difference(monomial.begin(), monomial.end(), leader.begin(),
                          leader.end(), std::back_inserter(others),
                          std::greater<>());
      Polynomial step;
      step.add(others, monomial.empty()
                           ? llvm::divideFloorSigned(coefficient, scale)
                           : coefficient / scale);
      quotient = quotient + step;
      rest = rest - step * divisor;
    }
    if (auto left = rest.terms.extract(monomial))
      remainder.add(monomial, left.mapped());
  }
  return {quotient, remainder};
}

std::optional<Polynomial>
Polynomial::divideExactly(const Polynomial &divisor) const {
  auto [quotient, remainder] = divide(divisor);
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

Polynomial act::multiply(ArrayRef<Polynomial> factors) {
  return llvm::product_of(factors, Polynomial(1));
}
