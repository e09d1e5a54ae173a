//===- FusionTest.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests that a function of several ops is one launch, and that fusing them
// changes no bit.
//
//===----------------------------------------------------------------------===//

#include "Support/Chains.h"
#include "Support/ExecutionTest.h"

using namespace actrt;
using namespace actrt::test;

/// Returns the `%names` in `text`, and renames them to `prefix` and a number.
/// Equal ops of different chains so share one compile.
static std::vector<std::string> renameValues(std::string &text,
                                             const std::string &prefix) {
  std::vector<std::string> names;
  for (size_t at = text.find('%'); at != std::string::npos;
       at = text.find('%', at + 1)) {
    size_t length = text.find_first_of(", ", at) - at;
    std::string name = text.substr(at, length);
    text.replace(at, length, prefix + std::to_string(names.size()));
    names.push_back(name);
  }
  return names;
}

namespace {
class Fusion : public ExecutionTest {
protected:
  /// Runs each op of a chain as a function of its own.
  Result<Array> runUnfused(const Chain &chain, const Arrays &arguments) {
    std::map<std::string, Array> values;
    for (size_t i = 0; i < arguments.size(); ++i)
      values.emplace("%a" + std::to_string(i), arguments[i]);

    for (const std::string &op : chain.ops) {
      std::string left = op.substr(0, op.find('='));
      std::string right = op.substr(op.find('='));
      std::vector<std::string> outputs = renameValues(left, "%r");
      Arrays operands;
      for (const std::string &name : renameValues(right, "%a"))
        operands.push_back(values.at(name));

      std::string source = makeFunction(
          std::vector<std::string>(operands.size(), "$T"), left + right + "\n",
          {left}, std::vector<std::string>(outputs.size(), "$T"));
      Outcome outcome = call(
          replaceAll(source, "$T", chain.getType(arguments[0].type)), operands);
      if (!outcome.ok())
        return outcome.error();
      for (size_t i = 0; i < outputs.size(); ++i)
        values.emplace(outputs[i], outcome[i]);
    }
    return values.at("%y");
  }

  void checkChain(const Chain &chain, const Arrays &arguments) {
    SCOPED_TRACE(chain.name);
    ElementType type = arguments[0].type;
    Outcome fused = call(chain.getSource(type), arguments);
    ASSERT_OK(fused);
    EXPECT_EQ(fused.kernels.size(), 1U);
    Result<Array> unfused = runUnfused(chain, arguments);
    ASSERT_OK(unfused);
    EXPECT_TRUE(haveSameBits(fused[0], *unfused));

    // Only to show that the two are not wrong in the same way.
    if (!chain.evaluate)
      return;
    std::vector<Real> expected;
    for (const std::vector<Real> &point : getPoints(arguments))
      expected.push_back(chain.evaluate(point));
    EXPECT_TRUE(isClose(fused[0], expected, 16 * getUlp(1, type)));
  }

  void checkEveryChain(ElementType type) {
    for (const Chain &chain : getChains()) {
      Arrays arguments = chain.drawArguments(random, type);
      checkChain(chain, arguments);
      if (arguments.size() == 1)
        continue;
      // `arith` does not broadcast, so a bias arrives with a stride of 0.
      arguments[1] = arguments[1].slice(0, 0, 1).broadcast(arguments[0].shape);
      checkChain(chain, arguments);
    }
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Fusion);

TEST_P(Fusion, KeepsEveryRoundingToBf16) { checkEveryChain(kBF16); }

TEST_P(Fusion, ContractsNothingAcrossOpsInF32) { checkEveryChain(kF32); }

TEST_P(Fusion, ReadsAConstantThatIsNotASplat) {
  const char *source = R"(
func.func @f(%x: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %scale = arith.constant dense<[[0.5, -1.0, 2.0, 0.0, -3.25]]> : tensor<1x5xf32>
  %h = act.modulate %x, %scale
      : (tensor<?x5xf32>, tensor<1x5xf32>) -> tensor<?x5xf32>
  %y = act.gelu %h : tensor<?x5xf32>
  return %y : tensor<?x5xf32>
})";
  OpCase modulate = {
      &kModulate, {tensor(kF32, {kAny, 5}), tensor(kF32, {1, 5})}, kF32};
  Arrays arguments = {Array(kF32, {41, 5}).fillUniform(random, -3, 3),
                      Array::of(kF32, {1, 5}, {0.5, -1, 2, 0, -3.25})};
  Outcome fused = call(source, {arguments[0]});
  ASSERT_OK(fused);
  EXPECT_EQ(fused.kernels.size(), 1U);

  Outcome first = call(modulate.getSource(), arguments);
  ASSERT_OK(first);
  Outcome second =
      call(OpCase::get({&kGelu, 1}, kF32).getSource(), first.results);
  ASSERT_OK(second);
  EXPECT_TRUE(haveSameBits(fused[0], second[0]));
}

TEST_P(Fusion, ReturnsAnArgumentOrOneValueTwice) {
  OpCase silu = OpCase::get({&kSilu, 1}, kF16);
  std::string type = toString(silu.operands[0]);
  Arrays x = silu.drawArguments(random, {7, 33});
  Outcome expected = call(silu.getSource(), x);
  ASSERT_OK(expected);

  Outcome identity = call(makeFunction({type}, "", {"%a0"}, {type}), x);
  ASSERT_OK(identity);
  EXPECT_EQ(identity.kernels.size(), 1U);
  EXPECT_TRUE(haveSameBits(identity[0], x[0]));

  Outcome mixed =
      call(makeFunction({type}, "%y = act.silu %a0 : " + type + "\n",
                        {"%y", "%a0", "%y"}, {type, type, type}),
           x);
  ASSERT_OK(mixed);
  EXPECT_EQ(mixed.kernels.size(), 1U);
  EXPECT_TRUE(haveSameBits(mixed[0], expected[0]));
  EXPECT_TRUE(haveSameBits(mixed[1], x[0]));
  EXPECT_TRUE(haveSameBits(mixed[2], expected[0]));
}

TEST_P(Fusion, AnEmptyTensorHoldsZeros) {
  Outcome outcome = call(R"(
func.func @f(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %empty = tensor.empty() : tensor<3xf32>
  %y = arith.addf %x, %empty : tensor<3xf32>
  return %y, %empty : tensor<3xf32>, tensor<3xf32>
})",
                         {Array::of(kF32, {3}, {1, 2, 3})});
  ASSERT_OK(outcome);
  EXPECT_THAT(outcome[0].getValues(), testing::ElementsAre(1, 2, 3));
  EXPECT_THAT(outcome[1].getValues(), testing::ElementsAre(0, 0, 0));
}
