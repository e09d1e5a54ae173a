//===- GeneratedVjpTest.cpp -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the functions that `--act-generate-vjp` adds, applied once and twice.
//
//===----------------------------------------------------------------------===//

#include "Support/Chains.h"
#include "Support/ExecutionTest.h"
#include "Support/GenerateVjp.h"

using namespace actrt;
using namespace actrt::test;

using Point = std::vector<Real>;

/// Returns "first,...,first + count - 1".
static std::string listPositions(size_t first, size_t count) {
  std::vector<std::string> positions(count);
  for (size_t i = 0; i < count; ++i)
    positions[i] = std::to_string(first + i);
  return join(positions, ",");
}

/// Composed derivatives have no bound in ULP. These leave room for the f32
/// roundings of terms that cancel, and for the reference's differencing.
static Real getTolerance(ElementType type) {
  return type == kF64 ? 1e-9L : 5e-5L;
}

/// Expects `results[i]` to be the slope of `function` along `first + i`.
static void expectSlopes(const Arrays &results,
                         const std::function<Real(const Point &)> &function,
                         const Arrays &arguments, size_t first) {
  ASSERT_EQ(results.size(), arguments.size() - first);
  std::vector<Point> points = getPoints(arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    std::vector<Real> expected(points.size());
    for (size_t j = 0; j < points.size(); ++j)
      expected[j] = differentiate(function, points[j], first + i);
    EXPECT_TRUE(isClose(results[i], expected, getTolerance(results[i].type)))
        << "result " << i;
  }
}

namespace {
class GeneratedVjp : public ExecutionTest {
protected:
  /// Every operand is a full tensor, so each second derivative is seen alone.
  void checkSecondDerivatives(const ReferenceOp &op, ElementType type) {
    SCOPED_TRACE(op.getName());
    size_t count = op.operands.size();
    OpCase c = {&op, std::vector<Parameter>(count, tensor(type, {kAny})), type};
    Result<std::string> source = generateVjp(
        c.getSource(), {listPositions(0, count), listPositions(0, count + 1)});
    ASSERT_OK(source);

    // A cotangent for each gradient, then the first VJP's own arguments.
    Shape shape = {203};
    Arrays arguments;
    for (size_t i = 0; i < count; ++i)
      arguments.emplace_back(type, shape).fillUniform(random, -1, 1);
    for (const Array &argument : c.gradients().drawArguments(random, shape))
      arguments.push_back(argument);
    Outcome outcome = call(*source, arguments);
    ASSERT_OK(outcome);
    EXPECT_EQ(outcome.kernels.size(), 1U);

    auto weightedGradients = [&](const Point &point) {
      Evaluation evaluation = op(Point(point.end() - count, point.end()));
      Real sum = 0;
      for (size_t i = 0; i < count; ++i)
        sum += point[i] * point[count] * evaluation.partials[i].value;
      return sum;
    };
    expectSlopes(outcome.results, weightedGradients, arguments, count);
  }

  void checkEveryOpTwice(ElementType type) {
    for (Form form : getAllForms())
      if (form.numOperands == form.op->operands.size())
        checkSecondDerivatives(*form.op, type);
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(GeneratedVjp);

TEST_P(GeneratedVjp, OfOneOpMeetsThatOpsContract) {
  Parameter x = tensor(kBF16, {kAny, kAny, kAny});
  Parameter row = tensor(kF32, {kAny, 1, kAny});
  const std::pair<OpCase, std::vector<size_t>> cases[] = {
      {{&kTanhGelu, {x}, kBF16}, {0}},
      {{&kSilu, {x, scalar(kF32)}, kBF16}, {0, 1}},
      {{&kModulate, {x, row, row}, kBF16}, {1, 2}},
  };
  for (const auto &[forward, wrt] : cases) {
    Result<std::string> source =
        generateVjp(forward.getSource(), {listPositions(wrt[0], wrt.size())});
    ASSERT_OK(source);
    OpCase backward = forward.gradients(wrt);
    Arrays arguments = backward.drawArguments(random, {3, 21, 37});
    Outcome outcome = call(*source, arguments);
    ASSERT_OK(outcome);
    EXPECT_TRUE(meetsContract(backward, arguments, outcome.results));
  }
}

TEST_P(GeneratedVjp, OfAChainIsOneLaunch) {
  for (const Chain &chain : getChains()) {
    if (!chain.evaluate)
      continue;
    SCOPED_TRACE(chain.name);
    Result<std::string> source = generateVjp(
        chain.getSource(kF32), {listPositions(0, chain.numArguments)});
    ASSERT_OK(source);
    Arrays arguments = chain.drawArguments(random, kF32);
    arguments.insert(
        arguments.begin(),
        Array(kF32, arguments[0].shape).fillUniform(random, -2, 2));
    Outcome outcome = call(*source, arguments);
    ASSERT_OK(outcome);
    EXPECT_EQ(outcome.kernels.size(), 1U);

    auto weighted = [&](const Point &point) {
      return point[0] * chain.evaluate(Point(point.begin() + 1, point.end()));
    };
    expectSlopes(outcome.results, weighted, arguments, 1);
  }
}

TEST_P(GeneratedVjp, TwiceInF32) { checkEveryOpTwice(kF32); }

TEST_P(GeneratedVjp, TwiceInF64) { checkEveryOpTwice(kF64); }

TEST_P(GeneratedVjp, TwiceGivesTheCurvatureOfSilu) {
  Result<std::string> source =
      generateVjp(OpCase::get({&kSilu, 1}, kF32, 1).getSource(), {"0", "1"});
  ASSERT_OK(source);
  Array ones = Array::of(kF32, {4}, {1, 1, 1, 1});
  Outcome outcome =
      call(*source, {ones, ones, Array::of(kF32, {4}, {0, 1, -1e20, 1e20})});
  ASSERT_OK(outcome);
  EXPECT_TRUE(isClose(outcome[0], {0.5L, 0.3023661L, 0, 0}, 3e-7L));
}

TEST_P(GeneratedVjp, OfMishIsFiniteWhereItsExponentialOverflows) {
  Result<std::string> source = generateVjp(R"mlir(
      func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
        %e = math.exp %x : tensor<?xf32>
        %softplus = math.log1p %e : tensor<?xf32>
        %gate = math.tanh %softplus : tensor<?xf32>
        %y = arith.mulf %x, %gate : tensor<?xf32>
        return %y : tensor<?xf32>
      })mlir",
                                           {"0"});
  ASSERT_OK(source);
  Outcome outcome = call(*source, {Array::of(kF32, {4}, {1, 1, 1, 1}),
                                   Array::of(kF32, {4}, {-200, 0, 89, 1e30})});
  ASSERT_OK(outcome);
  EXPECT_TRUE(isClose(outcome[0], {0, 0.6L, 1, 1}, 3e-7L));
}
