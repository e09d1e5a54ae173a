//===- RandomProgram.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Draws a function, and evaluates it forwards and backwards with error bounds.
//
//===----------------------------------------------------------------------===//

#include "RandomProgram.h"

#include <algorithm>
#include <cmath>

using namespace actrt;
using namespace actrt::test;

/// The row and the scalar come first, and only act ops can broadcast them.
static constexpr size_t kNumBroadcast = 2;
/// These keep values and gradients well inside the range of f16.
static constexpr Real kLargestValue = 50;
static constexpr Real kSmallestPositive = 0.125;

namespace {
struct Choice {
  ReferenceOp op;
  size_t numOperands;
  /// The operand that must be positive, if any.
  size_t positive = kMaxOperands;
};
} // namespace

static Evaluation withSlopes(Real value, Real first, Real second = 0) {
  return {{value}, {Exact{first}, Exact{second}}};
}

static std::vector<Choice> getUpstreamChoices() {
  using std::exp;
  using std::log;
  using X = const Operands &;
  constexpr Real kErfSlope = 1.12837916709551257389615890312154517L;
  std::vector<Choice> choices;
  auto add = [&](const char *name, size_t count, Evaluation (*evaluate)(X),
                 size_t positive = kMaxOperands) {
    std::vector<OperandInfo> operands(count);
    choices.push_back(
        {{name, "", count, count, operands, evaluate}, count, positive});
  };
  // clang-format off
  add("arith.addf", 2, [](X x) { return withSlopes(x[0] + x[1], 1, 1); });
  add("arith.subf", 2, [](X x) { return withSlopes(x[0] - x[1], 1, -1); });
  add("arith.mulf", 2, [](X x) { return withSlopes(x[0] * x[1], x[1], x[0]); });
  add("arith.divf", 2, [](X x) {
    return withSlopes(x[0] / x[1], 1 / x[1], -x[0] / (x[1] * x[1])); }, 1);
  add("arith.negf", 1, [](X x) { return withSlopes(-x[0], -1); });
  add("arith.maximumf", 2, [](X x) {
    return x[0] >= x[1] ? withSlopes(x[0], 1) : withSlopes(x[1], 0, 1); });
  add("arith.minimumf", 2, [](X x) {
    return x[0] <= x[1] ? withSlopes(x[0], 1) : withSlopes(x[1], 0, 1); });
  add("math.absf", 1, [](X x) {
    return withSlopes(std::fabs(x[0]), (x[0] > 0) - (x[0] < 0)); });
  add("math.exp", 1, [](X x) { return withSlopes(exp(x[0]), exp(x[0])); });
  add("math.exp2", 1, [](X x) {
    return withSlopes(std::exp2(x[0]), std::exp2(x[0]) * log(2.0L)); });
  add("math.expm1", 1, [](X x) {
    return withSlopes(std::expm1(x[0]), exp(x[0])); });
  add("math.tanh", 1, [](X x) {
    return withSlopes(std::tanh(x[0]), std::pow(std::cosh(x[0]), -2)); });
  add("math.erf", 1, [](X x) {
    return withSlopes(std::erf(x[0]), kErfSlope * exp(-x[0] * x[0])); });
  add("math.erfc", 1, [](X x) {
    return withSlopes(std::erfc(x[0]), -kErfSlope * exp(-x[0] * x[0])); });
  add("math.log", 1, [](X x) { return withSlopes(log(x[0]), 1 / x[0]); }, 0);
  add("math.log1p", 1, [](X x) {
    return withSlopes(std::log1p(x[0]), 1 / (1 + x[0])); }, 0);
  add("math.sqrt", 1, [](X x) {
    return withSlopes(std::sqrt(x[0]), 0.5L / std::sqrt(x[0])); }, 0);
  add("math.rsqrt", 1, [](X x) {
    return withSlopes(1 / std::sqrt(x[0]), std::pow(x[0], -1.5L) / -2); }, 0);
  add("math.powf", 2, [](X x) {
    Real power = std::pow(x[0], x[1]);
    return withSlopes(power, power * x[1] / x[0], power * log(x[0])); }, 0);
  // clang-format on
  return choices;
}

static Choice drawActChoice(Random &random) {
  constexpr size_t kLimit = 2;
  Form form = random.pick(getAllForms());
  return {*form.op, form.numOperands,
          form.op == &kSiluMulClamp ? kLimit : kMaxOperands};
}

RandomProgram::RandomProgram(Random &random, ElementType type,
                             const Shape &shape, bool isStatic, size_t numOps)
    : type(type), shape(shape) {
  Shape declared = isStatic ? shape : Shape{kAny, kAny};
  addArgument(random, scalar(type), 0.5, 2);
  addArgument(random, tensor(type, {1, declared[1]}), -2, 2);
  addArgument(random, tensor(type, declared), 0.25, 3);
  for (int64_t i = random.integer(1, 2); i > 0; --i)
    addArgument(random, tensor(type, declared), -3, 3);
  while (nodes.size() < arguments.size() + numOps)
    tryToAddOp(random);
}

void RandomProgram::addArgument(Random &random, const Parameter &parameter,
                                double low, double high) {
  Array &array = arguments.emplace_back(type, resolveShape(parameter, shape));
  Node &node = nodes.emplace_back(Node{script.addArgument(parameter)});
  for (double x :
       array.fillUniform(random, low, high).broadcast(shape).getValues())
    node.values.push_back({x});
}

