//===- LayoutTest.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the shapes, strides and aliasing that real tensors have.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

using namespace actrt;
using namespace actrt::test;

using Layouts = ExecutionTest;
ACT_TEST_ON_ALL_DEVICES(Layouts);

/// Modulates [batch, tokens, channels] with a scale and a shift per sample.
static OpCase getModulate() {
  Parameter row = tensor(kBF16, {kAny, 1, kAny});
  return {&kModulate, {tensor(kBF16, {kAny, kAny, kAny}), row, row}, kBF16};
}

TEST_P(Layouts, LongOuterDimensionsOverflowNoGrid) {
  OpCase c = getModulate();
  for (const Shape &shape : std::vector<Shape>{{65536, 1, 8}, {1, 65536, 8}})
    EXPECT_TRUE(isRightOn(c, shape));
}

TEST_P(Layouts, EmptyTensorsLaunchNothing) {
  OpCase c = OpCase::get({&kGelu, 1}, kBF16);
  for (const Shape &shape : std::vector<Shape>{{0, 8}, {4, 0}}) {
    Outcome outcome = call(c.getSource(), {Array(kBF16, shape)});
    ASSERT_OK(outcome);
    EXPECT_EQ(outcome[0].shape, shape);
    EXPECT_EQ(outcome.kernels.size(), 0U);
  }
}

TEST_P(Layouts, OddWidthsAreRightToTheLastColumn) {
  OpCase c = OpCase::get({&kSiluMul, 2}, kBF16);
  for (int64_t width : {1, 3, 12, 855, 1710, 3420}) {
    // Dense rows, then a gap of one, then rows that all start aligned.
    for (int64_t pitch : {width, width + 1, (width + 8) / 8 * 8}) {
      Layout rows = {{pitch, 1}};
      Arrays arguments = c.drawArguments(random, {5, width},
                                         [&](const Shape &) { return rows; });
      EXPECT_TRUE(
          isRight(c, arguments, {Array::poisoned(kBF16, {5, width}, rows)}))
          << "row stride " << pitch;
    }
  }
}

TEST_P(Layouts, LongRowsMayStartAnywhereInEachOperand) {
  const ElementType types[][3] = {
      {kBF16, kBF16, kBF16}, {kF16, kF32, kF16}, {kBF16, kF32, kF64}};
  for (auto [gate, up, result] : types) {
    OpCase c = {&kSiluMul,
                {tensor(gate, {kAny, kAny}), tensor(up, {kAny, kAny})},
                result};
    // These strides bring the gate and the result into every relative position.
    for (int64_t width : {257, 264, 271}) {
      Shape shape = {8, width};
      Arrays dense = c.drawArguments(random, shape);
      for (int64_t offset : {0, 1, 2, 3, 4, 5, 6, 7})
        EXPECT_TRUE(isRight(
            c, {dense[0].copy({{273, 1}, offset}), dense[1].copy({{275, 1}})},
            {Array::poisoned(result, shape, {{281, 1}})}))
            << "width " << width << ", offset " << offset;
    }
  }
}

TEST_P(Layouts, AnyOperandMayBeMisalignedAfterAnAlignedCall) {
  for (ElementType type : {kBF16, kF32}) {
    OpCase c = OpCase::get({&kGelu, 1}, type, 1).gradients();
    Shape shape = {1024};
    // Of the cotangent, the input and the result.
    const int64_t offsets[][3] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1},
                                  {1, 1, 1}, {2, 2, 2}, {4, 2, 3}, {7, 7, 7}};
    for (auto [dy, x, dx] : offsets) {
      Arrays dense = c.drawArguments(random, shape);
      EXPECT_TRUE(isRight(c, {dense[0].copy({{}, dy}), dense[1].copy({{}, x})},
                          {Array::poisoned(type, shape, {{}, dx})}))
          << "offsets " << dy << ", " << x << ", " << dx;
    }
  }
}

TEST_P(Layouts, SubnormalsSurviveGapsAndBroadcasts) {
  // The instructions that some CPUs have for bf16 would flush these.
  auto draw = [&] { return random.integer(1, 127) * 0x1p-133; };
  for (const Layout &layout : {Layout{}, Layout{{800, 160, 2}}}) {
    Arrays arguments = {Array(kBF16, {2, 5, 77}, layout).fill(draw),
                        Array(kBF16, {2, 1, 77}).fill([] { return 3; }),
                        Array(kBF16, {2, 1, 77}).fill(draw)};
    EXPECT_TRUE(isRight(getModulate(), arguments));
  }
}

TEST_P(Layouts, PermutedTensorsKeepTheirLayout) {
  OpCase c = OpCase::get({&kSilu, 1}, kF16, 4);
  const std::vector<int64_t> channelsLast = {560, 1, 112, 16};
  const std::vector<int64_t> reversed = {1, 2, 32, 160};
  for (const std::vector<int64_t> &strides : {channelsLast, reversed}) {
    Array x = Array(kF16, {2, 16, 5, 7}, {strides}).fillUniform(random, -6, 6);
    Outcome outcome = call(c.getSource(), {x});
    ASSERT_OK(outcome);
    EXPECT_TRUE(meetsContract(c, {x}, outcome.results));
    EXPECT_EQ(outcome[0].strides, strides);
    EXPECT_EQ(outcome.kernels.size(), 1U);
  }
}

