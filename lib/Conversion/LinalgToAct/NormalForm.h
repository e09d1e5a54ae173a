//===- NormalForm.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Multiplies an expression out, into a polynomial in one of its nodes and in
// functions of that node. tanh, erf, erfc and 1 / (1 + exp) are rewritten with
// the functions that the ops' formulas use, so every spelling of an activation
// ends as the same single term.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_LINALGTOACT_NORMALFORM_H
#define ACT_LIB_CONVERSION_LINALGTOACT_NORMALFORM_H

#include "Expression.h"

#include <map>
#include <vector>

namespace mlir::act {

/// A product of atoms, as their sorted positions in `NormalForm`.
using Monomial = SmallVector<unsigned, 4>;

/// A sum of monomials, each with a coefficient that is not zero.
using Polynomial = std::map<Monomial, double>;

/// What is not multiplied out.
struct Atom {
  enum Kind { Variable, Exp, Sigmoid, NormalCdf };

  Kind kind;
  /// For a variable: x, or a node that does not depend on x.
  const Node *node = nullptr;
  /// For a function.
  Polynomial argument = {};
};

class NormalForm {
public:
  /// The position of the atom x.
  static constexpr unsigned kX = 0;

  /// Whether `c * y`, where `y` does not depend on x, is a variable or a
  /// multiple of one. The constant may belong to an operand, or to the
  /// activation.
  enum class Multiples { Whole, Split };

  NormalForm(const Node *x, Multiples multiples)
      : atoms({{Atom::Variable, x}}), multiples(multiples) {}

  /// Returns the normal form of `node`, unless it has none or a long one.
  std::optional<Polynomial> expand(const Node *node);

  const Atom &getAtom(unsigned position) const { return atoms[position]; }

  /// Returns the significant bits of the narrowest constant expanded so far.
  unsigned getPrecision() const { return precision; }

private:
  bool dependsOnX(const Node *node);
  std::optional<Polynomial> expandAnew(const Node *node);
  std::optional<Polynomial> apply(Node::Kind kind, ArrayRef<Polynomial> args);
  std::optional<Polynomial> invert(const Polynomial &divisor);
  Polynomial addAtom(Atom atom);
  Polynomial addDistribution(Atom::Kind kind, const Polynomial &argument);

  std::vector<Atom> atoms;
  Multiples multiples;
  DenseMap<const Node *, bool> dependence;
  DenseMap<const Node *, std::optional<Polynomial>> expansions;
  unsigned precision = std::numeric_limits<double>::digits;
};

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_LINALGTOACT_NORMALFORM_H
