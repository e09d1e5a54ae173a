//===- SumsTest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests gradients that are summed over a broadcast.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

using namespace actrt;
using namespace actrt::test;

static OpCase getModulateVjp(ElementType type, const Parameter &scale,
                             const Parameter &shift) {
  size_t rank = std::max(scale.shape.size(), shift.shape.size());
  Parameter x = tensor(type, Shape(rank, kAny));
  return OpCase{&kModulate, {x, scale, shift}, type}.gradients({0, 1, 2});
}

namespace {
class Sums : public ExecutionTest {
protected:
  /// On small integers every order of summation is exact, so one term missed or
  /// counted twice shows. On other data, the order must not vary.
  void checkPattern(const OpCase &c, const std::vector<Shape> &shapes) {
    for (const Shape &shape : shapes) {
      Arrays arguments = c.drawArguments(random, shape);
      checkRepeatable(c, arguments);

      for (Array &argument : arguments)
        argument.fill([&] { return random.integer(-3, 3); });
      Outcome outcome = call(c.getSource(), arguments);
      ASSERT_OK(outcome);
      EXPECT_TRUE(isCorrectlyRounded(c, arguments, outcome.results));
    }
  }

  void checkRepeatable(const OpCase &c, Arrays arguments) {
    Outcome first = call(c.getSource(), arguments);
    ASSERT_OK(first);
    EXPECT_TRUE(meetsContract(c, arguments, first.results));

    // Where an allocator puts a tensor must not matter either.
    for (int64_t misalignment : {0, 1}) {
      for (Array &argument : arguments)
        argument = argument.copy({{}, misalignment});
      Outcome again = call(c.getSource(), arguments);
      ASSERT_OK(again);
      for (size_t i = 0; i < first.results.size(); ++i)
        EXPECT_TRUE(haveSameBits(again[i], first[i]))
            << "result " << i << " at misalignment " << misalignment << " of\n"
            << c.getSource();
    }
  }

  /// Returns the gradients of `op` when each column has f32 parameters of its
  /// own. With one row, each sum is a single term.
  static OpCase getColumnVjp(const ReferenceOp &op, ElementType type) {
    OpCase c = OpCase::get({&op, op.operands.size()}, type);
    for (size_t i = op.numTensors; i < c.operands.size(); ++i)
      c.operands[i] = tensor(kF32, {1, kAny});
    return c.gradients();
  }

  /// Few and many rows and columns, and none along each dimension.
  const std::vector<Shape> shapes = {{1, 1, 1},   {3, 77, 72}, {2, 1030, 8},
                                     {1, 9, 855}, {70, 2, 12}, {2, 3, 4104},
                                     {0, 5, 8},   {2, 0, 8},   {2, 5, 0}};
};

using Workspace = ExecutionTest;
using SumsOfOnePart = ExecutionTest;
} // namespace

ACT_TEST_ON_ALL_DEVICES(Sums);
ACT_TEST_ON_GPUS(Workspace);
ACT_TEST_ON_GPUS(SumsOfOnePart);

TEST_P(Sums, PerSample) {
  for (ElementType type : kAllTypes) {
    Parameter row = tensor(type, {kAny, 1, kAny});
    checkPattern(getModulateVjp(type, row, row), shapes);
  }
}

TEST_P(Sums, PerFrame) {
  Parameter row = tensor(kF32, {kAny, kAny, 1, kAny});
  checkPattern(getModulateVjp(kBF16, row, row),
               {{2, 3, 50, 72}, {1, 5, 1, 37}, {2, 2, 0, 8}});
}

TEST_P(Sums, PerToken) {
  // Alone in a batch of one nothing is summed, and otherwise the samples are.
  for (const Shape &shape : {Shape{kAny, kAny, kAny}, Shape{1, kAny, kAny}})
    checkPattern(
        getModulateVjp(kBF16, tensor(kF32, shape), tensor(kF32, shape)),
        shapes);
}

TEST_P(Sums, PerChannel) {
  Parameter row = tensor(kF32, {1, 1, kAny});
  checkPattern(getModulateVjp(kF16, row, row), shapes);
}

TEST_P(Sums, OverTheLastDimension) {
  for (const Shape &shape : {Shape{kAny, kAny, 1}, Shape{1, kAny, 1}})
    checkPattern(
        getModulateVjp(kBF16, tensor(kF32, shape), tensor(kF32, shape)),
        shapes);
}

TEST_P(Sums, DifferentPatternsInOneOp) {
  Parameter perSample = tensor(kF32, {kAny, 1, kAny});
  for (const Parameter &shift :
       {tensor(kF32, {1, 1, kAny}), tensor(kF32, {kAny, kAny, 1}),
        tensor(kF32, {}), scalar(kF32)})
    checkPattern(getModulateVjp(kBF16, perSample, shift), shapes);
}

