//===- Recognize.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An activation's normal form is one term, x * f(u(x)), perhaps with one more
// factor. f and u tell the activations apart. Clamps and modulation have no
// function in them, and are found by their structure.
//
//===----------------------------------------------------------------------===//

#include "Recognize.h"

#include "NormalForm.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using Multiples = NormalForm::Multiples;
using Operand = Match::Operand;

/// The relative error of a constant that is written with five digits.
static constexpr double kTolerance = 1e-5;

/// How many nodes are tried as x.
static constexpr unsigned kMaxCandidates = 8;

static constexpr unsigned kX = NormalForm::kX;

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

static std::optional<Match> matchClampedGate(const Node *gate, const Node *up,
                                             Operand alpha) {
  std::optional<double> limit = peel(gate, Node::Min);
  double offset = peel(up, Node::Add).value_or(0);
  std::optional<double> upper = peel(up, Node::Min);
  std::optional<double> lower = peel(up, Node::Max);
  if (!upper)
    upper = peel(up, Node::Min);
  if (!limit || !(*limit >= 0) || upper != *limit || lower != -*limit)
    return std::nullopt;
  Match match{SiluMulClampOp::getOperationName(), {gate, up, *limit}};
  if (alpha != Operand(1.0) || offset != 0)
    match.operands.append({alpha, offset});
  return match;
}

/// Matches x * (1 + scale). That is also the outline of GELU and of many a
/// polynomial, so a scale that is computed point by point must be broadcast.
static std::optional<Match> matchScaling(const Node *node) {
  for (auto [x, scale] : getBothOrders(node, Node::Mul)) {
    if (peel(scale, Node::Add) != 1.0 || x == scale ||
        x->kind == Node::Constant || !x->map)
      continue;
    auto isRepeatedAlong = [x = x, scale = scale](unsigned loop) {
      return x->map.isFunctionOfDim(loop) &&
             !(scale->map && scale->map.isFunctionOfDim(loop));
    };
    bool isGiven =
        scale->kind == Node::Input && isa<TensorType>(scale->value.getType());
    if (isGiven ||
        llvm::any_of(llvm::seq(x->map.getNumDims()), isRepeatedAlong))
      return Match{ModulateOp::getOperationName(), {x, scale}};
  }
  return std::nullopt;
}

static std::optional<Match> matchModulate(const Node *root) {
  for (auto [product, shift] : getBothOrders(root, Node::Add)) {
    if (std::optional<Match> match = matchScaling(product)) {
      match->operands.push_back(shift->kind == Node::Constant
                                    ? Operand(shift->constant)
                                    : Operand(shift));
      return match;
    }
  }
  return matchScaling(root);
}

//===----------------------------------------------------------------------===//
// Normal forms
//===----------------------------------------------------------------------===//

namespace {
/// coefficient * x^power * function * variable. The last two may be absent.
struct Term {
  double coefficient;
  unsigned power = 0;
  std::optional<Atom> function = std::nullopt;
  const Node *variable = nullptr;

  /// Returns the factor that does not depend on x, if it is one operand.
  std::optional<Operand> getParameter(double sign) const {
    if (!variable)
      return sign * coefficient;
    if (coefficient == sign)
      return variable;
    return std::nullopt;
  }
};
} // namespace

static std::optional<Term> getOnlyTerm(const NormalForm &form,
                                       const Polynomial &polynomial) {
  if (polynomial.size() != 1)
    return std::nullopt;
  Term term{polynomial.begin()->second};
  for (unsigned position : polynomial.begin()->first) {
    const Atom &atom = form.getAtom(position);
    if (position == kX)
      ++term.power;
    else if (atom.kind == Atom::Variable && !term.variable)
      term.variable = atom.node;
    else if (atom.kind != Atom::Variable && !term.function)
      term.function = atom;
    else
      return std::nullopt;
  }
  return term;
}

/// Returns p, if `u` is sign * p * x.
static std::optional<Operand> getSlope(const NormalForm &form,
                                       const Polynomial &u, double sign) {
  std::optional<Term> term = getOnlyTerm(form, u);
  if (!term || term->power != 1 || term->function)
    return std::nullopt;
  return term->getParameter(sign);
}

