//===- Contract.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Holds an op's results to the accuracy that the project promises.
//
//===----------------------------------------------------------------------===//

#include "Contract.h"

#include <algorithm>
#include <cmath>

using namespace actrt;
using namespace actrt::test;
using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

static constexpr Real kF64Tolerance = 1e-12L;
static constexpr Real kCancellationUlps = 8;
/// What a term with fast exponentials may be off by, in f32 ULP of itself and
/// of an input.
static constexpr Real kCoarseTermUlps = 24;
static constexpr Real kCoarseInputUlps = 16;

/// Returns whether `result` is an f32 sum whose terms take fast exponentials.
static bool hasCoarseTerms(const OpCase &c, const Parameter &result) {
  if (c.op == &kModulate || c.op == &kGelu || c.op == &kGeluMul)
    return false;
  std::vector<Parameter> types = c.getArgumentTypes();
  return result.type == kF32 && result.shape != types.front().shape &&
         std::all_of(types.begin(), types.end(), [&](const Parameter &type) {
           return type.shape != types.front().shape ||
                  getByteWidth(type.type) == 2;
         });
}

namespace {

/// What is known about one element of a result.
struct Expectation {
  Real value = 0;
  /// The sum of the terms' magnitudes.
  Real magnitude = 0;
  /// The sum of the errors that the terms may have.
  Real termErrors = 0;
  int64_t numTerms = 0;
  /// The position of the last term in the broadcast shape.
  size_t point = 0;
};

/// One result of a case.
struct Output {
  ElementType type;
  bool isGradient;
  size_t operand;
  bool isCoarse;
  /// For each point of the broadcast shape, the element that it adds to.
  std::vector<int64_t> targets = {};
  std::vector<Expectation> elements = {};

  Exact select(const Evaluation &evaluation, Real cotangent) const {
    if (!isGradient)
      return evaluation.result;
    Exact partial = evaluation.partials[operand];
    return {partial.value * cotangent,
            partial.largestTerm * std::fabs(cotangent)};
  }
};

class Oracle {
public:
  Oracle(const OpCase &c, const Arrays &arguments) : c(c) {
    for (const Array &argument : arguments) {
      shape.resize(std::max(shape.size(), argument.shape.size()), 1);
      for (size_t dim = 0; dim < argument.shape.size(); ++dim)
        if (argument.shape[dim] != 1)
          shape[dim] = argument.shape[dim];
    }
    for (const Array &argument : arguments)
      inputs.push_back(argument.broadcast(shape).getValues());

    for (const Parameter &type : c.getResultTypes()) {
      bool isGradient = !c.hasValue || !outputs.empty();
      size_t operand = isGradient ? c.wrt[outputs.size() - c.hasValue] : 0;
      Array dense(type.type, resolveShape(type, shape));
      Output &output =
          outputs.emplace_back(Output{type.type, isGradient, operand,
                                      isGradient && hasCoarseTerms(c, type)});
      output.elements.resize(dense.memory->size() / getByteWidth(type.type));
      output.targets = dense.broadcast(shape).getByteOffsets();
      for (int64_t &target : output.targets)
        target /= getByteWidth(type.type);
    }
    for (size_t point = 0; point < inputs[0].size(); ++point)
      addPoint(point);
  }

  AssertionResult check(const Arrays &results, bool mustBeExact,
                        WorstError &worst) const {
    std::vector<Parameter> types = c.getResultTypes();
    if (results.size() != types.size())
      return AssertionFailure() << "there are " << results.size() << " results";
    for (size_t i = 0; i < types.size(); ++i) {
      if (results[i].shape != resolveShape(types[i], shape))
        return AssertionFailure() << "result " << i << " has shape "
                                  << testing::PrintToString(results[i].shape);
      AssertionResult outcome =
          checkOutput(outputs[i], results[i].getValues(), mustBeExact, worst);
      if (!outcome)
        return outcome << "in result " << i << ", on shape "
                       << testing::PrintToString(shape) << ", of\n"
                       << c.getSource();
    }
    return AssertionSuccess();
  }

private:
  void addPoint(size_t point) {
    size_t first = c.wrt.empty() ? 0 : 1;
    Real cotangent = first ? inputs[0][point] : 1;
    std::vector<Real> operands;
    for (size_t i = first; i < inputs.size(); ++i)
      operands.push_back(inputs[i][point]);
    Evaluation evaluation = (*c.op)(operands);

    std::vector<Evaluation> neighbours;
    for (Real &operand : operands) {
      if (operands.size() == 1)
        break;
      Real original = operand;
      operand += getUlp(original, kF32);
      neighbours.push_back((*c.op)(operands));
      operand = original;
    }

    for (Output &output : outputs) {
      Exact term = output.select(evaluation, cotangent);
      bool isSum = output.elements.size() != output.targets.size();
      Real error = getTermError(output, term, isSum);
      if (output.type == kF32 || (isSum && output.type != kF64)) {
        Real change = 0;
        for (const Evaluation &neighbour : neighbours)
          change = std::fmax(
              change, std::fabs(output.select(neighbour, cotangent).value -
                                term.value));
        error += change;
        if (output.isCoarse)
          error = kCoarseTermUlps *
                      getUlp(std::fmax(std::fabs(term.value), term.largestTerm),
                             kF32) +
                  kCoarseInputUlps * change;
      }

      Expectation &element = output.elements[output.targets[point]];
      element.value += term.value;
      element.magnitude += std::fabs(term.value);
      element.termErrors += error;
      element.point = point;
      ++element.numTerms;
    }
  }

