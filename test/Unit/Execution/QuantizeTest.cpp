//===- QuantizeTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Holds act.quantize to the bytes and scales of a plain quantiser.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/Quantizer.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

/// The hidden sizes of Llama, Qwen, Gemma, DeepSeek, gpt-oss, DiT, FLUX and
/// Wan.
static constexpr int64_t kModelWidths[] = {
    192,   352,   360,   855,   1152,  1408,  1710,  2048,
    2880,  3072,  3420,  3584,  3696,  4608,  5120,  7392,
    12288, 13824, 14336, 17408, 18432, 28672, 29568, 36864};

static std::string getSource(const Quantizer &quantizer, const Parameter &x) {
  Script script;
  Names results = quantizer.addTo(script, script.addArgument(x));
  return script.getSource(results);
}

static std::string addGiven(Script &script, const std::string &x,
                            const Parameter &scale, ElementType type) {
  return script.apply("act.quantize", {x, script.addArgument(scale)}, "",
                      {tensor(type, script.getType(x).shape)})[0];
}

/// Returns every number of a 16-bit type, in the order of their encodings.
static Array getEveryValue(ElementType type) {
  uint64_t bits = 0;
  return Array(type, {256, 256}).fill([&] { return decode(bits++, type); });
}

namespace {
class Quantize : public ExecutionTest {
protected:
  void check(const Quantizer &quantizer, const Array &x, Arrays results = {}) {
    std::string source =
        getSource(quantizer, tensor(x.type, Shape(x.shape.size(), kAny)));
    Outcome outcome = call(source, {x}, std::move(results));
    ASSERT_OK(outcome);
    EXPECT_TRUE(areSameNumbers(outcome.results, quantizer.quantize(x)))
        << source;
  }

  void checkGiven(ElementType type, const Array &x, const Array &scale,
                  const Parameter &scaleType) {
    Script script;
    std::string q =
        addGiven(script, script.addArgument(tensor(x.type, {kAny, kAny})),
                 scaleType, type);
    Outcome outcome = call(script.getSource({q}), {x, scale});
    ASSERT_OK(outcome);
    EXPECT_TRUE(areSameNumbers(outcome.results, {quantizeBy(x, scale, type)}))
        << "with the scale " << scale.getValues()[0] << " in "
        << script.getSource({q});
  }

  void checkBehindGate(bool isClamped) {
    Script gate;
    std::string y = addPackedGate(
        gate, gate.addArgument(tensor(kBF16, {kAny, kAny})), isClamped);
    auto expect = [&](const std::string &source, const Arrays &arguments,
                      const Arrays &expected) {
      Outcome fused = call(source, arguments);
      ASSERT_OK(fused);
      EXPECT_EQ(fused.kernels.size(), 1U);
      EXPECT_TRUE(areSameNumbers(fused.results, expected)) << source;
    };
    Array scale = Array::of(kF32, {}, {0.03});

    for (int64_t width : kModelWidths) {
      Array packed = Array(kBF16, {width < 4096 ? 3 : 1, 2 * width})
                         .fillUniform(random, -9, 9);
      Outcome plain = call(gate.getSource({y}), {packed});
      ASSERT_OK(plain);
      for (const Quantizer &quantizer : Quantizer::getAll()) {
        if (quantizer.group != Quantizer::kPerToken &&
            width % quantizer.group != 0)
          continue;
        Script script = gate;
        Names results = quantizer.addTo(script, y);
        expect(script.getSource(results), {packed},
               quantizer.quantize(plain[0]));
      }
      for (ElementType type : kFp8Types) {
        Script script = gate;
        std::string q = addGiven(script, y, scalar(kF32), type);
        expect(script.getSource({q}), {packed, scale},
               {quantizeBy(plain[0], scale, type)});
      }
    }
  }

