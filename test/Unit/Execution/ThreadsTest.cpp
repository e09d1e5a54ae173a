//===- ThreadsTest.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests tensors that are large enough for the CPU to share among threads.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Threads.h"
#include "Support/ExecutionTest.h"
#include "Support/NormReference.h"
#include "Support/Quantizer.h"
#include "Support/Script.h"

#include <thread>

using namespace actrt;
using namespace actrt::test;

static Arrays copyAll(const Arrays &arrays) {
  Arrays copies;
  for (const Array &array : arrays)
    copies.push_back(array.copy({array.strides}));
  return copies;
}

namespace {
class Threaded : public ExecutionTest {
protected:
  /// Returns the results on one thread, once they have come out the same on
  /// several. With `isInPlace` the only result overwrites the last argument.
  Arrays callEachWay(const std::string &source, const Arrays &arguments,
                     bool isInPlace = false) {
    SCOPED_TRACE(source + testing::PrintToString(arguments.front().shape));
    auto callOn = [&](Threads threads) {
      ThreadsScope scope(threads);
      Arrays copies = isInPlace ? copyAll(arguments) : arguments;
      Outcome outcome =
          call(source, copies, isInPlace ? Arrays{copies.back()} : Arrays());
      EXPECT_OK(outcome);
      return outcome.results;
    };
    auto lend = [](Work work, void *job, size_t count, void *numJobs) {
      ++*static_cast<int *>(numJobs);
      std::vector<std::thread> threads;
      while (threads.size() < count)
        threads.emplace_back(work, job);
      for (std::thread &thread : threads)
        thread.join();
    };

    Arrays alone = callOn({1});
    int numJobs = 0;
    for (Threads threads : {Threads{3}, Threads{16, lend, &numJobs}}) {
      Arrays shared = callOn(threads);
      for (size_t i = 0; i < shared.size(); ++i)
        EXPECT_TRUE(haveSameBits(shared[i], alone.at(i))) << "result " << i;
    }
    EXPECT_GT(numJobs, 0) << "the call was not shared";
    return alone;
  }
};
} // namespace

ACT_TEST_ON(Threaded, DeviceKind::Cpu);

TEST_P(Threaded, Maps) {
  OpCase c = OpCase::get({&kSiluMul, 2}, kBF16, /*rank=*/3);
  const std::pair<Shape, Layout> cases[] = {
      {{1, 1, 100003}, {{}, 1}},         // One long row.
      {{1, 2, 65571}, {{0, 65600, 1}}},  // Long rows with a gap.
      {{7, 13, 855}, {{11200, 857, 1}}}, // Tasks of several rows.
      {{2, 11003, 3}, {{50000, 4, 1}}},  // Rows narrower than a vector.
      {{3, 5, 4507}, {{1, 3, 15}}},      // Transposed.
      {{1, 1, 70001}, {{0, 0, -2}}}};    // Backwards, with gaps.
  for (const auto &[shape, layout] : cases) {
    Arrays arguments = c.drawArguments(
        random, shape, [layout = layout](const Shape &) { return layout; });
    Arrays results = callEachWay(c.getSource(), arguments);
    EXPECT_TRUE(meetsContract(c, arguments, results));
    EXPECT_TRUE(haveSameBits(
        callEachWay(c.getSource(), arguments, /*isInPlace=*/true).at(0),
        results.at(0)));
  }
}

TEST_P(Threaded, Sums) {
  struct Case {
    Shape scale, shift;
    std::vector<Shape> shapes;
  };
  const Case cases[] = {
      {{kAny, 1, kAny}, {kAny, 1, kAny}, {{2, 1031, 75}, {1, 2, 65571}}},
      {{1, 1, kAny}, {kAny, kAny, 1}, {{3, 701, 67}}},
      {{1, kAny, 1}, {}, {{5, 3, 6563}, {1, 2111, 67}}}};
  for (const auto &[scale, shift, shapes] : cases) {
    OpCase c = OpCase{&kModulate,
                      {tensor(kF64, {kAny, kAny, kAny}), tensor(kF64, scale),
                       tensor(kF64, shift)},
                      kF64}
                   .gradients({0, 1, 2});
    for (const Shape &shape : shapes) {
      // In f64 any change of order shows, and on small integers any lost term.
      Arrays arguments = c.drawArguments(random, shape);
      Arrays results = callEachWay(c.getSource(), arguments);
      arguments[1] = arguments[1].copy({{1, shape[0], shape[0] * shape[1]}});
      Arrays strided = callEachWay(c.getSource(), arguments);
      for (size_t i = 0; i < strided.size(); ++i)
        EXPECT_TRUE(haveSameBits(strided[i], results.at(i)));

      for (Array &argument : arguments)
        argument.fill([&] { return random.integer(-3, 3); });
      EXPECT_TRUE(isCorrectlyRounded(c, arguments,
                                     callEachWay(c.getSource(), arguments)));
    }
  }
}

TEST_P(Threaded, NormGradients) {
  Script script;
  Parameter matrix = tensor(kF32, {kAny, kAny});
  Parameter row = tensor(kF32, {kAny});
  Names operands = {script.addArgument(matrix), script.addArgument(matrix),
                    script.addArgument(row)};
  std::string source = script.getSource(
      script.apply("act.layer_norm_vjp", operands, "", {matrix, row}));
  for (const Shape &shape : {Shape{131, 855}, Shape{2003, 37}}) {
    Arrays arguments;
    for (const Shape &extents : {shape, shape, Shape{shape[1]}})
      arguments.push_back(Array(kF32, extents).fillUniform(random, -2, 3));
    NormResults exact = evaluateNorm(
        kLayerNorm, {static_cast<size_t>(shape[1]), getReals(arguments[1]),
                     getReals(arguments[0]), getReals(arguments[2])});
    Arrays results = callEachWay(source, arguments);
    EXPECT_TRUE(isWithinBounds(results.at(0), exact.dx, 8));
    EXPECT_TRUE(isWithinBounds(results.at(1), exact.dweight, 8));
  }
}

TEST_P(Threaded, Quantizers) {
  for (int64_t group : {int64_t{128}, Quantizer::kPerToken}) {
    Quantizer quantizer{kE4M3, group};
    Script script;
    std::string source = script.getSource(quantizer.addTo(
        script, script.addArgument(tensor(kBF16, {kAny, kAny}))));
    for (const Shape &shape : {Shape{2, 65664}, Shape{263, 384}}) {
      Array x = Array(kBF16, shape).fillUniform(random, -9, 9);
      EXPECT_TRUE(
          areSameNumbers(callEachWay(source, {x}), quantizer.quantize(x)));
    }
  }
}

TEST_P(Threaded, SmallTensorsAskForNoThread) {
  ThreadsScope scope({16, [](Work work, void *job, size_t, void *) {
                        ADD_FAILURE() << "the call was shared";
                        work(job);
                      }});
  EXPECT_TRUE(isRightOn(OpCase::get({&kGelu, 1}, kF32), {4, 14336}));
}
