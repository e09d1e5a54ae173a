//===- BlockTest.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests what a diffusion transformer's block does between two matrix products:
// `h' = h + gate * branch; y = modulate(norm(h'), scale, shift)`.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/GenerateVjp.h"
#include "Support/NormReference.h"
#include "Support/Quantizer.h"

using namespace actrt;
using namespace actrt::test;

static const Shape kFull = {kAny, kAny, kAny};
static const Shape kPerSample = {kAny, 1, kAny};

namespace {
/// Takes h, branch, gate, scale and shift.
struct Block : Script {
  Block(Norm norm, ElementType type, const Parameter &modulation) {
    std::string h = addArgument(tensor(type, kFull));
    std::string branch = addArgument(tensor(type, kFull));
    std::string gate = addArgument(tensor(type, modulation.shape));
    residual = add(h, multiply(branch, gate));
    y = map("act.modulate", {map(norm.op, {residual}), addArgument(modulation),
                             addArgument(modulation)});
  }

  Arrays drawArguments(Random &random, const Shape &shape) const {
    Arrays arrays;
    for (const std::string &name : arguments)
      arrays.push_back(
          Array(getType(name).type, resolveShape(getType(name), shape))
              .fillUniform(random, -1, 2));
    return arrays;
  }

  std::string residual;
  std::string y;
};

class Blocks : public ExecutionTest {
protected:
  /// Runs each op of `script` alone, and returns `results`.
  Outcome callUnfused(const Script &script, const Names &results,
                      const Arrays &arguments) {
    std::map<std::string, Array> values;
    auto define = [&](const Names &names, const Arrays &arrays) {
      for (size_t i = 0; i < names.size(); ++i)
        values.emplace(names[i], arrays[i]);
    };
    auto lookUp = [&](const Names &names) {
      Arrays arrays;
      for (const std::string &name : names)
        arrays.push_back(values.at(name));
      return arrays;
    };
    define(script.arguments, arguments);
    Outcome outcome;
    for (const Script::Step &step : script.steps) {
      outcome = call(script.getSource(step), lookUp(step.operands));
      if (!outcome.ok())
        return outcome;
      define(step.results, outcome.results);
    }
    outcome.results = lookUp(results);
    return outcome;
  }

  void checkFused(const Block &block, const Names &results,
                  const std::vector<Shape> &shapes) {
    SCOPED_TRACE(block.getSource(results));
    for (const Shape &shape : shapes) {
      Arrays arguments = block.drawArguments(random, shape);
      Outcome fused = call(block.getSource(results), arguments);
      Outcome unfused = callUnfused(block, results, arguments);
      ASSERT_OK(fused);
      ASSERT_OK(unfused);
      EXPECT_EQ(fused.kernels.size(), 1U);
      EXPECT_TRUE(areSameNumbers(fused.results, unfused.results));
    }
  }

  /// Returns the VJP of both results. It takes their cotangents first.
  static std::string getVjp(const Block &block) {
    Result<std::string> source =
        generateVjp(block.getSource({block.residual, block.y}), {"0,1,2,3,4"});
    EXPECT_OK(source);
    return source.ok() ? *source : "";
  }

  Arrays drawVjpArguments(const Block &block, const Shape &shape) {
    Arrays arguments = block.drawArguments(random, shape);
    Arrays cotangents = block.drawArguments(random, shape);
    arguments.insert(arguments.begin(), {cotangents[0], cotangents[1]});
    return arguments;
  }
};

using BlockWorkspace = Blocks;
} // namespace

ACT_TEST_ON_ALL_DEVICES(Blocks);
ACT_TEST_ON_GPUS(BlockWorkspace);

TEST_P(Blocks, ForwardIsOneLaunchWithTheUnfusedBits) {
  for (const Block &block :
       {Block(kLayerNorm, kBF16, tensor(kBF16, kPerSample)),
        Block(kLayerNorm, kBF16, tensor(kF32, kFull)),
        Block(kLayerNorm, kF32, tensor(kF32, kPerSample)),
        Block(kRmsNorm, kF16, tensor(kF16, kPerSample))})
    checkFused(block, {block.residual, block.y},
               {{3, 77, 12}, {2, 3, 855}, {2, 5, 1152}, {1, 2, 5120}});
}

TEST_P(Blocks, EndingInQuantizeIsOneLaunchWithTheUnfusedBits) {
  for (const Quantizer &quantizer :
       {Quantizer{kE4M3, 128}, Quantizer{kE5M2, 32},
        Quantizer{kE4M3, Quantizer::kPerToken}}) {
    Block block(kLayerNorm, kBF16, tensor(kBF16, kPerSample));
    Names fp8 = quantizer.addTo(block, block.y);
    checkFused(block, {block.residual, fp8[0], fp8[1]},
               {{3, 7, 128}, {2, 5, 1152}, {1, 2, 5120}});
  }
}

TEST_P(Blocks, InPlaceWithChunkedModulation) {
  Block block(kLayerNorm, kBF16, tensor(kBF16, kPerSample));
  std::string source = block.getSource({block.residual, block.y});
  for (int64_t width : {855, 1152, 40008}) {
    Arrays arguments = block.drawArguments(random, {2, 2, width});
    Array chunks = Array(kBF16, {2, 1, 6 * width}).fillUniform(random, -1, 1);
    for (int64_t i : {2, 3, 4})
      arguments[i] = chunks.slice(2, i * width, width);
    Outcome expected = callUnfused(block, {block.residual, block.y}, arguments);
    ASSERT_OK(expected);
    Outcome inPlace = call(source, arguments, {arguments[0], arguments[1]});
    ASSERT_OK(inPlace);
    EXPECT_TRUE(areSameNumbers(inPlace.results, expected.results));
  }
}

