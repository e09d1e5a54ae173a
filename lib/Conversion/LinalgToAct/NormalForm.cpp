//===- NormalForm.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The arithmetic of polynomials, and the identities between functions.
//
//===----------------------------------------------------------------------===//

#include "NormalForm.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;

/// No spelling needs more on its way, and these keep the work bounded.
static constexpr size_t kMaxTerms = 4;
static constexpr size_t kMaxDegree = 4;

namespace mlir::act {

static Polynomial operator+(Polynomial sum, const Polynomial &addend) {
  for (const auto &[monomial, coefficient] : addend) {
    sum[monomial] += coefficient;
    if (sum[monomial] == 0)
      sum.erase(monomial);
  }
  return sum;
}

static Polynomial constant(double value) {
  return Polynomial() + Polynomial{{Monomial(), value}};
}

static Polynomial operator*(const Polynomial &lhs, const Polynomial &rhs) {
  Polynomial product;
  for (const auto &[left, a] : lhs) {
    for (const auto &[right, b] : rhs) {
      Monomial monomial(left);
      monomial.append(right);
      llvm::sort(monomial);
      product = std::move(product) + Polynomial{{monomial, a * b}};
    }
  }
  return product;
}

static Polynomial operator*(double factor, const Polynomial &polynomial) {
  return constant(factor) * polynomial;
}

static Polynomial operator-(const Polynomial &lhs, const Polynomial &rhs) {
  return lhs + -1 * rhs;
}

} // namespace mlir::act

static bool isTractable(const Polynomial &polynomial) {
  return polynomial.size() <= kMaxTerms &&
         llvm::all_of(polynomial, [](const auto &term) {
           return term.first.size() <= kMaxDegree && std::isfinite(term.second);
         });
}

/// Returns whether `node` is a constant multiple of another.
static bool isMultiple(const Node *node) {
  auto isConstant = [&](unsigned i) {
    return node->operands[i]->kind == Node::Constant;
  };
  return node->kind == Node::Neg ||
         (node->kind == Node::Div && isConstant(1)) ||
         (node->kind == Node::Mul && (isConstant(0) || isConstant(1)));
}

Polynomial NormalForm::addAtom(Atom atom) {
  atoms.push_back(std::move(atom));
  return {{Monomial(1, atoms.size() - 1), 1}};
}

/// Both distribution functions have f(-u) = 1 - f(u), which settles the sign.
Polynomial NormalForm::addDistribution(Atom::Kind kind,
                                       const Polynomial &argument) {
  if (!argument.empty() && argument.begin()->second < 0)
    return constant(1) - addAtom({kind, nullptr, -1 * argument});
  return addAtom({kind, nullptr, argument});
}

/// Inverts c, and c + c * exp(u).
std::optional<Polynomial> NormalForm::invert(const Polynomial &divisor) {
  if (divisor.empty() || !divisor.begin()->first.empty())
    return std::nullopt;
  double c = divisor.begin()->second;
  if (divisor.size() == 1)
    return constant(1 / c);
  const auto &[monomial, coefficient] = *divisor.rbegin();
  if (divisor.size() != 2 || coefficient != c || monomial.size() != 1 ||
      atoms[monomial[0]].kind != Atom::Exp)
    return std::nullopt;
  return 1 / c *
         addDistribution(Atom::Sigmoid, -1 * atoms[monomial[0]].argument);
}

std::optional<Polynomial> NormalForm::apply(Node::Kind kind,
                                            ArrayRef<Polynomial> args) {
  using llvm::numbers::sqrt2;
  switch (kind) {
  case Node::Round:
    return args[0];
  case Node::Neg:
    return -1 * args[0];
  case Node::Add:
    return args[0] + args[1];
  case Node::Sub:
    return args[0] - args[1];
  case Node::Mul:
    return args[0] * args[1];
  case Node::Fma:
    return args[0] * args[1] + args[2];
  case Node::Div:
    if (std::optional<Polynomial> inverse = invert(args[1]))
      return args[0] * *inverse;
    return std::nullopt;
  case Node::Pow:
    if (args[1] == constant(-1))
      return invert(args[0]);
    if (args[1] == constant(2))
      return args[0] * args[0];
    if (args[1] == constant(3))
      return args[0] * args[0] * args[0];
    return std::nullopt;
  case Node::Exp:
    return addAtom({Atom::Exp, nullptr, args[0]});
  case Node::Tanh:
    return 2 * addDistribution(Atom::Sigmoid, 2 * args[0]) - constant(1);
  case Node::Erf:
    return 2 * addDistribution(Atom::NormalCdf, sqrt2 * args[0]) - constant(1);
  case Node::Erfc:
    return 2 * addDistribution(Atom::NormalCdf, -sqrt2 * args[0]);
  default:
    return std::nullopt;
  }
}

bool NormalForm::dependsOnX(const Node *node) {
  if (auto found = dependence.find(node); found != dependence.end())
    return found->second;
  bool depends = node == atoms[kX].node ||
                 llvm::any_of(node->operands, [&](Node *operand) {
                   return dependsOnX(operand);
                 });
  return dependence[node] = depends;
}

std::optional<Polynomial> NormalForm::expandAnew(const Node *node) {
  if (node == atoms[kX].node)
    return Polynomial{{{kX}, 1}};
  if (node->kind == Node::Constant) {
    if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(node->value)))
      precision = std::min(precision, type.getFPMantissaWidth());
    return constant(node->constant);
  }
  if (!dependsOnX(node) && (multiples == Multiples::Whole || !isMultiple(node)))
    return addAtom({Atom::Variable, node});

  SmallVector<Polynomial, 3> args;
  for (const Node *operand : node->operands) {
    std::optional<Polynomial> arg = expand(operand);
    if (!arg)
      return std::nullopt;
    args.push_back(std::move(*arg));
  }
  return apply(node->kind, args);
}

std::optional<Polynomial> NormalForm::expand(const Node *node) {
  if (auto found = expansions.find(node); found != expansions.end())
    return found->second;
  std::optional<Polynomial> expansion = expandAnew(node);
  if (expansion && !isTractable(*expansion))
    expansion.reset();
  return expansions[node] = std::move(expansion);
}
