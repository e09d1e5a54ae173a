//===- OpsTest.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests every op and VJP in every type, on contiguous tensors.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

using namespace actrt;
using namespace actrt::test;
using testing::DoubleNear;
using testing::ElementsAre;

static std::vector<size_t> getAllPositions(const OpCase &c) {
  std::vector<size_t> positions(c.operands.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

namespace {
class Ops : public ExecutionTest {
protected:
  void checkShapes(const OpCase &c) {
    for (const Shape &shape :
         std::vector<Shape>{{1, 1}, {5, 3}, {3, 855}, {9, 256}, {0, 8}, {4, 0}})
      ASSERT_TRUE(isRightOn(c, shape));
  }

  void checkEveryForm(ElementType type) {
    for (Form form : getAllForms()) {
      OpCase c = OpCase::get(form, type);
      // To halve the compiles, the rarer types take both from one function.
      if (type == kBF16 || type == kF32) {
        checkShapes(c);
        checkShapes(c.gradients());
      } else {
        checkShapes(c.valueAndGradients());
      }
      OpCase point = OpCase::get(form, type, 0);
      EXPECT_TRUE(isRightOn(point.valueAndGradients(getAllPositions(c)), {}));
    }
  }

  /// Returns the value and gradients of `silu_mul_clamp` for a cotangent of 1.
  Outcome clamp(const std::vector<double> &gate, const std::vector<double> &up,
                double limit, ElementType type = kF32) {
    Shape shape = {static_cast<int64_t>(gate.size())};
    OpCase c = OpCase::get({&kSiluMulClamp, 3}, type, 1).valueAndGradients();
    Arrays arguments = {
        Array(type, shape).fill([] { return 1; }), Array::of(type, shape, gate),
        Array::of(type, shape, up), Array::of(c.operands[2].type, {}, {limit})};
    Outcome outcome = call(c.getSource(), arguments);
    if (outcome.ok())
      EXPECT_TRUE(meetsContract(c, arguments, outcome.results));
    return outcome;
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Ops);

TEST_P(Ops, EveryFormInF16) { checkEveryForm(kF16); }
TEST_P(Ops, EveryFormInBf16) { checkEveryForm(kBF16); }
TEST_P(Ops, EveryFormInF32) { checkEveryForm(kF32); }
TEST_P(Ops, EveryFormInF64) { checkEveryForm(kF64); }

TEST_P(Ops, MixedTypesRoundOnce) {
  auto matrix = [](ElementType type) { return tensor(type, {kAny, kAny}); };
  const OpCase cases[] = {
      {&kGelu, {matrix(kBF16)}, kF32},
      {&kGolu, {matrix(kF32)}, kF16},
      {&kSilu, {matrix(kF16), scalar(kBF16)}, kF64},
      {&kSilu, {matrix(kBF16), scalar(kF64)}, kBF16},
      {&kSiluMul, {matrix(kF64), matrix(kBF16)}, kF16},
      {&kSiluMulClamp, {matrix(kF16), matrix(kBF16), scalar(kF16)}, kF32},
      {&kModulate,
       {matrix(kBF16), tensor(kF32, {1, kAny}), tensor(kF32, {})},
       kBF16},
  };
  for (const OpCase &c : cases)
    checkShapes(c.valueAndGradients());
}

TEST_P(Ops, WrtSelectsTheGradients) {
  checkShapes(OpCase::get({&kSiluMul, 2}, kBF16).gradients({0}));
  checkShapes(OpCase::get({&kSiluMul, 2}, kBF16).gradients({1}));
  checkShapes(OpCase::get({&kModulate, 3}, kF16).gradients({2}));
  checkShapes(OpCase::get({&kSiluMulClamp, 5}, kF32).gradients({1, 2}));
  checkShapes(OpCase::get({&kGolu, 4}, kF32).gradients({3}));
}

TEST_P(Ops, StaticShapes) {
  Parameter x = tensor(kBF16, {2, 7, 40});
  Parameter scale = tensor(kBF16, {2, 1, 40});
  OpCase modulate = {&kModulate, {x, scale, scale}, kBF16};
  EXPECT_TRUE(isRightOn(modulate.valueAndGradients(), x.shape));
  EXPECT_TRUE(isRightOn({&kGelu, {tensor(kF16, {13})}, kF16}, {13}));
  EXPECT_TRUE(isRightOn({&kGelu, {tensor(kF16, {0, 8})}, kF16}, {0, 8}));
}

TEST_P(Ops, OperandsBroadcastAgainstEachOther) {
  OpCase outer = {
      &kSiluMul, {tensor(kF32, {kAny, 1}), tensor(kF32, {1, kAny})}, kF32};
  checkShapes(outer);
  checkShapes(outer.gradients());
}

TEST_P(Ops, NaNReachesWhatDependsOnIt) {
  for (Form form : getAllForms()) {
    if (form.numOperands == 1 || form.numOperands != form.op->operands.size())
      continue;
    OpCase c = OpCase::get(form, kBF16, 1).valueAndGradients();
    for (size_t position = 0; position <= form.numOperands; ++position) {
      // A NaN limit is an error instead.
      bool isClamp = form.op == &kSiluMulClamp;
      if (isClamp && position == 3)
        continue;
      Arrays arguments = c.drawArguments(random, {19});
      if (isClamp)
        arguments[3].fill([] { return kInf; });
      arguments[position].fill([] { return kNaN; });
      EXPECT_TRUE(isRight(c, arguments)) << "NaN in argument " << position;
    }
  }
}

TEST_P(Ops, NaNPassesThroughClamps) {
  for (ElementType type : kAllTypes) {
    Outcome outcome = clamp({kNaN, 1, kNaN}, {1, kNaN, kNaN}, 7, type);
    ASSERT_OK(outcome);
    for (const Array &result : outcome.results)
      EXPECT_THAT(result.getValues(), testing::Each(testing::IsNan()))
          << getName(type);
  }
}

TEST_P(Ops, AClampPassesTheGradientAtItsBoundAndNoneBeyond) {
  Outcome at = clamp({7, 7}, {7, -7}, 7);
  ASSERT_OK(at);
  EXPECT_THAT(at[0].getValues(), ElementsAre(DoubleNear(48.955358, 2e-5),
                                             DoubleNear(-48.955358, 2e-5)));
  EXPECT_THAT(at[1].getValues(), ElementsAre(DoubleNear(7.0382235, 4e-6),
                                             DoubleNear(-7.0382235, 4e-6)));
  EXPECT_THAT(at[2].getValues(), testing::Each(DoubleNear(6.9936226, 4e-6)));

  double next = std::nextafter(7.0F, 8.0F);
  Outcome beyond = clamp({next, 100, kInf}, {next, -next, -kInf}, 7);
  ASSERT_OK(beyond);
  EXPECT_THAT(beyond[1].getValues(), ElementsAre(0, 0, 0));
  EXPECT_THAT(beyond[2].getValues(), ElementsAre(0, 0, 0));
}

TEST_P(Ops, ALimitIsAnyNumberFromZeroToInfinity) {
  std::vector<double> gate = {-3, 0.5, 40, 1000};
  std::vector<double> up = {2, -50, 0.25, 1000};
  Outcome unclamped = clamp(gate, up, kInf);
  ASSERT_OK(unclamped);
  EXPECT_NEAR(unclamped[0].getValues()[3], 1e6, 0.25);
  Outcome flat = clamp(gate, up, 0);
  ASSERT_OK(flat);
  EXPECT_THAT(flat[0].getValues(), ElementsAre(0, 0, 0, 0));

  EXPECT_ERROR(clamp(gate, up, -1), "limit");
  EXPECT_ERROR(clamp(gate, up, -1), "got -1");
  EXPECT_ERROR(clamp(gate, up, kNaN), "got nan");
}

TEST_P(Ops, EveryOpSurvivesExtremeInputs) {
  std::vector<double> extremes = {-kInf, -3e38, -1e20, -100,
                                  0,     100,   1e20,  kInf};
  Shape shape = {static_cast<int64_t>(extremes.size())};
  for (Form form : getAllForms()) {
    if (form.numOperands != form.op->operands.size())
      continue;
    for (ElementType type : {kBF16, kF32}) {
      OpCase c = OpCase::getPointwise(form, type);
      Arrays arguments = c.drawArguments(random, shape);
      arguments[1] = Array::of(type, shape, extremes);
      EXPECT_TRUE(isRight(c, arguments));
    }
  }
}

TEST_P(Ops, GoluWithConstantCoefficients) {
  Array x =
      Array::of(kF32, {12},
                {-1e30, -200, -92, -61, -9, -3.1, -1, -0.0, 0.3, 5, 200, 1e30});
  Array ones = Array(kF32, x.shape).fill([] { return 1; });
  auto run = [&](double alpha, double beta) {
    return call(llvm::formatv(R"(
        !t = tensor<?xf32>
        func.func @f(%dy: !t, %x: !t) -> (!t, !t) {{
          %a = arith.constant {0:e17} : f32
          %b = arith.constant {1:e17} : f32
          %c = arith.constant 1.5 : f32
          %y = act.golu %x, %a, %b, %c : (!t, f32, f32, f32) -> !t
          %dx = act.golu_vjp %dy, %x, %a, %b, %c wrt [0]
              : (!t, !t, f32, f32, f32) -> !t
          return %y, %dx : !t, !t
        })",
                              alpha, beta),
                {ones, x});
  };
  auto of = [](double value) { return Array::of(kF32, {}, {value}); };
  for (double beta : {0x1p-130, 0.75, 1.0, 0x1p100}) {
    Outcome outcome = run(1.25, beta);
    ASSERT_OK(outcome);
    EXPECT_TRUE(
        meetsContract(OpCase::get({&kGolu, 4}, kF32, 1).valueAndGradients({0}),
                      {ones, x, of(1.25), of(beta), of(1.5)}, outcome.results));
  }

  Outcome flat = run(1, 0);
  ASSERT_OK(flat);
  EXPECT_TRUE(haveSameBits(flat[0], x));
  EXPECT_TRUE(haveSameBits(flat[1], ones));
}

TEST_P(Ops, GoluWithAVanishingBetaOutlastsItsInnerExponential) {
  OpCase c = OpCase::get({&kGolu, 4}, kF32, 1);
  Array x = Array::of(kF32, {5}, {-1e30, -200, -92, -89, -85});
  Array one = Array::of(kF32, {}, {1});
  EXPECT_TRUE(isRight(c, {x, one, Array::of(kF32, {}, {0x1p-130}), one}));
  Outcome flat = call(c.getSource(), {x, one, Array::of(kF32, {}, {0}), one});
  ASSERT_OK(flat);
  EXPECT_TRUE(haveSameBits(flat[0], x));
}