/// Returns whether `found` is `exact`, but for how constants were rounded.
static bool isNear(const NormalForm &form, double found, double exact) {
  double rounding = std::ldexp(1, -static_cast<int>(form.getPrecision()));
  return std::abs(found / exact - 1) < std::max(kTolerance, rounding);
}

static bool isGeluArgument(const NormalForm &form, const Polynomial &u) {
  return u.size() == 1 && u.count({kX}) && isNear(form, u.at({kX}), 1);
}

static bool isTanhGeluArgument(const NormalForm &form, const Polynomial &u) {
  if (u.size() != 2 || !u.count({kX}) || !u.count({kX, kX, kX}))
    return false;
  double slope = u.at({kX});
  auto hasSlopeFor = [&](double pi) {
    return isNear(form, slope, 2 * std::sqrt(2 / pi));
  };
  // torch-mlir takes pi as 22 / 7.
  return (hasSlopeFor(llvm::numbers::pi) || hasSlopeFor(22.0 / 7)) &&
         isNear(form, u.at({kX, kX, kX}) / slope, 0.044715);
}

static std::optional<Match> matchGolu(const NormalForm &form, const Node *x,
                                      const Term &term) {
  std::optional<Term> inner = getOnlyTerm(form, term.function->argument);
  if (!inner || inner->power != 0 || !inner->function ||
      inner->function->kind != Atom::Exp)
    return std::nullopt;
  std::optional<Operand> alpha = term.getParameter(1);
  std::optional<Operand> beta = inner->getParameter(-1);
  std::optional<Operand> gamma = getSlope(form, inner->function->argument, -1);
  if (!alpha || !beta || !gamma)
    return std::nullopt;
  Match match{GoluOp::getOperationName(), {x}};
  if (!llvm::all_equal({*alpha, *beta, *gamma, Operand(1.0)}))
    match.operands.append({*alpha, *beta, *gamma});
  return match;
}

static std::optional<Match> matchSilu(const Node *x, Operand alpha,
                                      const Node *up) {
  bool isPlain = alpha == Operand(1.0);
  if (!up && isPlain)
    return Match{SiluOp::getOperationName(), {x}};
  if (!up)
    return Match{SiluOp::getOperationName(), {x, alpha}};
  std::optional<Match> match = matchClampedGate(x, up, alpha);
  if (!match && isPlain)
    return Match{SiluMulOp::getOperationName(), {x, up}};
  return match;
}

static Match matchGelu(const Node *x, bool isTanh, const Node *up) {
  if (up)
    return {GeluMulOp::getOperationName(), {x, up}, isTanh};
  return {GeluOp::getOperationName(), {x}, isTanh};
}

static std::optional<Match> matchActivation(const Node *root, const Node *x,
                                            Multiples multiples) {
  NormalForm form(x, multiples);
  std::optional<Polynomial> polynomial = form.expand(root);
  std::optional<Term> term =
      polynomial ? getOnlyTerm(form, *polynomial) : std::nullopt;
  if (!term || term->power != 1 || !term->function)
    return std::nullopt;

  const auto &[kind, unused, u] = *term->function;
  if (kind == Atom::Exp)
    return matchGolu(form, x, *term);
  if (std::abs(term->coefficient - 1) >= kTolerance)
    return std::nullopt;
  bool isSigmoid = kind == Atom::Sigmoid;
  if (isSigmoid ? isTanhGeluArgument(form, u) : isGeluArgument(form, u))
    return matchGelu(x, /*isTanh=*/isSigmoid, term->variable);
  if (std::optional<Operand> alpha = getSlope(form, u, 1); alpha && isSigmoid)
    return matchSilu(x, *alpha, term->variable);
  return std::nullopt;
}

std::optional<Match> act::recognizeActivation(const Expression &expression) {
  const Node *root = expression.getRoot();
  if (std::optional<Match> match = matchModulate(root))
    return match;

  // x is used inside the function and outside it.
  unsigned numCandidates = 0;
  for (const Node &x : expression.getNodes()) {
    if (x.numUses < 2 || x.kind == Node::Constant || !x.map)
      continue;
    if (++numCandidates > kMaxCandidates)
      break;
    for (Multiples multiples : {Multiples::Whole, Multiples::Split})
      if (std::optional<Match> match = matchActivation(root, &x, multiples))
        return match;
  }
  return std::nullopt;
}
