//===- RecognizeRows.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Recognises the ops whose elements depend on the rest of their row.
//
//===----------------------------------------------------------------------===//

#include "Recognize.h"

#include "Rows.h"
#include "act/Dialect/Act/IR/ActOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using rows::Spread;

/// The relative error of 1 / width in f32, with room for one more rounding. A
/// division by width - 1 is further off, up to widths of millions.
static constexpr double kTolerance = 0x1p-22;

/// How many nodes are tried as x.
static constexpr unsigned kMaxCandidates = 8;

/// How deep a product is taken apart. Each level may double its factors.
static constexpr unsigned kMaxDepth = 8;

static bool isRounded(const Node *node, const Node *x) {
  return node == x ||
         (node->kind == Node::Round && isRounded(node->operands[0], x));
}

static bool isWhole(const Node *node) {
  return rows::toSpread(node->map) == Spread::Whole;
}

namespace {
/// A constant times powers of nodes.
struct Product {
  double coefficient = 1;
  llvm::SmallMapVector<const Node *, double, 4> powers;

  /// Multiplies by `node` to the `power`, without taking `x` apart.
  void multiply(const Node *node, const Node *x, double power = 1,
                unsigned depth = 0);

  /// Removes the factors that `matches`, and returns the sum of their powers.
  double take(function_ref<bool(const Node *)> matches) {
    double total = 0;
    powers.remove_if([&](const auto &factor) {
      bool isTaken = matches(factor.first);
      total += isTaken ? factor.second : 0;
      return isTaken;
    });
    return total;
  }

  /// Removes and returns the first factor that has `power`, or null.
  const Node *takePower(double power) {
    auto *factor = llvm::find_if(
        powers, [&](const auto &each) { return each.second == power; });
    if (factor == powers.end())
      return nullptr;
    const Node *node = factor->first;
    powers.erase(factor);
    return node;
  }

  bool isOne() const {
    return powers.empty() && std::abs(coefficient - 1) <= kTolerance;
  }
};

/// Tells the statistics of the rows of one x.
class Statistics {
public:
  explicit Statistics(const Node *x) : x(x) {}

  std::optional<Match> matchNorm(const Node *root, bool isCentered);
  std::optional<Match> matchSoftmax(const Node *root);

private:
  Product factor(const Node *node) const {
    Product product;
    product.multiply(node, x);
    return product;
  }

  bool isReduction(const Node *node, Node::Kind kind);
  bool isMean(const Node *node, double power, bool isCentered);
  bool isDeviation(const Node *node);
  bool isVariance(const Node *node, bool isCentered);
  bool isOnePerColumn(const Node *node) const;
  std::optional<Match> matchScaled(const Node *root, bool isCentered);

  const Node *x;
  /// That of the first reduction, which all others must have.
  std::optional<int64_t> width;
};
} // namespace

void Product::multiply(const Node *node, const Node *x, double power,
                       unsigned depth) {
  auto descend = [&](unsigned operand, double exponent) {
    multiply(node->operands[operand], x, power * exponent, depth + 1);
  };
  // The root of a product is not the product of the roots, if those are
  // negative.
  bool isOpaque = node == x || depth == kMaxDepth ||
                  (power != std::round(power) && node->kind != Node::Round);
  switch (isOpaque ? Node::Input : node->kind) {
  case Node::Constant:
    coefficient *= std::pow(node->constant, power);
    return;
  case Node::Round:
    return descend(0, 1);
  case Node::Mul:
  case Node::Div:
    descend(0, 1);
    return descend(1, node->kind == Node::Mul ? 1 : -1);
  case Node::Sqrt:
    return descend(0, 0.5);
  case Node::Rsqrt:
    return descend(0, -0.5);
  case Node::Pow:
    if (node->operands[1]->kind == Node::Constant)
      return descend(0, node->operands[1]->constant);
    [[fallthrough]];
  default:
    powers[node] += power;
  }
}

bool Statistics::isReduction(const Node *node, Node::Kind kind) {
  if (node->kind != kind || width.value_or(node->width) != node->width)
    return false;
  width = node->width;
  return true;
}

/// Returns whether `node` is the mean of a power of x, or of its deviation.
bool Statistics::isMean(const Node *node, double power, bool isCentered) {
  Product product = factor(node);
  const Node *sum = product.takePower(1);
  if (!sum || !isReduction(sum, Node::RowSum) ||
      ShapedType::isDynamic(sum->width))
    return false;
  product.coefficient *= double(sum->width);
  product.multiply(sum->operands[0], x);
  return product.take([&](const Node *term) {
    return isCentered ? isDeviation(term) : term == x;
  }) == power &&
         product.isOne();
}

bool Statistics::isDeviation(const Node *node) {
  return node->kind == Node::Sub && isRounded(node->operands[0], x) &&
         isMean(node->operands[1], 1, /*isCentered=*/false);
}

bool Statistics::isVariance(const Node *node, bool isCentered) {
  if (isMean(node, 2, isCentered))
    return true;
  // Flax takes max(0, mean(x^2) - mean(x)^2).
  if (!isCentered || peel(node, Node::Max).value_or(0) != 0)
    return false;
  node = skipRounding(node);
  if (node->kind != Node::Sub ||
      !isMean(node->operands[0], 2, /*isCentered=*/false))
    return false;
  const Node *square = skipRounding(node->operands[1]), *mean = square;
  if (square->kind == Node::Mul && llvm::all_equal(square->operands))
    mean = square->operands[0];
  else if (square->kind != Node::Pow || peel(mean, Node::Pow) != 2.0 ||
           mean != square->operands[0])
    return false;
  return isMean(mean, 1, /*isCentered=*/false);
}

