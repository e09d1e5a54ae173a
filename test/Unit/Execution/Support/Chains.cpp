//===- Chains.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Functions of several ops, and what they compute.
//
//===----------------------------------------------------------------------===//

#include "Chains.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

using Point = std::vector<Real>;

/// Even for `act.split`, with halves that no vector divides.
static Shape getShape() { return {9, 230}; }

std::string Chain::getType(ElementType type) const {
  return toString(tensor(type, isStatic ? getShape() : Shape{kAny, kAny}));
}

std::string Chain::getSource(ElementType type) const {
  std::string source =
      makeFunction(std::vector<std::string>(numArguments, "$T"),
                   "  " + join(ops, "\n  ") + "\n", {"%y"}, {"$T"});
  return replaceAll(source, "$T", getType(type));
}

Arrays Chain::drawArguments(Random &random, ElementType type) const {
  Arrays arguments;
  for (size_t i = 0; i < numArguments; ++i)
    arguments.emplace_back(type, getShape()).fillUniform(random, -4, 4);
  return arguments;
}

static Real getValue(const ReferenceOp &op, Real x) {
  return op({x}).result.value;
}

std::vector<Chain> test::getChains() {
  return {
      {"bias then gelu",
       2,
       false,
       {"%sum = arith.addf %a0, %a1 : $T", "%y = act.gelu %sum : $T"},
       [](const Point &a) { return getValue(kGelu, a[0] + a[1]); }},
      {"GeGLU",
       2,
       false,
       {"%gate = act.gelu %a0 approximate(tanh) : $T",
        "%y = arith.mulf %gate, %a1 : $T"},
       [](const Point &a) { return getValue(kTanhGelu, a[0]) * a[1]; }},
      {"GoLU gate",
       2,
       false,
       {"%gate = act.golu %a0 : $T", "%y = arith.mulf %gate, %a1 : $T"},
       [](const Point &a) { return getValue(kGolu, a[0]) * a[1]; }},
      {"SwiGLU with two roundings",
       2,
       false,
       {"%gate = act.silu %a0 : $T", "%y = arith.mulf %gate, %a1 : $T"},
       [](const Point &a) { return getValue(kSilu, a[0]) * a[1]; }},
      {"gated residual",
       3,
       false,
       {"%gated = arith.mulf %a1, %a2 : $T",
        "%y = arith.addf %a0, %gated : $T"},
       [](const Point &a) { return a[0] + a[1] * a[2]; }},
      {"bias, split and gate",
       2,
       false,
       {"%sum = arith.addf %a0, %a1 : $T",
        "%gate, %up = act.split %sum layout(halves) : ($T) -> ($T, $T)",
        "%y = act.silu_mul %gate, %up : $T"},
       nullptr},
      {"Mish",
       1,
       true,
       {"%one = arith.constant dense<1.0> : $T", "%exp = math.exp %a0 : $T",
        "%sum = arith.addf %exp, %one : $T", "%log = math.log %sum : $T",
        "%tanh = math.tanh %log : $T", "%y = arith.mulf %a0, %tanh : $T"},
       [](const Point &a) {
         return a[0] * std::tanh(std::log1p(std::exp(a[0])));
       }},
      {"squared ReLU",
       1,
       true,
       {"%zero = arith.constant dense<0.0> : $T",
        "%relu = arith.maximumf %a0, %zero : $T",
        "%y = arith.mulf %relu, %relu : $T"},
       [](const Point &a) { return a[0] > 0 ? a[0] * a[0] : 0; }},
  };
}

std::vector<Point> test::getPoints(const Arrays &arrays) {
  std::vector<Point> points;
  for (const Array &array : arrays) {
    std::vector<double> values = array.getValues();
    points.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      points[i].push_back(values[i]);
  }
  return points;
}

Real test::differentiate(const std::function<Real(const Point &)> &function,
                         Point point, size_t coordinate) {
  // Near the cube root of the precision, which balances truncation against
  // rounding. A power of two adds exactly.
  constexpr Real kStep = 0x1p-22L;
  point[coordinate] += kStep;
  Real above = function(point);
  point[coordinate] -= 2 * kStep;
  return (above - function(point)) / (2 * kStep);
}