  /// Draws rows whose sizes range over all of f32.
  Array drawWideRange(ElementType type, int64_t width) {
    constexpr int kLeast = -149, kGreatest = 127, kStep = 4;
    Array x(type, {(kGreatest - kLeast) / kStep + 1, width});
    for (int64_t row = 0; row < x.shape[0]; ++row) {
      double size = std::ldexp(1.99, kLeast + kStep * row);
      x.slice(0, row, 1).fillUniform(random, -size, size);
    }
    return x;
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Quantize);

TEST(ReferenceQuantizer, GivesKnownBytes) {
  Array x = Array::of(kF32, {6}, {896, -2, 34, 38, 0x1p-8, -0.0});
  Arrays e4m3 = Quantizer{kE4M3, Quantizer::kPerToken}.quantize(x);
  EXPECT_THAT(e4m3[0].getBits(),
              testing::ElementsAre(0x7e, 0xb8, 0x58, 0x5a, 0x01, 0x80));
  EXPECT_THAT(e4m3[1].getValues(), testing::ElementsAre(2));
  Array e5m2 = quantizeBy(Array::of(kF32, {4}, {1, 1e9, -kInf, 0x1p-16}),
                          Array::of(kF32, {}, {1}), kE5M2);
  EXPECT_THAT(e5m2.getBits(), testing::ElementsAre(0x3c, 0x7b, 0xfb, 0x01));
}

TEST_P(Quantize, BehindAPackedGate) { checkBehindGate(/*isClamped=*/false); }

TEST_P(Quantize, BehindAClampedGate) { checkBehindGate(/*isClamped=*/true); }

TEST_P(Quantize, EveryValueByAGivenScale) {
  for (ElementType type : kFp8Types) {
    for (ElementType input : {kBF16, kF16}) {
      Array x = getEveryValue(input);
      for (double scale : {1.0, 0.3, -7.0, 1e-40, 3e38, 0.0, kInf, kNaN})
        checkGiven(type, x, Array::of(kF32, {}, {scale}), scalar(kF32));
    }
  }
}

TEST_P(Quantize, EveryValueInGroups) {
  // Neighbours share a group, or lie 256 encodings apart.
  Array x = getEveryValue(kBF16);
  Array transposed = x;
  std::swap(transposed.strides[0], transposed.strides[1]);
  for (ElementType type : kFp8Types)
    for (const Array &input : {x, transposed.copy()})
      check({type, 32}, input);
}

TEST_P(Quantize, TiesAndTheirNeighbours) {
  // A product with the scale's reciprocal rounds some of these the other way.
  for (ElementType type : kFp8Types) {
    double largest = type == kE4M3 ? 448 : 57344;
    Array x(kF32, {64, 384});
    for (int64_t row = 0; row < x.shape[0]; ++row) {
      double amax = roundTo(random.uniform(1, 2), kF32);
      double scale = roundTo(amax / largest, kF32);
      int64_t i = 0;
      x.slice(0, row, 1).fill([&] {
        uint64_t below = i / 3;
        int64_t offset = i++ % 3 - 1;
        if (!(decode(below, type) < largest))
          return amax;
        double tie =
            scale * (decode(below, type) + decode(below + 1, type)) / 2;
        return static_cast<double>(tie + offset * getUlp(tie, kF32));
      });
    }
    check({type, Quantizer::kPerToken}, x);
  }
}

TEST_P(Quantize, GivenScalesBroadcast) {
  Array x = Array(kF64, {5, 37}).fillUniform(random, -9, 9);
  for (const Shape &shape : std::vector<Shape>{{}, {kAny, 1}, {1, kAny}}) {
    Parameter type = tensor(kF32, shape);
    checkGiven(
        kE4M3, x,
        Array(kF32, resolveShape(type, x.shape)).fillUniform(random, 0.01, 1),
        type);
  }
}

TEST_P(Quantize, ZerosNaNAndInfinities) {
  Array x = Array(kBF16, {6, 256}).fillUniform(random, -3, 3);
  auto set = [&](int64_t row, int64_t first, int64_t count, double value) {
    x.slice(0, row, 1).slice(1, first, count).fill([&] { return value; });
  };
  set(0, 0, 256, 0);
  set(1, 128, 128, -0.0);
  set(2, 0, 1, kNaN);
  set(3, 255, 1, -kNaN);
  set(4, 77, 1, kInf);
  set(5, 130, 1, -kInf);
  set(5, 131, 1, kNaN);
  for (const Quantizer &quantizer : Quantizer::getAll())
    check(quantizer, x);
  check({kE4M3, 128, /*isPowerOfTwo=*/true}, x);
}

TEST_P(Quantize, TinyAndHugeValues) {
  for (ElementType input : {kBF16, kF32, kF64})
    for (const Quantizer &quantizer :
         {Quantizer{kE4M3, 64, false, "6.0e-36"}, Quantizer{kE5M2, 128},
          Quantizer{kE4M3, Quantizer::kPerToken, true, "1.0e-4"}})
      check(quantizer, drawWideRange(input, 128));
}

TEST_P(Quantize, PowersOfTwoAreNotRoundedUp) {
  Array x = Array::of(kF32, {3, 1}, {448, 448.00003, 223.99998});
  Outcome outcome =
      call(getSource({kE4M3, Quantizer::kPerToken, true}, tensor(kF32, {3, 1})),
           {x});
  ASSERT_OK(outcome);
  EXPECT_THAT(outcome[1].getValues(), testing::ElementsAre(1, 2, 0.5));
}

TEST_P(Quantize, AnyShape) {
  for (const Shape &shape : std::vector<Shape>{
           {256}, {2, 3, 128}, {300, 128}, {2, 49152}, {0, 128}, {4, 0}})
    for (int64_t group : Shape{Quantizer::kPerToken, 128})
      check({kE4M3, group}, Array(kF16, shape).fillUniform(random, -3, 3));
  for (int64_t width : {1, 3, 8, 12, 40, 360, 40001})
    check({kE4M3, Quantizer::kPerToken},
          Array(kF16, {3, width}).fillUniform(random, -3, 3));
}

TEST_P(Quantize, AnyLayoutAndColumnMajorPaddedScales) {
  constexpr int64_t kRows = 13, kPaddedRows = 16, kWidth = 384;
  const Layout layouts[] = {
      {}, {{}, 1}, {{kWidth + 3, 1}}, {{2 * kWidth, 2}}, {{1, kRows}}};
  for (auto [group, numGroups] : {std::pair(0, 1), std::pair(128, 3)})
    for (const Layout &input : layouts)
      for (const Layout &output : layouts)
        check({kE4M3, group},
              Array(kBF16, {kRows, kWidth}, input).fillUniform(random, -3, 3),
              {Array::poisoned(kE4M3, {kRows, kWidth}, output),
               Array::poisoned(kF32, {kRows, numGroups}, {{1, kPaddedRows}})});
}

TEST_P(Quantize, NeedsNoWorkspace) {
  for (int64_t group : Shape{Quantizer::kPerToken, 128}) {
    Script script;
    Names results = Quantizer{kE4M3, group}.addTo(
        script,
        addPackedGate(script, script.addArgument(tensor(kBF16, {kAny, kAny}))));
    Result<size_t> bytes = getWorkspaceBytes(script.getSource(results),
                                             {tensor(kBF16, {8192, 28672})});
    ASSERT_OK(bytes);
    EXPECT_EQ(*bytes, 0U);
  }
}

TEST_P(Quantize, WrongShapesAreRefused) {
  std::string source = getSource({}, tensor(kBF16, {kAny, kAny}));
  Outcome width = call(source, {Array(kBF16, {2, 360})});
  EXPECT_ERROR(width, "groups of 128");
  EXPECT_ERROR(width, "360");
  Outcome scales =
      call(source, {Array(kBF16, {2, 896})},
           {Array::poisoned(kE4M3, {2, 896}), Array::poisoned(kF32, {2, 5})});
  EXPECT_ERROR(scales, "5");
  EXPECT_ERROR(scales, "7");
}

TEST_P(Quantize, AConstantInGroups) {
  Array x(kF32, {2, 64});
  Names literals;
  x.fill([&] {
    int64_t number = random.integer(-999, 999);
    literals.push_back(std::to_string(number) + ".0");
    return number;
  });
  Names rows = {join({literals.begin(), literals.begin() + 64}),
                join({literals.begin() + 64, literals.end()})};
  Outcome outcome = call(replaceAll(R"(
    func.func @f() -> (tensor<2x64xf8E4M3FN>, tensor<2x2xf32>) {
      %x = arith.constant dense<[[ROWS]]> : tensor<2x64xf32>
      %q, %s = act.quantize %x group(32)
          : (tensor<2x64xf32>) -> (tensor<2x64xf8E4M3FN>, tensor<2x2xf32>)
      return %q, %s : tensor<2x64xf8E4M3FN>, tensor<2x2xf32>
    })",
                                    "ROWS", join(rows, "], [")),
                         {});
  ASSERT_OK(outcome);
  EXPECT_TRUE(
      areSameNumbers(outcome.results, Quantizer{kE4M3, 32}.quantize(x)));
}

TEST_P(Quantize, GroupsThenTransposed) {
  Array x = Array(kBF16, {40, 64}).fillUniform(random, -3, 3);
  Outcome outcome = call(R"(
    !q = tensor<40x64xf8E4M3FN>
    !t = tensor<64x40xf8E4M3FN>
    func.func @f(%x: tensor<40x64xbf16>) -> !t {
      %q, %s = act.quantize %x group(32)
          : (tensor<40x64xbf16>) -> (!q, tensor<40x2xf32>)
      %init = tensor.empty() : !t
      %t = linalg.transpose ins(%q : !q) outs(%init : !t) permutation = [1, 0]
      return %t : !t
    })",
                         {x});
  ASSERT_OK(outcome);
  Array expected = Quantizer{kE4M3, 32}.quantize(x)[0];
  std::swap(expected.shape[0], expected.shape[1]);
  std::swap(expected.strides[0], expected.strides[1]);
  EXPECT_TRUE(haveSameBits(outcome[0], expected));
}

