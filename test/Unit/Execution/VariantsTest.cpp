//===- VariantsTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Forces each variant of each kind of kernel, and compares its bits with those
// of the last, which takes any operands.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/Script.h"

#include <set>

using namespace actrt;
using namespace actrt::test;

namespace {
/// The operands of one call.
struct Sample {
  Shape shape;
  /// Of the first argument.
  Layout layout = {};
};

class Variants : public ExecutionTest {
protected:
  /// The emulator has clusters and much shared memory only if it is told so.
  void setOptions(const std::string &text) {
    options = GetParam() == DeviceKind::Emulated ? "chip=sm_90a " + text : text;
  }

  /// Returns the variants of the first kernel of `@f`.
  std::vector<std::string> listVariants(const std::string &source) {
    setOptions("");
    Result<const Program *> program = compile(source);
    EXPECT_OK(program);
    std::vector<std::string> names;
    if (program.ok())
      for (const Launch &launch : (*(*program)->lookup(""))->launches)
        if (launch.kernel.find("finish") == std::string::npos)
          names.push_back(launch.kernel.substr(std::string("f_").size()));
    return names;
  }

  /// Each variant must suit one of the samples at least.
  void compareAll(const Script &script, const Names &results,
                  const std::vector<Sample> &samples) {
    std::string source = script.getSource(results);
    SCOPED_TRACE(source);
    std::vector<std::string> variants = listVariants(source);
    ASSERT_GT(variants.size(), 1U);
    std::set<std::string> taken;
    for (const Sample &sample : samples) {
      Arrays arguments;
      for (const std::string &name : script.arguments) {
        const Parameter &type = script.getType(name);
        Shape shape(sample.shape.end() - type.shape.size(), sample.shape.end());
        arguments.push_back(Array(type.type, resolveShape(type, shape),
                                  arguments.empty() ? sample.layout : Layout())
                                .fillUniform(random, -2, 3));
      }
      setOptions("variant=" + variants.back());
      Outcome expected = call(source, arguments);
      ASSERT_OK(expected);
      for (const std::string &variant : variants) {
        setOptions("variant=" + variant);
        if (variant == variants.back() ||
            explain(source, arguments, expected.results) != "f_" + variant)
          continue;
        SCOPED_TRACE(variant + " on " + testing::PrintToString(sample.shape));
        taken.insert(variant);
        Arrays poisoned;
        for (const Array &result : expected.results)
          poisoned.push_back(
              Array::poisoned(result.type, result.shape, {result.strides}));
        Outcome actual = call(source, arguments, poisoned);
        ASSERT_OK(actual);
        for (size_t i = 0; i < actual.results.size(); ++i)
          EXPECT_TRUE(haveSameBits(actual[i], expected[i])) << "result " << i;
      }
    }
    variants.pop_back();
    EXPECT_EQ(taken, std::set(variants.begin(), variants.end()));
  }

  void compareNorm(const std::string &op, ElementType type,
                   size_t numParameters, bool isGradient);
};
} // namespace

ACT_TEST_ON_GPUS(Variants);

/// Rows of a part of a warp, of a warp, of a block and of a cluster. The narrow
/// ones are so many that a team takes several.
static std::vector<Sample> getRows() {
  return {{{531, 8}},   {{37, 250}, {{}, 3}}, {{301, 264}}, {{67, 509}},
          {{5, 680}},   {{139, 1152}},        {{7, 1151}},  {{67, 3420}},
          {{3, 4104}},  {{1, 2048}},          {{3, 8203}},  {{2, 12296}},
          {{2, 20003}}, {{2, 40008}}};
}

void Variants::compareNorm(const std::string &op, ElementType type,
                           size_t numParameters, bool isGradient) {
  Script script;
  std::vector<Parameter> types = {tensor(type, {kAny, kAny})};
  types.resize(1 + numParameters, tensor(type, {kAny}));
  if (isGradient)
    script.addArgument(types[0]);
  for (const Parameter &parameter : types)
    script.addArgument(parameter);
  types.resize(isGradient ? types.size() : 1);
  Names results = script.apply(op, script.arguments, "", types);
  compareAll(script, results, getRows());
}

TEST_P(Variants, OfANorm) { compareNorm("act.rms_norm", kBF16, 1, false); }

TEST_P(Variants, OfANormWithTwoRounds) {
  compareNorm("act.layer_norm", kF32, 2, false);
}

TEST_P(Variants, OfAGradientWithOneSum) {
  compareNorm("act.rms_norm_vjp", kF16, 1, true);
}

TEST_P(Variants, OfAGradientWithTwoSums) {
  compareNorm("act.layer_norm_vjp", kF32, 2, true);
}

TEST_P(Variants, OfAQuantiserOfRows) {
  Script script;
  Names results = script.apply(
      "act.quantize", {script.addArgument(tensor(kBF16, {kAny, kAny}))},
      "per_token", {tensor(kE4M3, {kAny, kAny}), tensor(kF32, {kAny, 1})});
  compareAll(script, results, getRows());
}

TEST_P(Variants, OfAQuantiserOfGroups) {
  Script script;
  Names results = script.apply(
      "act.quantize", {script.addArgument(tensor(kBF16, {kAny, kAny}))},
      "group(128)", {tensor(kE4M3, {kAny, kAny}), tensor(kF32, {kAny, kAny})});
  compareAll(script, results, {{{37, 128}}, {{5, 1408}}});
}

TEST_P(Variants, OfAMap) {
  for (ElementType type : {kBF16, kF32}) {
    Script script;
    Parameter x = tensor(type, {kAny, kAny});
    std::string y = script.map("act.silu_mul",
                               {script.addArgument(x), script.addArgument(x)});
    compareAll(script, {y},
               {{{9, 1000}},
                {{9, 1000}, {{1008, 1}}},
                {{9, 1002}, {{1004, 1}}},
                {{37, 67}, {{134, 1}, 3}},
                {{5, 1711}, {{1712, 1}, 1}},
                {{72, 136}, {{1, 72}}},
                {{37, 67}, {{1, 37}}}});
  }
}

TEST_P(Variants, OfSumsOverRows) {
  for (ElementType type : {kBF16, kF32}) {
    Script script;
    Parameter x = tensor(type, {kAny, kAny, kAny});
    Parameter scale = tensor(type, {kAny, 1, kAny});
    Names operands = {script.addArgument(x), script.addArgument(x),
                      script.addArgument(scale)};
    Names results = script.apply("act.modulate_vjp", operands, "", {x, scale});
    compareAll(script, results,
               {{{2, 77, 264}}, {{2, 301, 136}}, {{3, 201, 67}, {{}, 1}}});
  }
}
