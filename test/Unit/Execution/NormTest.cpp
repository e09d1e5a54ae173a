//===- NormTest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the norms and their first and second derivatives.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/GenerateVjp.h"
#include "Support/NormReference.h"
#include "Support/Script.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

namespace {
/// A function of the cotangent, x and the parameters that are present. It gives
/// the norm's value, then the gradients of x and of those parameters.
struct NormCase {
  Norm norm;
  ElementType type;
  bool hasWeight = true;
  bool hasBias = true;
  Shape parameterShape = {kAny};
  Shape shape = {kAny, kAny};
  std::string epsilon = "1.0e-5";

  std::string getSource() const {
    Script script;
    std::string cotangent = script.addArgument(tensor(type, shape));
    Names operands = {script.addArgument(tensor(type, shape))};
    Parameter parameter = tensor(type, parameterShape);
    if (hasWeight || hasBias)
      operands.push_back(hasWeight ? script.addArgument(parameter)
                                   : script.addConstant("1.0"));
    if (hasBias)
      operands.push_back(script.addArgument(parameter));

    std::string clause = "epsilon(" + epsilon + ")";
    std::string y = script.map(norm.op, operands, clause);
    operands.insert(operands.begin(), cotangent);
    std::vector<Parameter> types(1 + hasWeight + hasBias, parameter);
    types[0] = tensor(type, shape);
    Names results =
        script.apply(norm.op + std::string("_vjp"), operands, clause, types);
    results.insert(results.begin(), y);
    return script.getSource(results);
  }

  Arrays drawArguments(Random &random, const Shape &extents) const {
    Shape parameter(extents.end() - parameterShape.size(), extents.end());
    parameter = resolveShape(tensor(type, parameterShape), parameter);
    Arrays arguments;
    for (int i = 0; i < 2 + hasWeight + hasBias; ++i)
      arguments.push_back(
          Array(type, i < 2 ? extents : parameter).fillUniform(random, -2, 3));
    return arguments;
  }

  NormOperands getOperands(const Arrays &arguments) const {
    NormOperands operands = {static_cast<size_t>(arguments[1].shape.back()),
                             getReals(arguments[1]), getReals(arguments[0])};
    if (hasWeight)
      operands.weight = getReals(arguments[2]);
    if (hasBias)
      operands.bias = getReals(arguments.back());
    operands.epsilon = std::stod(epsilon);
    operands.type = type;
    return operands;
  }
};

class Norms : public ExecutionTest {
protected:
  Outcome check(const NormCase &c, const Arrays &arguments,
                Arrays results = {}) {
    SCOPED_TRACE(c.getSource());
    NormResults exact = evaluateNorm(c.norm, c.getOperands(arguments));
    Outcome outcome = call(c.getSource(), arguments, std::move(results));
    EXPECT_OK(outcome);
    if (!outcome.ok())
      return outcome;
    // One more ULP than an activation's value gets: what one of x would change.
    EXPECT_TRUE(isWithinBounds(outcome[0], exact.y, 5));
    EXPECT_TRUE(isWithinBounds(outcome[1], exact.dx, 8));
    if (c.hasWeight)
      EXPECT_TRUE(isWithinBounds(outcome[2], exact.dweight, 8));
    if (c.hasBias)
      EXPECT_TRUE(isWithinBounds(outcome.results.back(), exact.dbias, 8));
    return outcome;
  }

  void checkOn(const NormCase &c, const std::vector<Shape> &shapes) {
    for (const Shape &shape : shapes)
      check(c, c.drawArguments(random, shape));
  }