TEST_P(Quantize, GroupsThenSummed) {
  // The values are whole numbers, so their sum is exact in any order.
  Array x = Array(kF32, {3, 128}).fill([&] { return random.integer(-9, 9); });
  Outcome outcome = call(R"(
    !x = tensor<3x128xf32>
    !q = tensor<3x128xf8E4M3FN>
    func.func @f(%x: !x) -> (!q, tensor<3xf32>) {
      %q, %s = act.quantize %x group(64) : (!x) -> (!q, tensor<3x2xf32>)
      %wide = arith.extf %q : !q to !x
      %zeros = arith.constant dense<0.0> : tensor<3xf32>
      %sums = linalg.reduce { arith.addf } ins(%wide : !x)
          outs(%zeros : tensor<3xf32>) dimensions = [1]
      return %q, %sums : !q, tensor<3xf32>
    })",
                         {x});
  ASSERT_OK(outcome);
  Array q = Quantizer{kE4M3, 64}.quantize(x)[0];
  std::vector<double> sums(3);
  size_t position = 0;
  for (double value : q.getValues())
    sums[position++ / 128] += value;
  EXPECT_TRUE(haveSameBits(outcome[0], q));
  EXPECT_EQ(outcome[1].getValues(), sums);
}

static std::string getConversion(const std::string &op, ElementType from,
                                 ElementType to) {
  std::string in = toString(tensor(from, {kAny}));
  std::string out = toString(tensor(to, {kAny}));
  return makeFunction({in}, "%y = " + op + " %a0 : " + in + " to " + out + "\n",
                      {"%y"}, {out});
}

