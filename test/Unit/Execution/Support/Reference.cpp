//===- Reference.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops' formulas and their derivatives, written so that nothing cancels but
// the sums that must.
//
//===----------------------------------------------------------------------===//

#include "Reference.h"

#include <algorithm>
#include <cmath>

using namespace actrt;
using namespace actrt::test;

static constexpr Real kPi = 3.14159265358979323846264338327950288L;

/// Multiplies by an exponentially small factor, which at infinity wins.
static Real timesTail(Real value, Real tail) {
  return tail == 0 ? 0 : value * tail;
}

static Exact add(Real lhs, Real rhs) {
  return {lhs + rhs, std::max(std::fabs(lhs), std::fabs(rhs))};
}

static Exact operator*(Exact lhs, Real rhs) {
  return {lhs.value * rhs, lhs.largestTerm * std::fabs(rhs)};
}

static Real sigmoid(Real z) { return 1 / (1 + std::exp(-z)); }
static Real sigmoidSlope(Real z) { return sigmoid(z) * sigmoid(-z); }

static Evaluation golu(const Operands &operands) {
  auto [x, alpha, beta, gamma, unused] = operands;
  Real decay = std::exp(-gamma * x);
  Real gate = std::exp(-beta * decay);
  Real both = timesTail(decay, gate);
  Evaluation e = {{alpha * timesTail(x, gate)}};
  e.partials[0] = add(gate, timesTail(beta * gamma * x, both)) * alpha;
  e.partials[1] = {timesTail(x, gate)};
  e.partials[2] = {-alpha * timesTail(x, both)};
  e.partials[3] = {alpha * beta * timesTail(x * x, both)};
  return e;
}

static Evaluation gelu(const Operands &operands) {
  Real x = operands[0];
  Real cdf = std::erfc(-x / std::sqrt(2.0L)) / 2;
  Real pdf = std::exp(-x * x / 2) / std::sqrt(2 * kPi);
  Evaluation e = {{timesTail(x, cdf)}};
  e.partials[0] = add(cdf, timesTail(x, pdf));
  return e;
}

/// Uses (1 + tanh(u)) / 2 = sigmoid(2u), whose tail does not cancel.
static Evaluation tanhGelu(const Operands &operands) {
  constexpr Real kCubic = 0.044715L;
  Real x = operands[0];
  Real scale = 2 * std::sqrt(2 / kPi);
  Real z = scale * (x + kCubic * x * x * x);
  Real dz = scale * (1 + 3 * kCubic * x * x);
  Evaluation e = {{timesTail(x, sigmoid(z))}};
  e.partials[0] = add(sigmoid(z), timesTail(x * dz, sigmoidSlope(z)));
  return e;
}

static Evaluation silu(const Operands &operands) {
  Real x = operands[0];
  Real z = operands[1] * x;
  Real gate = sigmoid(z);
  Real slope = sigmoidSlope(z);
  Evaluation e = {{timesTail(x, gate)}};
  e.partials[0] = add(gate, timesTail(z, slope));
  e.partials[1] = {timesTail(x * x, slope)};
  return e;
}

template <Evaluation (*activation)(const Operands &)>
static Evaluation gated(const Operands &operands) {
  Evaluation gate = activation({operands[0], 1});
  Evaluation e = {gate.result * operands[1]};
  e.partials[0] = gate.partials[0] * operands[1];
  e.partials[1] = gate.result;
  return e;
}

static Evaluation siluMulClamp(const Operands &operands) {
  auto [gate, up, limit, alpha, offset] = operands;
  // Every comparison is false for NaN, which so passes through.
  bool isGateCut = gate > limit;
  Real upSide = up > limit ? 1 : up < -limit ? -1 : 0;
  Evaluation g = silu({isGateCut ? limit : gate, alpha});
  Real u = (upSide != 0 ? upSide * limit : up) + offset;

  Exact byGate = g.partials[0] * u;
  Evaluation e = {g.result * u};
  e.partials[0] = isGateCut ? Exact() : byGate;
  e.partials[1] = std::isnan(up) ? Exact{up} : upSide != 0 ? Exact() : g.result;
  e.partials[2] = add(isGateCut ? byGate.value : 0, upSide * g.result.value);
  if (isGateCut)
    e.partials[2].largestTerm =
        std::max(e.partials[2].largestTerm, byGate.largestTerm);
  e.partials[3] = g.partials[1] * u;
  e.partials[4] = g.result;
  return e;
}

static Evaluation modulate(const Operands &operands) {
  Real x = operands[0];
  Real factor = 1 + operands[1];
  Evaluation e = {add(x * factor, operands[2])};
  e.partials[0] = {factor};
  e.partials[1] = {x};
  e.partials[2] = {1};
  return e;
}

static constexpr OperandInfo kInput = {-6, 6};
static constexpr OperandInfo kFactor = {0.5, 2, 1};
static constexpr OperandInfo kAddend = {-2, 2, 0};
/// Inside the inputs' range, so that both sides of each clamp are drawn.
static constexpr OperandInfo kLimit = {1, 4};

const ReferenceOp test::kGolu = {
    "golu", "", 1, 1, {kInput, kFactor, kFactor, kFactor}, golu};
const ReferenceOp test::kGelu = {"gelu", "", 1, 1, {kInput}, gelu};
const ReferenceOp test::kTanhGelu = {
    "gelu", " approximate(tanh)", 1, 1, {kInput}, tanhGelu};
const ReferenceOp test::kSilu = {"silu", "", 1, 1, {kInput, kFactor}, silu};
const ReferenceOp test::kGeluMul = {"gelu_mul",       "",         2, 2,
                                    {kInput, kInput}, gated<gelu>};
const ReferenceOp test::kTanhGeluMul = {
    "gelu_mul", " approximate(tanh)", 2, 2, {kInput, kInput}, gated<tanhGelu>};
const ReferenceOp test::kSiluMul = {"silu_mul",       "",         2, 2,
                                    {kInput, kInput}, gated<silu>};
const ReferenceOp test::kSiluMulClamp = {
    "silu_mul_clamp", "", 2, 3, {kInput, kInput, kLimit, kFactor, kAddend},
    siluMulClamp};
const ReferenceOp test::kModulate = {
    "modulate", "", 3, 2, {kInput, kAddend, kAddend}, modulate};

Evaluation ReferenceOp::operator()(const std::vector<Real> &given) const {
  Operands all = {};
  for (size_t i = 0; i < operands.size(); ++i)
    all[i] = i < given.size() ? given[i] : operands[i].fallback;
  return evaluate(all);
}

std::vector<Form> test::getAllForms() {
  std::vector<Form> forms;
  for (const ReferenceOp *op :
       {&kGolu, &kGelu, &kTanhGelu, &kSilu, &kGeluMul, &kTanhGeluMul, &kSiluMul,
        &kSiluMulClamp, &kModulate}) {
    forms.push_back({op, op->numRequired});
    if (op->operands.size() > op->numRequired)
      forms.push_back({op, op->operands.size()});
  }
  return forms;
}
