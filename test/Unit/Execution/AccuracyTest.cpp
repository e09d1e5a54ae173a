//===- AccuracyTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the accuracy of the ops over their whole domain.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

#include <cmath>
#include <cstdio>

using namespace actrt;
using namespace actrt::test;

namespace {
class Accuracy : public ExecutionTest {
protected:
  /// Checks values and gradients, and prints the largest error of each.
  void checkOn(ElementType type, const std::vector<double> &inputs) {
    Shape shape = {static_cast<int64_t>(inputs.size())};
    Array x = Array::of(type, shape, inputs);
    Array ones = Array(type, shape).fill([] { return 1; });
    for (Form form : getAllForms()) {
      if (form.numOperands != 1)
        continue;
      OpCase value = OpCase::get(form, type, 1);
      checkAndReport(value, {x});
      checkAndReport(value.gradients(), {ones, x});
    }
  }

  void checkAndReport(const OpCase &c, const Arrays &arguments) {
    Outcome outcome = call(c.getSource(), arguments);
    ASSERT_OK(outcome);
    WorstError worst;
    EXPECT_TRUE(meetsContract(c, arguments, outcome.results, &worst));
    std::printf("%-22s %-4s %-8s largest error %.4g ULP at %.9g\n",
                c.op->getName().c_str(), getName(c.resultType),
                c.hasValue ? "value" : "gradient", worst.ulps,
                arguments.back().getValues()[worst.index]);
  }

  void checkEveryInput(ElementType type) {
    std::vector<double> inputs(1 << 16);
    for (size_t bits = 0; bits < inputs.size(); ++bits)
      inputs[bits] = decode(bits, type);
    checkOn(type, inputs);
  }

  /// `tailEnds` are about where each op's result underflows in the type.
  void checkSample(ElementType type, const std::vector<double> &tailEnds) {
    double largest = decode(encode(kInf, type) - 1, type);
    std::vector<double> inputs = {kNaN};
    for (double edge : {0.0, decode(1, type), 1.0, 100.0, 1e20, largest, kInf})
      inputs.insert(inputs.end(), {edge, -edge});

    int count = GetParam() == DeviceKind::Cuda ? 1 << 17 : 1 << 14;
    for (int i = 0; i < count; ++i) {
      inputs.push_back(decode(random.bits(), type));
      inputs.push_back(random.uniform(-8, 8));
      inputs.push_back(random.uniform(0, 40));
      // The gradients' zeros are all here.
      inputs.push_back(random.uniform(-1.5, -0.5));
      inputs.push_back(std::ldexp(random.uniform(-1, 1), -(i % 64)));
      for (double end : tailEnds)
        inputs.push_back(random.uniform(end, end / 2));
    }
    checkOn(type, inputs);
  }