TEST_P(Sums, OverEverything) {
  Parameter x = tensor(kBF16, {kAny, kAny, kAny});
  OpCase c =
      OpCase{&kModulate, {x, tensor(kF32, {}), scalar(kF32)}, kBF16}.gradients(
          {0, 1, 2});
  checkPattern(c, shapes);
  // There are more parts than a sum with columns would have.
  checkPattern(c, {{1, 13000, 8}});
}

TEST_P(Sums, LearnableScalars) {
  for (const OpCase &c :
       {OpCase::get({&kGolu, 4}, kBF16).gradients({0, 1, 2, 3}),
        OpCase::get({&kSilu, 2}, kF64).gradients({0, 1}),
        OpCase::get({&kSiluMulClamp, 5}, kF32).gradients({0, 1, 2, 3, 4})})
    for (const Shape &shape :
         std::vector<Shape>{{1, 1}, {3, 5}, {33, 855}, {0, 8}})
      checkRepeatable(c, c.drawArguments(random, shape));
}

TEST_P(Sums, EachTermOfAParameterMeetsItsBound) {
  for (ElementType type : {kBF16, kF16, kF32}) {
    for (const ReferenceOp *op : {&kGolu, &kSilu, &kSiluMulClamp}) {
      OpCase c = getColumnVjp(*op, type);
      Arrays arguments = c.drawArguments(random, {1, 1 << 14});
      EXPECT_TRUE(isRight(c, arguments));
      // Both tails, to beyond where they are subnormal.
      arguments[1].fillUniform(random, -120, 120);
      EXPECT_TRUE(isRight(c, arguments));
    }
  }
}

TEST_P(Sums, OfParametersKeepLimitsAndNaNs) {
  std::vector<double> x = {-kInf, -3e38, -1e20, -100, 0, 100, 1e20, kInf, kNaN};
  Shape shape = {1, static_cast<int64_t>(x.size())};
  for (ElementType type : {kBF16, kF32}) {
    for (const ReferenceOp *op : {&kGolu, &kSilu}) {
      OpCase c = getColumnVjp(*op, type);
      // The last round has no NaN but that of `x`.
      for (size_t position = 0; position <= c.operands.size() + 1; ++position) {
        Arrays arguments = c.drawArguments(random, shape);
        arguments[1] = Array::of(type, shape, x);
        if (position < arguments.size())
          arguments[position].fill([] { return kNaN; });
        EXPECT_TRUE(isRight(c, arguments)) << "NaN in argument " << position;
      }
    }
  }
}

TEST_P(Sums, ATailAbsorbsAnInfiniteSharedFactor) {
  Parameter row = tensor(kBF16, {1, kAny});
  OpCase c = OpCase{&kGolu, {row, tensor(kBF16, {kAny, kAny}), row, row}, kBF16}
                 .gradients();
  Arrays arguments = c.drawArguments(random, {5, 3});
  arguments[1] = Array::of(kBF16, {1, 3}, {-kInf, 0.5, kInf});
  EXPECT_TRUE(isRight(c, arguments));
}

TEST_P(Sums, SharedFactorsMayBeBroadcastOtherwise) {
  Parameter x = tensor(kBF16, {kAny, kAny, kAny});
  std::vector<Parameter> parameters = {tensor(kBF16, {1, 1, kAny}),
                                       tensor(kF32, {kAny, 1, kAny}),
                                       tensor(kF32, {})};
  for (size_t turn = 0; turn < parameters.size(); ++turn) {
    OpCase c = OpCase{&kGolu, {x}, kBF16};
    for (size_t i = 0; i < parameters.size(); ++i)
      c.operands.push_back(parameters[(turn + i) % parameters.size()]);
    c = c.gradients();
    EXPECT_TRUE(isRight(c, c.drawArguments(random, {3, 5, 24})));
  }
}

TEST_P(Sums, OfParametersChangeNoBitOfTheInputsGradient) {
  for (ElementType type : {kBF16, kF32}) {
    OpCase c = OpCase::get({&kGolu, 4}, type);
    Arrays arguments = c.gradients().drawArguments(random, {64, 1024});
    Outcome alone = call(c.gradients({0}).getSource(), arguments);
    Outcome all = call(c.gradients({0, 1, 2, 3}).getSource(), arguments);
    ASSERT_OK(alone);
    ASSERT_OK(all);
    EXPECT_TRUE(haveSameBits(all[0], alone[0]));
  }
}

