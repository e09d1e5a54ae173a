//===- ReferenceTest.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the oracle of the other tests: its rounding, its formulas, and that it
// can fail.
//
//===----------------------------------------------------------------------===//

#include "Support/Chains.h"
#include "Support/Contract.h"

#include <cmath>
#include <cstring>

using namespace actrt;
using namespace actrt::test;

TEST(Reference, RoundsAsTheHardwareDoes) {
  Random random;
  for (int trial = 0; trial < 100000; ++trial) {
    double value = std::ldexp(random.uniform(-1, 1),
                              static_cast<int>(random.integer(-155, 130)));
    auto single = static_cast<float>(value);
    uint32_t singleBits = 0;
    uint64_t doubleBits = 0;
    std::memcpy(&singleBits, &single, sizeof(single));
    std::memcpy(&doubleBits, &value, sizeof(value));
    ASSERT_EQ(encode(value, kF32), singleBits) << value;
    ASSERT_EQ(decode(singleBits, kF32), single);
    ASSERT_EQ(encode(value, kF64), doubleBits) << value;
    ASSERT_EQ(decode(doubleBits, kF64), value);
  }
}

TEST(Reference, KnowsThe16BitFormats) {
  EXPECT_EQ(encode(1, kBF16), 0x3f80U);
  EXPECT_EQ(encode(-0x1p-133, kBF16), 0x8001U);
  EXPECT_EQ(encode(65519, kF16), 0x7bffU);
  EXPECT_EQ(encode(65520, kF16), 0x7c00U);
  EXPECT_EQ(roundTo(257, kBF16), 256);
  EXPECT_EQ(roundTo(259, kBF16), 260);
  EXPECT_EQ(getUlp(0, kF16), 0x1p-24);
  EXPECT_TRUE(std::isnan(decode(encode(kNaN, kF16), kF16)));
}

TEST(Reference, GivesTheDocumentedValues) {
  struct Row {
    const ReferenceOp &op;
    double x, value, gradient;
  };
  const Row rows[] = {
      {kSilu, 1, 0.73105858, 0.92767051}, {kSilu, -1, -0.26894142, 0.07232949},
      {kGelu, 1, 0.84134475, 1.08331547}, {kGelu, -1, -0.15865525, -0.08331547},
      {kGolu, 1, 0.69220063, 0.94684701}, {kGolu, -1, -0.06598804, -0.11338604},
  };
  for (const Row &row : rows) {
    EXPECT_NEAR(row.op({row.x}).result.value, row.value, 1e-8);
    EXPECT_NEAR(row.op({row.x}).partials[0].value, row.gradient, 1e-8);
  }
  for (double x : {-2.0, 0.5, 3.0}) {
    double u = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    EXPECT_NEAR(kTanhGelu({x}).result.value, x / 2 * (1 + std::tanh(u)), 1e-15);
  }
  EXPECT_NEAR(kGelu({-10}).result.value, -7.619853e-23, 1e-29);
  EXPECT_NEAR(kSiluMulClamp({7, 7, 7}).result.value, 48.955358, 1e-6);
  EXPECT_NEAR(kSiluMulClamp({7, 7, 7}).partials[0].value, 7.0382235, 1e-6);
  EXPECT_NEAR(kSiluMulClamp({7, 7, 7}).partials[1].value, 6.9936226, 1e-6);
}

TEST(Reference, GradientsAreTheSlopesOfTheValues) {
  Random random;
  for (Form form : getAllForms()) {
    auto value = [&](const std::vector<Real> &point) {
      return (*form.op)(point).result.value;
    };
    for (int trial = 0; trial < 200; ++trial) {
      std::vector<Real> point(form.numOperands);
      for (size_t i = 0; i < point.size(); ++i)
        point[i] =
            random.uniform(form.op->operands[i].low, form.op->operands[i].high);
      for (size_t i = 0; i < point.size(); ++i)
        ASSERT_NEAR((*form.op)(point).partials[i].value,
                    differentiate(value, point, i), 1e-9)
            << form.op->getName() << ", operand " << i;
    }
  }
}

TEST(Reference, TheContractRefusesWhatIsJustOutsideIt) {
  auto passes = [](const OpCase &c, double x, double y) {
    return static_cast<bool>(
        meetsContract(c, {Array::of(c.resultType, {1}, {x})},
                      {Array::of(c.resultType, {1}, {y})}));
  };
  OpCase gelu = OpCase::get({&kGelu, 1}, kF32, 1);
  double nearest = roundTo(kGelu({1}).result.value, kF32);
  EXPECT_TRUE(passes(gelu, 1, nearest + 3 * 0x1p-24));
  EXPECT_FALSE(passes(gelu, 1, nearest + 5 * 0x1p-24));
  EXPECT_FALSE(passes(gelu, 1, kNaN));
  EXPECT_FALSE(passes(gelu, kNaN, 0));
  EXPECT_FALSE(passes(gelu, kInf, 3e38));
  EXPECT_FALSE(passes(gelu, 3.4e38, kInf));
  EXPECT_FALSE(passes(gelu, -13.5, 0));
  EXPECT_TRUE(passes(gelu, -kInf, 0));

  // silu(1) lies between these two neighbours in bf16.
  OpCase silu = OpCase::get({&kSilu, 1}, kBF16, 1);
  EXPECT_TRUE(passes(silu, 1, 187.0 / 256));
  EXPECT_FALSE(passes(silu, 1, 188.0 / 256));
}

TEST(Reference, TheContractSumsOverBroadcasts) {
  OpCase c =
      OpCase{&kModulate, {tensor(kF32, {2, 2}), tensor(kF32, {1, 2})}, kF32}
          .gradients({1});
  Arrays arguments = {Array::of(kF32, {2, 2}, {1, 2, 3, 4}),
                      Array::of(kF32, {2, 2}, {5, 6, 7, 8}),
                      Array::of(kF32, {1, 2}, {0, 0})};
  Array close = Array::of(kF32, {1, 2}, {26, 44.00001});
  EXPECT_TRUE(
      isCorrectlyRounded(c, arguments, {Array::of(kF32, {1, 2}, {26, 44})}));
  EXPECT_FALSE(isCorrectlyRounded(c, arguments, {close}));
  EXPECT_TRUE(meetsContract(c, arguments, {close}));
  EXPECT_FALSE(
      meetsContract(c, arguments, {Array::of(kF32, {1, 2}, {26, 44.001})}));
}