  std::vector<double> evaluate(const OpCase &c, const std::vector<double> &x) {
    Shape shape = {static_cast<int64_t>(x.size())};
    Arrays arguments = {Array::of(c.resultType, shape, x)};
    if (!c.hasValue)
      arguments.insert(arguments.begin(),
                       Array(c.resultType, shape).fill([] { return 1; }));
    Outcome outcome = call(c.getSource(), arguments);
    EXPECT_OK(outcome);
    return outcome.ok() ? outcome[0].getValues() : std::vector<double>();
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Accuracy);

TEST_P(Accuracy, EveryBf16Input) { checkEveryInput(kBF16); }

TEST_P(Accuracy, Bf16SiluIsCorrectlyRounded) {
  uint64_t bits = 0;
  Array x = Array(kBF16, {1 << 16}).fill([&] { return decode(bits++, kBF16); });
  OpCase c = OpCase::get({&kSilu, 1}, kBF16, 1);
  Outcome outcome = call(c.getSource(), {x});
  ASSERT_OK(outcome);
  EXPECT_TRUE(isCorrectlyRounded(c, {x}, outcome.results));
}

TEST_P(Accuracy, EveryF16Input) { checkEveryInput(kF16); }

TEST_P(Accuracy, DenseF32Sample) { checkSample(kF32, {-5, -15, -50, -112}); }

TEST_P(Accuracy, DenseF64Sample) { checkSample(kF64, {-7, -23, -40, -760}); }

TEST_P(Accuracy, ACotangentDoesNotMagnifyTheRoundingOfASubnormal) {
  struct Tail {
    const ReferenceOp *op;
    ElementType type;
    double low, high;
  };
  for (auto [op, type, low, high] :
       {Tail{&kSiluMul, kF32, -108, -96}, Tail{&kSiluMul, kF64, -750, -738},
        Tail{&kGeluMul, kF32, -15, -13}, Tail{&kGeluMul, kF64, -39, -38}}) {
    OpCase c = OpCase::get({op, 2}, type, 1).gradients();
    Shape shape = {512};
    Array gate = Array(type, shape).fillUniform(random, low, high);
    Array up = Array(type, shape).fillUniform(random, 0.1, 2);
    Array cotangent = Array(type, shape).fillUniform(random, 1, 1e6);
    EXPECT_TRUE(isRight(c, {cotangent, gate, up}));

    // Nor may large factors overflow before the tail has had its say.
    double large = type == kF32 ? 1e37 : 1e305;
    up.fillUniform(random, large / 2, large);
    EXPECT_TRUE(isRight(c, {up, gate, up}));
  }
}

TEST_P(Accuracy, LargeFactorsLiftA16BitTailIntoRange) {
  for (auto [type, low, high] :
       {std::tuple(kF16, -9.0, -6.0), std::tuple(kBF16, -15.5, -13.0)}) {
    Shape shape = {2048};
    Array factor = Array(type, shape).fillUniform(random, 1e3, 3e4);
    Array gate = Array(type, shape).fillUniform(random, low, high);
    EXPECT_TRUE(isRight(OpCase::getPointwise({&kGeluMul, 2}, type),
                        {factor, gate, factor}));
  }
}

TEST_P(Accuracy, AParametersGradientKeepsBothTails) {
  for (ElementType type : {kBF16, kF32}) {
    for (const ReferenceOp *op : {&kSilu, &kGolu, &kSiluMulClamp}) {
      // The slope is about x^2 * exp(-|x| / 1024), whose last factor underflows
      // first. Only `up` is clamped, so that `limit` has a gradient too.
      OpCase c = OpCase::getPointwise({op, op->operands.size()}, type);
      Shape shape = {512};
      Arrays arguments = c.drawArguments(random, shape);
      arguments[0].fillUniform(random, 1, 1000);
      arguments[1].fill([&] {
        return random.uniform(90, 125) * (random.oneIn(2) ? 1024 : -1024);
      });
      arguments[op == &kSilu ? 2 : 4].fill([] { return 0x1p-10; });
      if (op == &kSiluMulClamp) {
        arguments[2].fill([] { return 0x1p18; });
        arguments[3].fill([] { return 0x1p17; });
        arguments[5].fill([] { return 512 - 0x1p17; });
      }
      EXPECT_TRUE(isRight(c, arguments));
    }
  }
}

TEST_P(Accuracy, GoluHoldsWhereAnUlpOfItsOperandsIsLeast) {
  // Beta lies just below a power of two, and gamma * x just above one, where
  // its rounding is coarsest. The gate is so far down its tail that the error
  // of its exponent is all that counts.
  Shape shape = {GetParam() == DeviceKind::Cuda ? 1 << 19 : 1 << 15};
  std::vector<double> x, beta, gamma;
  for (int64_t i = 0; i < shape[0]; ++i) {
    double z = std::ldexp(random.uniform(1, 1.1), static_cast<int>(i % 9) - 2);
    z = random.oneIn(2) ? z : -z;
    gamma.push_back(random.uniform(1.40, 1.45));
    x.push_back(z / gamma.back());
    beta.push_back(
        std::ldexp(random.uniform(0.99, 1), std::ilogb(80 * std::exp(z))));
  }
  Array ones = Array(kF32, shape).fill([] { return 1; });
  EXPECT_TRUE(
      isRight(OpCase::getPointwise({&kGolu, 4}, kF32),
              {ones, Array::of(kF32, shape, x), ones,
               Array::of(kF32, shape, beta), Array::of(kF32, shape, gamma)}));
}

TEST_P(Accuracy, AComputedMultipleOfAnExponentialKeepsItsDigits) {
  Array x = Array(kF32, {4096}).fillUniform(random, -3, 3);
  Outcome outcome = call(R"(
      func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
        %y = act.map %x like [0] : (tensor<?xf32>) -> tensor<?xf32> {
        ^bb0(%a: f32):
          %e = act.scalar.exp %a : f32
          %square = arith.mulf %a, %a fastmath<contract> : f32
          %factor = arith.negf %square fastmath<contract> : f32
          %z = arith.mulf %factor, %e fastmath<contract> : f32
          %b = act.scalar.exp %z : f32
          act.yield %b : f32
        }
        return %y : tensor<?xf32>
      })",
                         {x});
  ASSERT_OK(outcome);
  std::vector<double> inputs = x.getValues(), results = outcome[0].getValues();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Real a = inputs[i], exact = std::exp(-a * a * std::exp(a));
    ASSERT_LE(std::fabs(results[i] - exact), 4 * getUlp(exact, kF32)) << a;
  }
}

TEST_P(Accuracy, GeluKeepsItsNegativeTail) {
  using testing::DoubleNear;
  EXPECT_THAT(evaluate(OpCase::get({&kGelu, 1}, kF32, 1), {-5, -6, -10}),
              testing::ElementsAre(DoubleNear(-1.433258e-6, 1e-12),
                                   DoubleNear(-5.919526e-9, 3e-15),
                                   DoubleNear(-7.619853e-23, 4e-29)));
}

TEST_P(Accuracy, TanhGeluOfALargeInputIsThatInput) {
  std::vector<double> large = {10.5, 11, 100, 0x1p66, 0x1p127};
  EXPECT_EQ(evaluate(OpCase::get({&kTanhGelu, 1}, kF32, 1), large), large);
}

TEST_P(Accuracy, InfiniteInputsGiveTheLimits) {
  for (const ReferenceOp *op : {&kGolu, &kGelu, &kTanhGelu, &kSilu}) {
    SCOPED_TRACE(op->getName());
    OpCase c = OpCase::get({op, 1}, kF32, 1);
    EXPECT_THAT(evaluate(c, {-kInf, kInf}), testing::ElementsAre(0, kInf));
    EXPECT_THAT(evaluate(c.gradients(), {-kInf, kInf, -100}),
                testing::ElementsAre(0, 1, testing::DoubleNear(0, 1e-40)));
  }
}