  void checkEveryForm(Norm norm) {
    for (ElementType type : kAllTypes)
      for (bool hasWeight : {false, true})
        for (bool hasBias : {false, true})
          checkOn({norm, type, hasWeight, hasBias}, {{9, 72}, {3, 37}});
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Norms);

TEST_P(Norms, LayerNormInEveryForm) { checkEveryForm(kLayerNorm); }

TEST_P(Norms, RmsNormInEveryForm) { checkEveryForm(kRmsNorm); }

TEST_P(Norms, AnyWidth) {
  const std::vector<Shape> shapes = {
      {5, 1},    {300, 3},   {70, 12},   {5, 855}, {9, 1152}, {3, 3420},
      {3, 5120}, {2, 40001}, {2, 49152}, {0, 8},   {4, 0}};
  for (Norm norm : kNorms)
    for (ElementType type : {kBF16, kF32})
      checkOn({norm, type}, shapes);
}

TEST_P(Norms, NarrowRowsShareAWarp) {
  // The row counts leave the last warp part empty, and give a team several
  // trips.
  const std::vector<Shape> shapes = {
      {1, 8},    {37, 16}, {9001, 8},  {131, 24}, {1301, 64},
      {67, 128}, {5, 256}, {531, 264}, {7, 512},  {3, 520}};
  for (Norm norm : kNorms) {
    NormCase c = {norm, kF32};
    for (const Shape &shape : shapes) {
      Arrays arguments = c.drawArguments(random, shape);
      Outcome narrow = check(c, arguments);
      arguments[1] = arguments[1].copy({{}, 1});
      Outcome misaligned = check(c, arguments);
      for (size_t i = 0; i < narrow.results.size(); ++i)
        EXPECT_TRUE(haveSameBits(misaligned[i], narrow[i]))
            << "result " << i << " of " << testing::PrintToString(shape);
    }
  }
}

TEST_P(Norms, RowsOfAClusterAndBeyond) {
  // The emulator's usual chip has no clusters.
  for (bool hasClusters : {false, true}) {
    if (hasClusters && GetParam() != DeviceKind::Emulated)
      continue;
    options = hasClusters ? "chip=sm_90a" : "";
    checkOn({kRmsNorm, kBF16}, {{2, 65544}, {1, 262144}, {1, 262147}});
    checkOn({kLayerNorm, kF32, false, false}, {{2, 32771}, {1, 524296}});
  }
}

TEST_P(Norms, OptionsChangeNoBitOfARow) {
  NormCase c = {kLayerNorm, kF32};
  for (const Shape &shape : {Shape{67, 264}, Shape{5, 3421}}) {
    Arrays arguments = c.drawArguments(random, shape);
    options.clear();
    Outcome expected = check(c, arguments);
    for (const char *choice : {"block-size=96", "unroll=3", "vector-bytes=4",
                               "tile-rows=7", "wave=columns=512,longest=512"}) {
      options = choice;
      Outcome actual = check(c, arguments);
      for (size_t i : {0, 1})
        EXPECT_TRUE(haveSameBits(actual[i], expected[i])) << choice;
    }
  }
}

TEST_P(Norms, BatchChangesNoBitOfARow) {
  NormCase c = {kRmsNorm, kF32};
  for (int64_t width : {40, 1152, 1151}) {
    Arrays arguments = c.drawArguments(random, {531, width});
    Outcome all = call(c.getSource(), arguments);
    ASSERT_OK(all);
    for (size_t i : {0, 1})
      arguments[i] = arguments[i].slice(0, 333, 1);
    Outcome one = call(c.getSource(), arguments);
    ASSERT_OK(one);
    for (size_t i : {0, 1})
      EXPECT_TRUE(haveSameBits(one[i], all[i].slice(0, 333, 1))) << width;
  }
}

TEST_P(Norms, GradientsOfOneRowTakeOneLaunch) {
  for (ElementType type : {kBF16, kF32}) {
    NormCase c = {kLayerNorm, type};
    Arrays arguments = c.drawArguments(random, {1, 1152});
    Arrays results = {Array::poisoned(type, {1, 1152}),
                      Array::poisoned(type, {1, 1152}),
                      Array::poisoned(type, {1152}, {{3}}),
                      Array::poisoned(type, {1152}, {{}, 1})};
    for (bool areDense : {false, true}) {
      if (areDense)
        for (size_t i : {2, 3})
          results[i] = Array::poisoned(type, {1152});
      Outcome outcome = check(c, arguments, results);
      if (GetParam() != DeviceKind::Cpu)
        EXPECT_EQ(outcome.kernels.size(), 1U);
    }
  }
}

TEST_P(Norms, AnyRankAndBroadcast) {
  checkOn({kLayerNorm, kF32, true, true, {kAny}, {kAny}}, {{100}});
  checkOn({kLayerNorm, kBF16, true, true, {1, 1, 1152}, {kAny, kAny, 1152}},
          {{2, 3, 1152}});
  checkOn({kRmsNorm, kF16, true, true, {}, {2, 3, 4, 40}}, {{2, 3, 4, 40}});
  checkOn({kLayerNorm, kF32, true, true, {kAny, kAny}}, {{5, 24}});
  checkOn({kRmsNorm, kF32, true, false, {1}, {kAny, 1}}, {{5, 1}});
}

TEST_P(Norms, AnyLayoutGivesTheSameBits) {
  constexpr int64_t kRows = 37, kWidth = 264;
  const Layout layouts[] = {{},
                            {{}, 1},
                            {{kWidth + 8, 1}},
                            {{kWidth + 3, 1}},
                            {{2 * kWidth, 2}},
                            {{1, kRows}},
                            {{-kWidth, 1}}};
  for (Norm norm : kNorms) {
    NormCase c = {norm, kF32};
    Arrays arguments = c.drawArguments(random, {kRows, kWidth});
    Outcome first = check(c, arguments);
    ASSERT_OK(first);
    for (const Layout &layout : layouts) {
      Layout column = {{}, layout.misalignment};
      Arrays moved, results;
      for (size_t i = 0; i < arguments.size(); ++i) {
        moved.push_back(arguments[i].copy(i < 2 ? layout : column));
        results.push_back(
            Array::poisoned(c.type, first[i].shape, i < 2 ? layout : column));
      }
      Outcome again = call(c.getSource(), moved, results);
      ASSERT_OK(again);
      for (size_t i = 0; i < results.size(); ++i)
        EXPECT_TRUE(haveSameBits(again[i], first[i]))
            << "result " << i << " of " << norm.op << " with strides "
            << testing::PrintToString(moved[0].strides);
    }
  }
}

TEST_P(Norms, CotangentOfASum) {
  NormCase c = {kLayerNorm, kBF16};
  Arrays arguments = c.drawArguments(random, {6, 200});
  arguments[0] = Array::of(kBF16, {}, {1}).broadcast({6, 200});
  check(c, arguments);
}

TEST_P(Norms, MeanFarAboveTheDeviation) {
  for (auto [type, mean] : {std::pair(kBF16, 100.0), std::pair(kF16, 1000.0),
                            std::pair(kF32, 1e6), std::pair(kF64, 1e5)}) {
    NormCase c = {kLayerNorm, type};
    for (int64_t width : {855, 5120}) {
      Arrays arguments = c.drawArguments(random, {3, width});
      arguments[1].fillUniform(random, mean - 2, mean + 2);
      check(c, arguments);
    }
  }
}

TEST_P(Norms, ConstantRowsGiveTheBias) {
  for (ElementType type : kAllTypes) {
    NormCase c = {kLayerNorm, type};
    for (int64_t width : {1, 3, 855, 40001}) {
      Arrays arguments = c.drawArguments(random, {3, width});
      arguments[1] = Array::of(type, {3, 1}, {0, 0.1, -2039.3})
                         .broadcast({3, width})
                         .copy();
      Outcome outcome = call(c.getSource(), arguments);
      ASSERT_OK(outcome);
      Array bias = Array::of(type, {1, width}, arguments[3].getValues());
      EXPECT_TRUE(haveSameBits(outcome[0], bias.broadcast({3, width})))
          << getName(type);
    }
  }
}

TEST_P(Norms, LargeAndSmallRows) {
  for (Norm norm : kNorms) {
    NormCase c = {norm, kF32};
    for (double size : {1e-30, 1e-3, 1e12, 1e17}) {
      Arrays arguments = c.drawArguments(random, {2, 100});
      arguments[1].fillUniform(random, -size, size);
      check(c, arguments);
    }
  }
}

TEST_P(Norms, NaNSpoilsOnlyItsRow) {
  for (Norm norm : kNorms) {
    NormCase c = {norm, kBF16};
    Arrays arguments = c.drawArguments(random, {9, 40});
    arguments[1].slice(0, 4, 1).slice(1, 39, 1).fill([] { return kNaN; });
    check(c, arguments);
  }
}

TEST_P(Norms, WeightOfAnotherWidthIsRefused) {
  NormCase c = {kRmsNorm, kBF16, true, false};
  Arrays arguments = c.drawArguments(random, {2, 16});
  arguments[2] = arguments[2].slice(0, 0, 12);
  EXPECT_ERROR(call(c.getSource(), arguments), "16 versus 12");
}

/// Returns the sum of the gradients of x and the weight times `u` and `v`.
static Real project(Norm norm, const NormOperands &operands, const Reals &u,
                    const Reals &v) {
  NormResults results = evaluateNorm(norm, operands);
  Real sum = 0;
  for (size_t i = 0; i < u.size(); ++i)
    sum +=
        results.dx[i].value * u[i] + results.dweight[i].value * v[i % v.size()];
  return sum;
}

TEST_P(Norms, SecondDerivatives) {
  // Central differences are then off by about 1e-12.
  constexpr Real kStep = 1e-6L;
  for (Norm norm : kNorms) {
    Script script;
    std::string y = script.map(norm.op,
                               {script.addArgument(tensor(kF64, {kAny, kAny})),
                                script.addArgument(tensor(kF64, {kAny}))},
                               "epsilon(1.0e-5)");
    Result<std::string> source =
        generateVjp(script.getSource({y}), {"0,1", "0,1,2"});
    ASSERT_OK(source);

    NormCase c = {norm, kF64, true, false};
    Arrays first = c.drawArguments(random, {3, 11});
    Arrays other = c.drawArguments(random, {3, 11});
    Outcome outcome =
        call(*source, {other[1], other[2], first[0], first[1], first[2]});
    ASSERT_OK(outcome);

    NormOperands at = c.getOperands(first);
    auto projectAt = [&](Real &variable, Real value) {
      variable = value;
      return project(norm, at, getReals(other[1]), getReals(other[2]));
    };
    size_t result = 0;
    for (Reals *variables : {&at.cotangent, &at.x, &at.weight}) {
      Reals expected;
      for (Real &variable : *variables) {
        Real original = variable;
        Real above = projectAt(variable, original + kStep);
        Real below = projectAt(variable, original - kStep);
        expected.push_back((above - below) / (2 * kStep));
        variable = original;
      }
      EXPECT_TRUE(isClose(outcome[result++], expected, 1e-10L)) << norm.op;
    }
  }
}