bool Statistics::isOnePerColumn(const Node *node) const {
  // A matrix of one row is spread as its columns are.
  return (isWhole(node) || rows::toSpread(node->map) == Spread::PerColumn) &&
         node->kind != Node::Constant &&
         ShapedType::isStaticShape(node->getShape()) &&
         llvm::product_of(node->getShape()) == width;
}

std::optional<Match> Statistics::matchScaled(const Node *root,
                                             bool isCentered) {
  width.reset();
  Product product = factor(root);
  const Node *variance = product.takePower(-0.5);
  if (!variance)
    return std::nullopt;
  double epsilon = peel(variance, Node::Add).value_or(0);
  if (epsilon < 0 || !std::isfinite(epsilon) ||
      !isVariance(variance, isCentered) || product.take([&](const Node *node) {
        return isCentered ? isDeviation(node) : node == x;
      }) != 1)
    return std::nullopt;

  Match match{isCentered ? LayerNormOp::getOperationName()
                         : RmsNormOp::getOperationName(),
              {x}};
  match.epsilon = epsilon;
  match.width = width;
  if (const Node *weight = product.takePower(1)) {
    if (!isOnePerColumn(weight))
      return std::nullopt;
    match.operands.emplace_back(weight);
  }
  return product.isOne() ? std::optional(match) : std::nullopt;
}

std::optional<Match> Statistics::matchNorm(const Node *root, bool isCentered) {
  for (auto [scaled, bias] : getBothOrders(root, Node::Add)) {
    std::optional<Match> match = matchScaled(scaled, isCentered);
    if (match && isOnePerColumn(bias)) {
      match->operands.resize(2, 1.0);
      match->operands.emplace_back(bias);
      return match;
    }
  }
  return matchScaled(root, isCentered);
}

/// Here x is the exponential.
std::optional<Match> Statistics::matchSoftmax(const Node *root) {
  Product product = factor(root);
  const Node *sum = product.takePower(-1), *exponential = skipRounding(x);
  if (exponential->kind != Node::Exp || product.takePower(1) != x ||
      !product.isOne() || !sum || !isReduction(sum, Node::RowSum) ||
      !isRounded(sum->operands[0], x))
    return std::nullopt;

  const Node *logits = exponential->operands[0];
  if (const Node *shifted = skipRounding(logits); shifted->kind == Node::Sub) {
    // JAX takes the maximum once more with -inf.
    const Node *peak = shifted->operands[1];
    double floor = peel(peak, Node::Max).value_or(-INFINITY);
    peak = skipRounding(peak);
    if (floor == -INFINITY && isReduction(peak, Node::RowMax) &&
        isRounded(peak->operands[0], shifted->operands[0]))
      logits = shifted->operands[0];
  }
  if (!isWhole(logits) ||
      (ShapedType::isDynamic(*width) && logits->getShape().back() != width))
    return std::nullopt;
  Match match{SoftmaxOp::getOperationName(), {logits}};
  match.width = width;
  return match;
}

std::optional<Match> act::recognizeRowOp(const Expression &expression) {
  // x is used inside a statistic and outside it.
  SmallVector<const Node *, kMaxCandidates> candidates;
  for (const Node &x : expression.getNodes())
    if (x.numUses >= 2 && x.kind != Node::Constant && isWhole(&x) &&
        candidates.size() < kMaxCandidates)
      candidates.push_back(&x);

  // A layer norm is also the RMS norm of its deviations.
  const Node *root = expression.getRoot();
  for (bool isCentered : {true, false})
    for (const Node *x : candidates)
      if (std::optional<Match> match =
              Statistics(x).matchNorm(root, isCentered))
        return match;
  for (const Node *x : candidates)
    if (std::optional<Match> match = Statistics(x).matchSoftmax(root))
      return match;
  return std::nullopt;
}

/// If `turned` has (-b, a) for each run (a, b) of `x`, returns the runs' width.
/// Both have the same shape.
static std::optional<int64_t> matchTurn(Value turned, Value x) {
  Expression expression({turned, x}, Expression::By::Rows);
  const Node *join = skipRounding(expression.getRoot(0));
  if (join->kind != Node::Join)
    return std::nullopt;
  auto isHalf = [&](const Node *node, Node::Kind kind) {
    node = skipRounding(node);
    return node->kind == kind && isWhole(node) && node->width == join->width &&
           node->operands[0] == expression.getRoot(1);
  };
  const Node *negated = skipRounding(join->operands[0]);
  if (negated->kind == Node::Neg &&
      isHalf(negated->operands[0], Node::SecondHalf) &&
      isHalf(join->operands[1], Node::FirstHalf))
    return join->width;
  return std::nullopt;
}

std::optional<Match> act::recognizeRope(const Expression &expression) {
  const Node *root = expression.getRoot();
  int64_t columns = root->getShape().empty() ? 0 : root->getShape().back();
  if (columns <= 0 || columns % 2 != 0)
    return std::nullopt;
  for (auto [straight, crossed] : getBothOrders(root, Node::Add)) {
    for (auto [x, cos] : getBothOrders(straight, Node::Mul)) {
      for (auto [turned, sin] : getBothOrders(crossed, Node::Mul)) {
        if (!x->map || x->map != turned->map || !cos->map || !sin->map ||
            !x->map.isFunctionOfDim(x->map.getNumDims() - 1) ||
            skipRounding(turned)->kind != Node::Input)
          continue;
        std::optional<int64_t> width = matchTurn(turned->value, x->value);
        if (width != 2 && width != columns)
          continue;
        Match match{RopeOp::getOperationName(), {x, cos, sin}};
        match.isInterleaved = width != columns;
        return match;
      }
    }
  }
  return std::nullopt;
}
