//===- Polynomial.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Polynomials with integer coefficients, in which fusion writes extents and
// indices.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_POLYNOMIAL_H
#define ACT_LIB_CODEGEN_FUSION_POLYNOMIAL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <map>

namespace mlir::act {

/// Its variables are numbered. Coefficients wrap, as indices do.
class Polynomial {
public:
  /// The variables of a product, the highest first.
  using Monomial = SmallVector<unsigned, 2>;

  Polynomial(int64_t constant = 0) { add({}, constant); }
  static Polynomial getVariable(unsigned number);

  /// Has no coefficient that is zero.
  const std::map<Monomial, int64_t> &getTerms() const { return terms; }
  std::optional<int64_t> getConstant() const;

  friend Polynomial operator+(Polynomial lhs, const Polynomial &rhs);
  friend Polynomial operator*(const Polynomial &lhs, const Polynomial &rhs);
  friend Polynomial operator-(const Polynomial &lhs, const Polynomial &rhs) {
    return lhs + rhs * -1;
  }
  friend bool operator==(const Polynomial &lhs, const Polynomial &rhs) {
    return lhs.terms == rhs.terms;
  }
  friend bool operator!=(const Polynomial &lhs, const Polynomial &rhs) {
    return !(lhs == rhs);
  }
  /// An order for keys, which says nothing of values.
  friend bool operator<(const Polynomial &lhs, const Polynomial &rhs) {
    return lhs.terms < rhs.terms;
  }

  /// Returns a quotient, and the remainder that long division leaves.
  std::pair<Polynomial, Polynomial> divide(const Polynomial &divisor) const;
  /// Returns the quotient if there is no remainder.
  std::optional<Polynomial> divideExactly(const Polynomial &divisor) const;

private:
  void add(const Monomial &monomial, int64_t coefficient);

  std::map<Monomial, int64_t> terms;
};

Polynomial operator+(Polynomial lhs, const Polynomial &rhs);
Polynomial operator*(const Polynomial &lhs, const Polynomial &rhs);

Polynomial multiply(ArrayRef<Polynomial> factors);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_POLYNOMIAL_H
