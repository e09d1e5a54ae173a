//===- SplitTest.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests gates on packed tensors: `act.split` and its VJP.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/GenerateVjp.h"

using namespace actrt;
using namespace actrt::test;

static constexpr const char *kSplit = R"(
func.func @f(%packed: $T) -> ($T, $T) {
  %first, %second = act.split %packed layout($L) : ($T) -> ($T, $T)
  return %first, %second : $T, $T
})";

static constexpr const char *kForward = R"(
func.func @f(%packed: $T) -> $T {
  %gate, %up = act.split %packed layout($L) : ($T) -> ($T, $T)
  %y = act.silu_mul %gate, %up : $T
  return %y : $T
})";

static constexpr const char *kBackward = R"(
func.func @f(%dy: $T, %packed: $T) -> $T {
  %gate, %up = act.split %packed layout($L) : ($T) -> ($T, $T)
  %dgate, %dup = act.silu_mul_vjp %dy, %gate, %up : $T
  %dpacked = act.split_vjp %dgate, %dup, %packed layout($L)
      : ($T, $T, $T) -> $T
  return %dpacked : $T
})";

namespace {

struct Packing {
  bool isInterleaved;
  ElementType type;

  std::string instantiate(const char *source) const {
    return replaceAll(
        replaceAll(source, "$L", isInterleaved ? "interleaved" : "halves"),
        "$T", toString(tensor(type, {kAny, kAny})));
  }

  Array getPart(const Array &packed, int64_t index) const {
    int64_t width = packed.shape[1] / 2;
    return isInterleaved ? packed.slice(1, index, width, 2)
                         : packed.slice(1, index * width, width);
  }

  OpCase getGate() const { return OpCase::get({&kSiluMul, 2}, type); }
};

class Split : public ExecutionTest {
protected:
  /// Returns packed inputs: aligned, ragged, offset, sliced and transposed.
  Arrays drawInputs(ElementType type) {
    Arrays inputs;
    for (int64_t width : {1, 3, 12, 256, 855, 3420})
      inputs.emplace_back(type, Shape{5, 2 * width});
    inputs.emplace_back(type, Shape{5, 128}, Layout{{}, 1});
    inputs.emplace_back(type, Shape{5, 128}, Layout{{384, 1}});
    inputs.emplace_back(type, Shape{8, 128}, Layout{{1, 8}});
    inputs.emplace_back(type, Shape{5, 128}, Layout{{128, -1}});
    for (Array &input : inputs)
      input.fillUniform(random, -6, 6);
    return inputs;
  }

  void checkBackward(const Packing &p, const std::string &source,
                     bool inPlace) {
    SCOPED_TRACE(source);
    for (const Array &packed : drawInputs(p.type)) {
      Array original = packed.copy();
      Array dy =
          Array(p.type, p.getPart(packed, 0).shape).fillUniform(random, -2, 2);
      Outcome outcome =
          call(source, {dy, packed}, inPlace ? Arrays{packed} : Arrays());
      ASSERT_OK(outcome);
      EXPECT_EQ(outcome.kernels.size(), 1U);
      EXPECT_TRUE(
          meetsContract(p.getGate().gradients(),
                        {dy, p.getPart(original, 0), p.getPart(original, 1)},
                        {p.getPart(outcome[0], 0), p.getPart(outcome[0], 1)}));
    }
  }
};

} // namespace

ACT_TEST_ON_ALL_DEVICES(Split);

static constexpr Packing kPackings[] = {
    {false, kBF16}, {true, kBF16}, {false, kF32}, {true, kF64}};
static constexpr Packing kBf16Packings[] = {{false, kBF16}, {true, kBF16}};

TEST_P(Split, GivesTheParts) {
  for (const Packing &p : kBf16Packings) {
    for (const Array &packed : drawInputs(p.type)) {
      Outcome outcome = call(p.instantiate(kSplit), {packed});
      ASSERT_OK(outcome);
      for (int index : {0, 1})
        EXPECT_TRUE(haveSameBits(outcome[index], p.getPart(packed, index)));
    }
  }
}

TEST_P(Split, ForwardIsOneLaunchAndMayOverwriteEitherPart) {
  for (const Packing &p : kPackings) {
    std::string source = p.instantiate(kForward);
    SCOPED_TRACE(source);
    for (const Array &packed : drawInputs(p.type)) {
      Outcome outcome = call(source, {packed});
      ASSERT_OK(outcome);
      EXPECT_EQ(outcome.kernels.size(), 1U);
      EXPECT_TRUE(meetsContract(p.getGate(),
                                {p.getPart(packed, 0), p.getPart(packed, 1)},
                                outcome.results));

      for (int index : {0, 1}) {
        Array scratch = packed.copy({packed.strides});
        Array part = p.getPart(scratch, index);
        ASSERT_OK(call(source, {scratch}, {part}));
        EXPECT_TRUE(haveSameBits(part, outcome[0])) << "part " << index;
      }
    }
  }
}

TEST_P(Split, BackwardIsOneLaunchAndMayOverwriteTheInput) {
  for (const Packing &p : kPackings)
    for (bool inPlace : {false, true})
      checkBackward(p, p.instantiate(kBackward), inPlace);
}

TEST_P(Split, GeneratedBackwardIsOneLaunch) {
  for (const Packing &p : kBf16Packings) {
    Result<std::string> source = generateVjp(p.instantiate(kForward), {"0"});
    ASSERT_OK(source);
    checkBackward(p, *source, /*inPlace=*/false);
  }
}

TEST_P(Split, RefusesAnOddWidthAndThePartsOfTheOtherLayout) {
  for (const Packing &p : kBf16Packings) {
    std::string source = p.instantiate(kForward);
    EXPECT_ERROR(call(source, {Array(kBF16, {4, 37})},
                      {Array::poisoned(kBF16, {4, 18})}),
                 "37");
    Array packed = Array(kBF16, {4, 64}).fillUniform(random, -6, 6);
    Packing other = {!p.isInterleaved, p.type};
    EXPECT_ERROR(call(source, {packed}, {other.getPart(packed, 0)}),
                 "overlaps argument 0");

    Outcome empty = call(source, {Array(kBF16, {4, 0})});
    ASSERT_OK(empty);
    EXPECT_EQ(empty.kernels.size(), 0U);
  }
}