void RandomProgram::tryToAddOp(Random &random) {
  bool isAct = random.oneIn(4);
  Choice choice =
      isAct ? drawActChoice(random) : random.pick(getUpstreamChoices());
  Node node;
  Names names;
  for (size_t i = 0; i < choice.numOperands; ++i) {
    auto last = static_cast<int64_t>(nodes.size()) - 1;
    // The last value is favoured, which makes chains.
    size_t operand = random.oneIn(3)
                         ? last
                         : random.integer(isAct && i ? 0 : kNumBroadcast, last);
    for (Ball x : nodes[operand].values)
      if (i == choice.positive && x.center - x.radius < kSmallestPositive)
        return;
    node.operands.push_back(operand);
    names.push_back(nodes[operand].name);
  }
  evaluate(choice.op, node);
  for (Ball y : node.values)
    if (!(std::fabs(y.center) + y.radius < kLargestValue))
      return;

  std::string name = choice.op.mnemonic;
  node.name = isAct ? script.map("act." + name, names, choice.op.clause)
                    : script.compute(name, names);
  for (size_t operand : node.operands)
    nodes[operand].isUsed = true;
  nodes.push_back(node);
}

/// Covers the contract of one op, whether for a value or a gradient.
Real RandomProgram::getAllowance(Exact exact) const {
  Real largest = std::max(std::fabs(exact.value), exact.largestTerm);
  return std::max(getUlp(exact.value, type),
                  type == kF64 ? 1e-12L * largest : 8 * getUlp(largest, kF32));
}

void RandomProgram::evaluate(const ReferenceOp &op, Node &node) const {
  node.partials.resize(node.operands.size());
  for (size_t point = 0; point < nodes[0].values.size(); ++point) {
    std::vector<Real> centers;
    centers.reserve(node.operands.size());
    for (size_t operand : node.operands)
      centers.push_back(nodes[operand].values[point].center);
    Evaluation exact = op(centers);
    auto addBall = [&](Balls &balls, Exact x) {
      balls.push_back({x.value, getAllowance(x)});
    };
    addBall(node.values, exact.result);
    for (size_t i = 0; i < centers.size(); ++i)
      addBall(node.partials[i], exact.partials[i]);

    // Each operand goes to both ends of its ball, which also finds a kink in
    // it. The margin is for what moves together.
    constexpr Real kMargin = 1.25;
    for (size_t i = 0; i < centers.size(); ++i) {
      Real radius = nodes[node.operands[i]].values[point].radius;
      if (type == kF32)
        radius += getUlp(centers[i], kF32);
      auto evaluateAt = [&](Real step) {
        std::vector<Real> moved = centers;
        moved[i] += kMargin * step;
        return op(moved);
      };
      auto widen = [](Ball &ball, Exact low, Exact high) {
        ball.radius += std::max(std::fabs(low.value - ball.center),
                                std::fabs(high.value - ball.center));
      };
      Evaluation low = evaluateAt(-radius), high = evaluateAt(radius);
      widen(node.values.back(), low.result, high.result);
      for (size_t j = 0; j < centers.size(); ++j)
        widen(node.partials[j].back(), low.partials[j], high.partials[j]);
    }
  }
}

std::vector<size_t> RandomProgram::findResults() const {
  std::vector<size_t> results;
  for (size_t i = arguments.size(); i < nodes.size(); ++i)
    if (!nodes[i].isUsed)
      results.push_back(i);
  return results;
}

std::string RandomProgram::getSource() const {
  Names names;
  for (size_t result : findResults())
    names.push_back(nodes[result].name);
  return script.getSource(names);
}

std::vector<Balls> RandomProgram::getResults() const {
  std::vector<Balls> results;
  for (size_t result : findResults())
    results.push_back(nodes[result].values);
  return results;
}

std::vector<Balls> RandomProgram::getGradients(const Arrays &cotangents) const {
  size_t numPoints = nodes[0].values.size();
  std::vector<Balls> sums(nodes.size(), Balls(numPoints));
  std::vector<size_t> results = findResults();
  for (size_t i = 0; i < results.size(); ++i) {
    std::vector<double> values = cotangents[i].getValues();
    for (size_t point = 0; point < numPoints; ++point)
      sums[results[i]][point] = {values[point]};
  }

  // Each term pays for its own rounding, and its share of the additions'.
  std::vector<size_t> numUses(nodes.size());
  for (const Node &node : nodes)
    for (size_t operand : node.operands)
      ++numUses[operand];
  for (size_t n = nodes.size(); n-- > 0;) {
    for (size_t i = 0; i < nodes[n].operands.size(); ++i) {
      size_t operand = nodes[n].operands[i];
      for (size_t point = 0; point < numPoints; ++point) {
        Ball slope = nodes[n].partials[i][point];
        Ball cotangent = sums[n][point];
        Real term = slope.center * cotangent.center;
        Real largest = (std::fabs(slope.center) + slope.radius) *
                       (std::fabs(cotangent.center) + cotangent.radius);
        sums[operand][point].center += term;
        sums[operand][point].radius += largest - std::fabs(term) +
                                       numUses[operand] * getUlp(largest, type);
      }
    }
  }

  std::vector<Balls> gradients;
  Real roundoff = getUlp(1, type == kF64 ? kF64 : kF32) / 2;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Balls &gradient = gradients.emplace_back(arguments[i].getValues().size());
    size_t numAdditions = numPoints / gradient.size() - 1;
    for (size_t point = 0; point < numPoints; ++point) {
      Ball term = sums[i][point];
      Ball &sum = gradient[point % gradient.size()];
      sum.center += term.center;
      sum.radius +=
          term.radius + numAdditions * roundoff * std::fabs(term.center);
    }
  }
  return gradients;
}