TEST_P(Layouts, EachOperandHasItsOwnStrides) {
  OpCase c = OpCase::get({&kSiluMul, 2}, kBF16);
  Shape shape = {24, 40};
  // Dense, transposed, sliced, stepped, and reversed in each way.
  const Layout layouts[] = {{},         {{1, 24}},  {{64, 1}, 8}, {{90, 2}},
                            {{-40, 1}}, {{40, -1}}, {{-1, -24}}};
  Arrays dense = c.drawArguments(random, shape);
  for (const Layout &gate : layouts)
    for (const Layout &result : layouts)
      for (const Layout &up : {gate, Layout()})
        ASSERT_TRUE(isRight(c, {dense[0].copy(gate), dense[1].copy(up)},
                            {Array::poisoned(kBF16, shape, result)}))
            << testing::PrintToString(
                   std::vector{gate.strides, up.strides, result.strides});
}

TEST_P(Layouts, TheCotangentOfASumHasStrideZero) {
  Shape shape = {3, 77, 40};
  for (const OpCase &c : {OpCase::get({&kGolu, 1}, kBF16, 3).gradients(),
                          getModulate().gradients()}) {
    Arrays arguments = c.drawArguments(random, shape);
    arguments[0] = Array::of(kBF16, {}, {1.5}).broadcast(shape);
    EXPECT_TRUE(isRight(c, arguments));
  }
}

TEST_P(Layouts, EveryRowUsesItsOwnSamplesChunkOfTheConditioning) {
  for (const OpCase &c : {getModulate(), getModulate().gradients()}) {
    for (int64_t width : {72, 37}) {
      Arrays arguments = c.drawArguments(random, {3, 77, width});
      EXPECT_TRUE(isRight(c, arguments));

      Array conditioning =
          Array(kBF16, {3, 1, 6 * width}).fillUniform(random, -2, 2);
      arguments.end()[-2] = conditioning.slice(2, 4 * width, width);
      arguments.end()[-1] = conditioning.slice(2, 3 * width, width);
      EXPECT_TRUE(isRight(c, arguments));
    }
  }
}

TEST_P(Layouts, AResultMayBeAnArgument) {
  OpCase value = OpCase::get({&kSiluMul, 2}, kBF16);
  OpCase gradients = value.gradients();
  Shape shape = {7, 855};
  for (const Layout &layout :
       std::vector<Layout>{{}, {{}, 3}, {{864, 1}}, {{1, 7}}, {{-1800, 2}}}) {
    SCOPED_TRACE(testing::PrintToString(layout.strides));
    auto place = [&](const Shape &) { return layout; };
    for (size_t target : {0, 1}) {
      Arrays arguments = value.drawArguments(random, shape, place);
      EXPECT_TRUE(isRight(value, arguments, {arguments[target]}));
    }
    Arrays arguments = gradients.drawArguments(random, shape, place);
    EXPECT_TRUE(isRight(gradients, arguments, {arguments[0], arguments[1]}));
    EXPECT_TRUE(isRight(value, {arguments[2], arguments[2]}, {arguments[2]}));
  }
}

TEST_P(Layouts, AGradientMayReplaceItsCotangentBesideSums) {
  OpCase c = getModulate().gradients();
  Arrays arguments = c.drawArguments(random, {2, 300, 72});
  EXPECT_TRUE(isRight(c, arguments,
                      {arguments[0], Array::poisoned(kBF16, {2, 1, 72}),
                       Array::poisoned(kBF16, {2, 1, 72})}));
}

TEST_P(Layouts, MismatchedExtentsAreRefused) {
  std::string gate = OpCase::get({&kSiluMul, 2}, kBF16).getSource();
  auto names = [](const char *lhs, const char *rhs) {
    using testing::HasSubstr;
    return testing::AllOf(HasSubstr(" versus "), HasSubstr(lhs),
                          HasSubstr(rhs));
  };
  Array result = Array::poisoned(kBF16, {4, 24});
  EXPECT_THAT(
      describe(
          call(gate, {Array(kBF16, {4, 24}), Array(kBF16, {4, 37})}, {result})),
      names("24", "37"));
  // A dynamic extent of 1 does not broadcast.
  EXPECT_THAT(
      describe(
          call(gate, {Array(kBF16, {4, 24}), Array(kBF16, {1, 24})}, {result})),
      names("4", "1"));
  EXPECT_ERROR(
      call(gate, {Array(kBF16, {4, 25}), Array(kBF16, {4, 25})}, {result}),
      "[4, 24], but the arguments give it shape [4, 25]");

  OpCase c = getModulate().gradients();
  Arrays arguments = c.drawArguments(random, {3, 5, 8});
  arguments[3] = Array(kBF16, {19, 1, 8});
  EXPECT_THAT(describe(call(c.getSource(), arguments)), names("3", "19"));
}

TEST_P(Layouts, OverlappingResultsAreRefused) {
  OpCase c = OpCase::get({&kSiluMul, 2}, kBF16).gradients();
  Arrays arguments = c.drawArguments(random, {8, 8});
  Array wide = Array(kBF16, {8, 9}).fillUniform(random, -6, 6);
  Array left = wide.slice(1, 0, 8);
  Array right = wide.slice(1, 1, 8);
  Array other = Array::poisoned(kBF16, {8, 8});

  EXPECT_ERROR(call(c.getSource(), arguments, {left, right}),
               "overlaps result 0");
  EXPECT_ERROR(
      call(c.getSource(), arguments, {other, Array(kBF16, {8, 8}, {{4, 1}})}),
      "overlaps itself");
  arguments[1] = left;
  EXPECT_ERROR(call(c.getSource(), arguments, {right, other}),
               "overlaps argument 1 in part");
}