/// Returns the gradients of the block's arguments, which follow two cotangents.
static std::vector<Reals> getGradients(Norm norm, const Arrays &arguments) {
  const Shape &shape = arguments[0].shape;
  auto get = [&](size_t i) { return getReals(arguments[i].broadcast(shape)); };
  Reals dResidual = get(0), dy = get(1), branch = get(3), gate = get(4);
  NormOperands operands = {static_cast<size_t>(shape[2]), get(2), dy, get(5)};
  for (size_t i = 0; i < dy.size(); ++i) {
    operands.x[i] += gate[i] * branch[i];
    operands.weight[i] += 1;
  }
  NormResults exact = evaluateNorm(norm, operands);

  size_t numColumns = arguments[4].getValues().size();
  std::vector<Reals> gradients(5, Reals(numColumns));
  gradients[0] = gradients[1] = Reals(dy.size());
  for (size_t i = 0; i < dy.size(); ++i) {
    size_t column = numColumns == dy.size()
                        ? i
                        : i / (shape[1] * shape[2]) * shape[2] + i % shape[2];
    Real dh = dResidual[i] + exact.dx[i].value;
    gradients[0][i] = dh;
    gradients[1][i] = dh * gate[i];
    gradients[2][column] += dh * branch[i];
    gradients[3][column] += exact.dweight[i].value;
    gradients[4][column] += dy[i];
  }
  return gradients;
}

TEST_P(Blocks, BackwardMatchesTheReference) {
  for (Norm norm : kNorms) {
    for (const Shape &modulation : {kPerSample, kFull}) {
      std::string source = getVjp(Block(norm, kF64, tensor(kF64, modulation)));
      for (const Shape &shape :
           std::vector<Shape>{{3, 77, 12}, {2, 5, 1152}, {2, 0, 8}}) {
        Arrays arguments = drawVjpArguments(
            Block(norm, kF64, tensor(kF64, modulation)), shape);
        Outcome outcome = call(source, arguments);
        ASSERT_OK(outcome);
        std::vector<Reals> expected = getGradients(norm, arguments);
        for (size_t i = 0; i < expected.size(); ++i)
          EXPECT_TRUE(isClose(outcome[i], expected[i], 1e-12L))
              << "gradient " << i << " of " << source;
      }
    }
  }
}

TEST_P(Blocks, BackwardIsOnePassWithTheUnfusedBits) {
  Block block(kLayerNorm, kBF16, tensor(kBF16, kPerSample));
  std::string source = getVjp(block);

  // The gradient of h, which is no sum over tokens, written op by op.
  Block unfused = block;
  const Script::Step &modulate = block.steps.back();
  Parameter full = block.getType(block.y);
  std::string dResidual = unfused.addArgument(full);
  std::string dNorm = unfused.map(
      "act.modulate_vjp",
      {unfused.addArgument(full), modulate.operands[0], modulate.operands[1]},
      "wrt [0]");
  std::string dh = unfused.add(
      dResidual, unfused.map("act.layer_norm_vjp", {dNorm, block.residual}));

  for (const Shape &shape : std::vector<Shape>{{3, 77, 72}, {1, 9, 3072}}) {
    Arrays arguments = drawVjpArguments(block, shape);
    Outcome first = call(source, arguments);
    Outcome again = call(source, arguments);
    ASSERT_OK(first);
    ASSERT_OK(again);
    // The CPU also clears and rounds an f64 copy of each of the three sums.
    EXPECT_EQ(first.kernels.size(),
              GetParam() == DeviceKind::Cpu ? 2U + 2 * 3 : 2U);
    EXPECT_TRUE(areSameNumbers(again.results, first.results));

    std::rotate(arguments.begin(), arguments.begin() + 2, arguments.end());
    Outcome expected = callUnfused(unfused, {dh}, arguments);
    ASSERT_OK(expected);
    EXPECT_TRUE(haveSameBits(first[0], expected[0]));
  }
}

TEST_P(BlockWorkspace, HoldsNothingOfFullSize) {
  Block block(kLayerNorm, kBF16, tensor(kBF16, kPerSample));
  Block quantized = block;
  Names fp8 = Quantizer().addTo(quantized, block.y);
  for (const Shape &shape : std::vector<Shape>{
           {256, 256, 1152}, {1, 4608, 3072}, {1, 32760, 5120}}) {
    std::vector<Parameter> types;
    for (const std::string &name : block.arguments)
      types.push_back(tensor(kBF16, resolveShape(block.getType(name), shape)));
    for (const std::string &source :
         {block.getSource({block.residual, block.y}),
          quantized.getSource({block.residual, fp8[0], fp8[1]})}) {
      Result<size_t> bytes = getWorkspaceBytes(source, types);
      ASSERT_OK(bytes);
      EXPECT_EQ(*bytes, 0U);
    }

    // The backward pass keeps parts of its three sums over tokens.
    types.insert(types.begin(), 2, tensor(kBF16, shape));
    Result<size_t> bytes = getWorkspaceBytes(getVjp(block), types);
    ASSERT_OK(bytes);
    size_t inputBytes = shape[0] * shape[1] * shape[2] * getByteWidth(kBF16);
    EXPECT_LT(*bytes, inputBytes / 2) << testing::PrintToString(shape);
  }
}
