//===- RandomProgramTest.cpp ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs random fused functions and their generated VJPs against a reference in
// long double. `--gtest_random_seed=N` draws other ones.
//
//===----------------------------------------------------------------------===//

#include "Support/RandomProgram.h"
#include "Support/ExecutionTest.h"
#include "Support/GenerateVjp.h"

#include <algorithm>
#include <cmath>

using namespace actrt;
using namespace actrt::test;

namespace {
class RandomPrograms : public ExecutionTest {
protected:
  /// Checks programs until `count` of them had most bounds within `tightness`
  /// of their results. The others would pass nearly whatever was computed.
  void checkDraws(ElementType type, int count, Real tightness) {
    auto isTight = [&](Ball ball) {
      return ball.radius <= tightness * std::fabs(ball.center);
    };
    int seed = GTEST_FLAG_GET(random_seed);
    for (int program = 0, numTelling = 0; numTelling < count; ++program) {
      ASSERT_LT(program, 4 * count) << "the bounds are too wide";
      // Each program has a stream of its own, so that it can be drawn again.
      random = Random(static_cast<uint64_t>(seed) << 32 |
                      static_cast<uint64_t>(GetParam()) << 24 |
                      static_cast<uint64_t>(type) << 16 | program);
      SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed) +
                   ", program " + std::to_string(program));
      checked.clear();
      ASSERT_NO_FATAL_FAILURE(checkProgram(type));
      size_t numTight = std::count_if(checked.begin(), checked.end(), isTight);
      numTelling += 2 * numTight > checked.size();
    }
  }

  void checkProgram(ElementType type) {
    Shape shape = {random.integer(2, 5), random.pick<int64_t>({13, 48, 67})};
    bool isStatic = random.oneIn(2);
    RandomProgram program(random, type, shape, isStatic, random.integer(4, 14));
    std::string source = program.getSource();
    SCOPED_TRACE(source);
    Arrays arguments = program.getArguments();
    Outcome forward = call(source, arguments);
    ASSERT_OK(forward);
    // Dynamic arguments that no op joins may differ in shape.
    if (isStatic)
      EXPECT_EQ(forward.kernels.size(), 1U);
    expectInside(forward.results, program.getResults(), "result");

    Names wrt;
    for (size_t i = 0; i < arguments.size(); ++i)
      wrt.push_back(std::to_string(i));
    Result<std::string> vjp = generateVjp(source, {join(wrt, ",")});
    ASSERT_OK(vjp);
    Arrays cotangents;
    for (size_t i = 0; i < forward.results.size(); ++i)
      cotangents.emplace_back(type, shape).fillUniform(random, -1, 1);
    arguments.insert(arguments.begin(), cotangents.begin(), cotangents.end());
    Outcome backward = call(*vjp, arguments);
    ASSERT_OK(backward);
    expectInside(backward.results, program.getGradients(cotangents),
                 "gradient");
  }

  void expectInside(const Arrays &actual, const std::vector<Balls> &expected,
                    const char *kind) {
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      std::vector<double> values = actual[i].getValues();
      ASSERT_EQ(values.size(), expected[i].size());
      for (size_t j = 0; j < values.size(); ++j) {
        Ball ball = expected[i][j];
        ASSERT_LE(std::fabs(values[j] - ball.center), ball.radius)
            << "element " << j << " of " << kind << " " << i << " is "
            << values[j] << ", not " << ball.center;
        if (ball.center != 0)
          checked.push_back(ball);
      }
    }
  }

  Balls checked;
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(RandomPrograms);

TEST_P(RandomPrograms, InBf16) { checkDraws(kBF16, 3, 0.25); }
TEST_P(RandomPrograms, InF16) { checkDraws(kF16, 3, 0.03); }
TEST_P(RandomPrograms, InF32) { checkDraws(kF32, 8, 2e-5); }
TEST_P(RandomPrograms, InF64) { checkDraws(kF64, 4, 1e-10); }