TEST_P(Sums, OfChannelsLastTensors) {
  Shape shape = {3, 16, 9, 8};
  Layout channelsLast = {{1152, 1, 128, 16}};
  Parameter perChannel = tensor(kF32, {1, kAny, 1, 1});
  for (const Parameter &shift : {perChannel, scalar(kF32)}) {
    OpCase c = getModulateVjp(kBF16, perChannel, shift);
    Arrays arguments = c.drawArguments(random, shape);
    for (Array &argument : arguments)
      argument.fill([&] { return random.integer(-3, 3); });
    for (size_t i : {0, 1})
      arguments[i] = arguments[i].copy(channelsLast);
    Outcome outcome = call(c.getSource(), arguments);
    ASSERT_OK(outcome);
    EXPECT_TRUE(isCorrectlyRounded(c, arguments, outcome.results));
  }
}

TEST_P(Sums, OverNothingAreZeros) {
  OpCase c =
      getModulateVjp(kBF16, tensor(kBF16, {kAny, 1, kAny}), scalar(kF32));
  Outcome outcome = call(c.getSource(), c.drawArguments(random, {2, 0, 3}));
  ASSERT_OK(outcome);
  EXPECT_EQ(outcome[1].getValues(), std::vector<double>(6, 0));
  EXPECT_EQ(outcome[2].getValues(), std::vector<double>(1, 0));
}

TEST_P(Sums, AccumulateWiderThanTheirType) {
  // A bf16 accumulator stops growing at 256.
  Parameter row = tensor(kBF16, {1, kAny});
  OpCase c = getModulateVjp(kBF16, row, row);
  Arrays arguments = c.drawArguments(random, {4096, 8});
  for (Array &argument : arguments)
    argument.fill([] { return 1; });
  Outcome outcome = call(c.getSource(), arguments);
  ASSERT_OK(outcome);
  EXPECT_EQ(outcome[1].getValues(), std::vector<double>(8, 4096));
}

TEST_P(SumsOfOnePart, TakeOneLaunchUnlessInPlace) {
  for (ElementType type : kAllTypes) {
    Parameter row = tensor(type, {kAny, 1, kAny});
    OpCase c = getModulateVjp(type, row, row);
    Shape shape = {3, 19, 264}, rowShape = {3, 1, 264};
    Arrays arguments = c.drawArguments(random, shape);
    Outcome direct = call(c.getSource(), arguments,
                          {Array::poisoned(type, shape),
                           Array::poisoned(type, rowShape, {{1, 1, 3}}),
                           Array::poisoned(type, rowShape, {{}, 1})});
    ASSERT_OK(direct);
    EXPECT_TRUE(meetsContract(c, arguments, direct.results));
    EXPECT_EQ(direct.kernels.size(), 1U);

    Outcome inPlace = call(c.getSource(), arguments,
                           {Array::poisoned(type, shape), arguments[2],
                            Array::poisoned(type, rowShape)});
    ASSERT_OK(inPlace);
    EXPECT_EQ(inPlace.kernels.size(), 2U);
    for (size_t i = 0; i < direct.results.size(); ++i)
      EXPECT_TRUE(haveSameBits(inPlace[i], direct[i])) << "result " << i;
  }
}

TEST_P(Workspace, IsUnderATwentiethOfTheInputOnDiffusionModels) {
  const std::pair<Shape, ElementType> models[] = {{{256, 256, 1152}, kBF16},
                                                  {{1, 4608, 3072}, kBF16},
                                                  {{1, 32760, 5120}, kBF16},
                                                  {{1, 32760, 5120}, kF32}};
  for (const auto &[shape, rowType] : models) {
    Parameter row = tensor(rowType, {kAny, 1, kAny});
    OpCase c = getModulateVjp(kBF16, row, row);
    std::vector<Parameter> types = c.getArgumentTypes();
    for (Parameter &type : types)
      type.shape = resolveShape(type, shape);
    Result<size_t> bytes = getWorkspaceBytes(c.getSource(), types);
    ASSERT_OK(bytes);
    size_t inputBytes = shape[0] * shape[1] * shape[2] * getByteWidth(kBF16);
    EXPECT_LT(*bytes, inputBytes / 20) << testing::PrintToString(shape);
  }
}

TEST_P(Workspace, OneByteShortIsRefused) {
  Parameter row = tensor(kBF16, {kAny, 1, kAny});
  OpCase c = getModulateVjp(kBF16, row, row);
  workspaceShortfall = 1;
  EXPECT_ERROR(call(c.getSource(), c.drawArguments(random, {1, 4096, 64})),
               "needs a workspace of");
}
