//===- NormReference.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The norms and their gradients, derived by hand, and the bounds that results
// are held to.
//
//===----------------------------------------------------------------------===//

#include "NormReference.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;
using std::fabs;

Reals test::getReals(const Array &array) {
  std::vector<double> values = array.getValues();
  return {values.begin(), values.end()};
}

static void appendRow(Norm norm, const NormOperands &in, size_t first,
                      NormResults &out) {
  auto mean = [&](auto term) {
    Real sum = 0;
    for (size_t i = first; i < first + in.width; ++i)
      sum += term(i);
    return sum / in.width;
  };
  Real center = norm.isCentered ? mean([&](size_t i) { return in.x[i]; }) : 0;
  auto d = [&](size_t i) { return in.x[i] - center; };
  Real r =
      1 / std::sqrt(mean([&](size_t i) { return d(i) * d(i); }) + in.epsilon);
  Real spread = norm.isCentered ? mean([&](size_t i) {
    return fabs(in.type == kBF16 ? in.x[i] : d(i));
  })
                                : 0;

  auto weight = [&](size_t i) { return in.weight[i % in.weight.size()]; };
  auto g = [&](size_t i) { return in.cotangent[i] * weight(i); };
  auto size = [&](size_t i) { return std::max(fabs(d(i)), spread) * r; };
  Exact offset;
  if (norm.isCentered)
    offset = {mean(g), mean([&](size_t i) { return fabs(g(i)); })};
  Exact slope = {mean([&](size_t i) { return g(i) * d(i) * r; }),
                 mean([&](size_t i) { return fabs(g(i)) * size(i); })};

  for (size_t i = first; i < first + in.width; ++i) {
    Real unit = d(i) * r;
    Real bias = in.bias[i % in.bias.size()];
    Real dy = in.cotangent[i];
    bool cancels = norm.isCentered || bias != 0;
    out.y.push_back(
        {unit * weight(i) + bias,
         cancels ? std::max(size(i) * fabs(weight(i)), fabs(bias)) : 0});
    out.dx.push_back({r * (g(i) - offset.value - unit * slope.value),
                      r * std::max({fabs(g(i)), offset.largestTerm,
                                    size(i) * slope.largestTerm})});
    out.dweight.push_back({dy * unit, fabs(dy) * size(i)});
    out.dbias.push_back({dy});
  }
}

NormResults test::evaluateNorm(Norm norm, const NormOperands &operands) {
  NormResults results;
  for (size_t first = 0; first < operands.x.size(); first += operands.width)
    appendRow(norm, operands, first, results);
  return results;
}

testing::AssertionResult test::isWithinBounds(const Array &actual,
                                              const std::vector<Exact> &terms,
                                              Real f32Ulps) {
  bool isWide = actual.type == kF64;
  auto allow = [&](Real magnitude, Real ulps) {
    return isWide ? 1e-12L * fabs(magnitude) : ulps * getUlp(magnitude, kF32);
  };
  Real unitRoundoff = getUlp(1, isWide ? kF64 : kF32) / 2;
  std::vector<double> values = actual.getValues();
  for (size_t i = 0; i < values.size(); ++i) {
    Real exact = 0, magnitude = 0, bound = 0, numTerms = 0;
    for (size_t j = i; j < terms.size(); j += values.size(), ++numTerms) {
      exact += terms[j].value;
      magnitude += fabs(terms[j].value);
      bound += std::max(allow(terms[j].value, f32Ulps),
                        allow(terms[j].largestTerm, 8));
    }
    Real ulp = getUlp(exact, actual.type);
    bound = numTerms > 1
                ? bound + ulp + (numTerms - 1) * unitRoundoff * magnitude
                : std::max(bound, ulp);
    if (fabs(values[i] - exact) <= bound ||
        (std::isnan(values[i]) && std::isnan(exact)))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << testing::PrintToString(actual.shape)
           << " is " << values[i] << ", not " << exact << ": "
           << static_cast<float>(fabs(values[i] - exact) / ulp)
           << " ULP, where " << static_cast<float>(bound / ulp)
           << " are allowed";
  }
  return testing::AssertionSuccess();
}