TEST_P(Quantize, ExtendsEveryCode) {
  for (ElementType narrow : kFp8Types) {
    Array codes(narrow, {256});
    std::vector<double> values;
    for (int64_t offset : codes.getByteOffsets()) {
      (*codes.memory)[offset] = values.size();
      values.push_back(decode(values.size(), narrow));
    }
    for (ElementType wide : kAllTypes) {
      Outcome outcome =
          call(getConversion("arith.extf", narrow, wide), {codes});
      ASSERT_OK(outcome);
      EXPECT_TRUE(
          areSameNumbers(outcome.results, {Array::of(wide, {256}, values)}))
          << getName(narrow) << " to " << getName(wide);
    }
  }
}

TEST_P(Quantize, TruncatesAroundEveryCodeWithoutSaturating) {
  for (ElementType narrow : kFp8Types) {
    for (ElementType wide : kAllTypes) {
      // Each code, the tie beyond it, and that tie's neighbours.
      std::vector<double> values = {kInf, -kInf, 1e30, -1e30, 1e-30};
      for (uint64_t code = 0; code < 256; ++code) {
        double value = decode(code, narrow);
        values.push_back(value);
        if (!std::isfinite(value))
          continue;
        Real tie = value + std::copysign(getUlp(value, narrow) / 2, value);
        for (int step : {-1, 0, 1})
          values.push_back(static_cast<double>(tie + step * getUlp(tie, wide)));
      }
      Array x = Array::of(wide, {static_cast<int64_t>(values.size())}, values);
      Outcome outcome = call(getConversion("arith.truncf", wide, narrow), {x});
      ASSERT_OK(outcome);
      EXPECT_TRUE(areSameNumbers(outcome.results,
                                 {Array::of(narrow, x.shape, x.getValues())}))
          << getName(wide) << " to " << getName(narrow);
    }
  }
}

TEST_P(Quantize, ConvertsIntegersWithOneRounding) {
  int64_t next = -600;
  Array x = Array(kI32, {1201}).fill([&] { return next++; });
  for (ElementType narrow : kFp8Types) {
    Outcome outcome = call(getConversion("arith.sitofp", kI32, narrow), {x});
    ASSERT_OK(outcome);
    EXPECT_TRUE(areSameNumbers(outcome.results,
                               {Array::of(narrow, x.shape, x.getValues())}));
  }
}

TEST_P(Quantize, ScalesOverAnInputOfWidthOne) {
  Quantizer quantizer{kE4M3, Quantizer::kPerToken};
  Array x = Array(kF32, {5, 1}).fillUniform(random, -3, 3);
  Arrays expected = quantizer.quantize(x);
  Outcome outcome = call(getSource(quantizer, tensor(kF32, {kAny, kAny})), {x},
                         {Array::poisoned(kE4M3, x.shape), x});
  ASSERT_OK(outcome);
  EXPECT_TRUE(areSameNumbers(outcome.results, expected));
}
