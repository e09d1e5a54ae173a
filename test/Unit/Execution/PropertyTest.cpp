//===- PropertyTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Draws ops, types, shapes, broadcasts, layouts and tilings at random, and
// holds each draw to the contract. `--gtest_random_seed=N` draws other ones.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

#include <numeric>

using namespace actrt;
using namespace actrt::test;
using testing::PrintToString;

static constexpr int kProgramsPerTest = 12;
static constexpr int kCallsPerProgram = 8;

/// Keeps the reference, in long double, cheaper than a compile.
static constexpr int64_t kMaxElements = 6000;

static ElementType drawType(Random &random) {
  return random.pick<ElementType>({kBF16, kBF16, kF16, kF32, kF32, kF64});
}

/// Returns extents, most of them dynamic.
static Shape drawStaticShape(Random &random) {
  Shape shape(random.pick<size_t>({0, 1, 2, 2, 2, 3, 3, 3, 4}), kAny);
  for (int64_t &extent : shape)
    if (random.oneIn(5))
      extent = random.pick<int64_t>({1, 3, 8});
  return shape;
}

static OpCase drawCase(Random &random, const Shape &shape, bool hasGradients) {
  Form form = random.pick(getAllForms());
  ElementType common = drawType(random);
  bool isMixed = random.oneIn(3);
  auto nextType = [&] { return isMixed ? drawType(random) : common; };

  OpCase c = {form.op, {tensor(nextType(), shape)}, nextType()};
  for (size_t i = 1; i < form.numOperands; ++i) {
    Parameter operand = tensor(nextType(), shape);
    if (random.oneIn(i < form.op->numTensors ? 8 : 2)) {
      operand.shape.clear();
      operand.isScalar = !random.oneIn(3);
      // An f64 scalar beside narrower tensors is not computed with in f64.
      if (operand.isScalar && operand.type == kF64 && isMixed)
        operand.type = kF32;
    } else if (random.oneIn(2)) {
      for (int64_t &extent : operand.shape)
        if (random.oneIn(2))
          extent = 1;
    }
    c.operands.push_back(operand);
  }
  if (!hasGradients)
    return c;

  std::vector<size_t> wrt;
  for (size_t i = 0; i < form.numOperands; ++i)
    if (!random.oneIn(3))
      wrt.push_back(i);
  return random.oneIn(4) ? c.valueAndGradients(wrt) : c.gradients(wrt);
}

static std::string drawOptions(Random &random, const OpCase &c) {
  int64_t widest = getByteWidth(c.resultType);
  for (const Parameter &operand : c.operands)
    widest = std::max(widest, getByteWidth(operand.type));

  const std::pair<const char *, int64_t> choices[] = {
      {"block-size=", 32 * random.pick<int64_t>({1, 2, 3, 4, 8, 13, 32})},
      {"vector-bytes=", std::max(widest, int64_t{2} << random.integer(0, 3))},
      {"unroll=", int64_t{1} << random.integer(0, 3)},
      {"tile-rows=", random.pick<int64_t>({1, 2, 5, 64, 65536})},
      {"tile-cols=", 32 * random.pick<int64_t>({1, 3, 8, 128})},
  };
  std::vector<std::string> options;
  for (auto [name, value] : choices)
    if (random.oneIn(3))
      options.push_back(name + std::to_string(value));
  return join(options, " ");
}

static Shape drawShape(Random &random, const Shape &staticShape) {
  while (true) {
    Shape shape = staticShape;
    int64_t numElements = 1;
    for (int64_t &extent : shape) {
      if (extent == kAny)
        extent = random.oneIn(40)  ? 0
                 : random.oneIn(3) ? 8 * random.integer(1, 40)
                 : random.oneIn(3) ? random.integer(1, 1100)
                                   : random.integer(1, 9);
      numElements *= std::max<int64_t>(extent, 1);
    }
    if (numElements <= kMaxElements)
      return shape;
  }
}

/// Draws a permuted, padded, stepped or reversed slice of a dense tensor. Each
/// twist has odds of one in `rarity`.
static Layout drawLayout(Random &random, const Shape &shape, int64_t rarity,
                         bool mayRepeat) {
  std::vector<size_t> innerToOuter(shape.size());
  std::iota(innerToOuter.rbegin(), innerToOuter.rend(), 0);
  if (random.oneIn(rarity))
    for (size_t i = 1; i < shape.size(); ++i)
      std::swap(innerToOuter[i], innerToOuter[random.bits() % (i + 1)]);

  Layout layout = {std::vector<int64_t>(shape.size())};
  int64_t stride = random.oneIn(2 * rarity) ? random.integer(2, 3) : 1;
  for (size_t dim : innerToOuter) {
    if (mayRepeat && random.oneIn(3 * rarity))
      continue;
    layout.strides[dim] = random.oneIn(2 * rarity) ? -stride : stride;
    stride *= std::max<int64_t>(shape[dim], 1);
    if (random.oneIn(rarity))
      stride += random.pick<int64_t>({1, 2, 8, 16});
  }
  if (random.oneIn(rarity))
    layout.misalignment = random.integer(1, 7);
  return layout;
}

static std::string describeLayouts(const Arrays &arrays) {
  std::string text;
  for (const Array &array : arrays)
    text += "\n  shape " + PrintToString(array.shape) + ", strides " +
            PrintToString(array.strides) + ", at byte " +
            std::to_string(array.origin);
  return text;
}

namespace {
class Property : public ExecutionTest {
protected:
  void checkDraws(uint64_t stream, bool hasGradients) {
    int seed = GTEST_FLAG_GET(random_seed);
    // A GPU is fast, and seldom at hand.
    int count = kProgramsPerTest * (GetParam() == DeviceKind::Cuda ? 3 : 1);
    for (int program = 0; program < count; ++program) {
      SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed) +
                   ", program " + std::to_string(program));
      // Each program has a stream of its own, which a failure does not shift.
      random =
          Random(static_cast<uint64_t>(seed) << 32 | stream << 16 | program);
      checkProgram(hasGradients);
    }
  }

  void checkProgram(bool hasGradients) {
    Shape staticShape = drawStaticShape(random);
    OpCase c = drawCase(random, staticShape, hasGradients);
    options = drawOptions(random, c);
    for (int i = 0; i < kCallsPerProgram; ++i) {
      Shape shape = drawShape(random, staticShape);
      // Mostly plain layouts reach the vector kernels, and wild ones the rest.
      int64_t rarity = random.pick<int64_t>({2, 4, 20});
      Arrays arguments = c.drawArguments(random, shape, [&](const Shape &own) {
        return drawLayout(random, own, rarity, /*mayRepeat=*/true);
      });
      Arrays results;
      for (const Parameter &type : c.getResultTypes()) {
        Shape own = resolveShape(type, shape);
        results.push_back(Array::poisoned(
            type.type, own,
            drawLayout(random, own, rarity, /*mayRepeat=*/false)));
      }
      SCOPED_TRACE("options \"" + options + "\"\n" + c.getSource() +
                   "arguments:" + describeLayouts(arguments) +
                   "\nresults:" + describeLayouts(results));
      ASSERT_TRUE(isRight(c, arguments, results));
    }
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Property);

TEST_P(Property, Values) { checkDraws(0, /*hasGradients=*/false); }

TEST_P(Property, Gradients) { checkDraws(1, /*hasGradients=*/true); }

TEST_P(Property, MoreGradients) { checkDraws(2, /*hasGradients=*/true); }