  /// Returns the bound for a number that does not cancel.
  Real getPlainBound(Real value, ElementType type, bool isGradient) const {
    Real ulp = getUlp(value, type);
    if (type == kF64)
      return std::max(kF64Tolerance * std::fabs(value), ulp);
    if (type == kF32)
      return (isGradient ? 8 : 4) * ulp;
    bool isPlainSilu = c.op == &kSilu && c.operands.size() == 1 && !isGradient;
    return type == kBF16 && isPlainSilu ? 0.501L * ulp : ulp;
  }

  Real getTermError(const Output &output, Exact term, bool isSum) const {
    bool isWide = output.type == kF64;
    // The terms of a sum are not rounded to a 16-bit type.
    ElementType type = isSum && !isWide ? kF32 : output.type;
    Real plain = getPlainBound(term.value, type, output.isGradient);
    if (term.largestTerm == 0)
      return plain;
    return std::fmax(plain, isWide ? kF64Tolerance * term.largestTerm
                                   : kCancellationUlps *
                                         getUlp(term.largestTerm, kF32));
  }

  Real getBound(const Output &output, const Expectation &element) const {
    if (element.numTerms == 0 ||
        output.elements.size() == output.targets.size())
      return element.termErrors;
    Real unitRoundoff = getUlp(1, output.type == kF64 ? kF64 : kF32) / 2;
    return getUlp(element.value, output.type) + element.termErrors +
           (element.numTerms - 1) * unitRoundoff * element.magnitude;
  }

  AssertionResult checkOutput(const Output &output,
                              const std::vector<double> &actual,
                              bool mustBeExact, WorstError &worst) const {
    constexpr size_t kMaxShown = 5;
    AssertionResult failure = AssertionFailure();
    size_t numWrong = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      const Expectation &element = output.elements[i];
      Real error = std::fabs(actual[i] - element.value);
      Real ulp = getUlp(element.value, output.type);
      Real bound = mustBeExact ? 0 : getBound(output, element);
      if (std::isfinite(error) && error / ulp > worst.ulps)
        worst = {static_cast<double>(error / ulp), i};
      if (actual[i] == roundTo(element.value, output.type) ||
          (std::isnan(actual[i]) && std::isnan(element.value)) ||
          (std::isfinite(error) && error <= bound) || ++numWrong > kMaxShown)
        continue;

      failure << "\nelement " << i << " is " << actual[i] << ", not "
              << element.value << ": " << static_cast<float>(error / ulp)
              << " ULP, where " << static_cast<float>(bound / ulp)
              << " are allowed; ";
      if (element.numTerms != 1) {
        failure << "a sum of " << element.numTerms << " terms";
        continue;
      }
      failure << "arguments";
      for (const std::vector<double> &input : inputs)
        failure << " " << input[element.point];
    }
    if (numWrong == 0)
      return AssertionSuccess();
    return failure << "\n" << numWrong << " of " << actual.size() << " wrong ";
  }

  const OpCase &c;
  Shape shape;
  /// Each argument at each point of the broadcast shape.
  std::vector<std::vector<double>> inputs;
  std::vector<Output> outputs;
};

} // namespace

AssertionResult test::meetsContract(const OpCase &c, const Arrays &arguments,
                                    const Arrays &results, WorstError *worst) {
  WorstError ignored;
  return Oracle(c, arguments)
      .check(results, /*mustBeExact=*/false, worst ? *worst : ignored);
}

AssertionResult test::isCorrectlyRounded(const OpCase &c,
                                         const Arrays &arguments,
                                         const Arrays &results) {
  WorstError ignored;
  return Oracle(c, arguments).check(results, /*mustBeExact=*/true, ignored);
}

AssertionResult test::isClose(const Array &actual,
                              const std::vector<Real> &expected,
                              Real tolerance) {
  std::vector<double> values = actual.getValues();
  if (values.size() != expected.size())
    return AssertionFailure()
           << values.size() << " elements, not " << expected.size();
  for (size_t i = 0; i < values.size(); ++i)
    if (!(std::fabs(values[i] - expected[i]) <=
          tolerance * (1 + std::fabs(expected[i]))))
      return AssertionFailure() << "element " << i << " is " << values[i]
                                << ", not " << expected[i];
  return AssertionSuccess();
}
