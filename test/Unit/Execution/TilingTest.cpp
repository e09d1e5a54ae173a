//===- TilingTest.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests that the tiling options change the kernel and not its results.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "act/Compiler/Compiler.h"

#include <set>

using namespace actrt;
using namespace actrt::test;

/// Has every kind of kernel. The sums are f32, where rounding to 16 bits cannot
/// hide a change in their order.
static std::vector<OpCase> getCases() {
  Parameter x = tensor(kF32, {kAny, kAny, kAny});
  return {
      OpCase::get({&kSiluMul, 2}, kBF16, 3).valueAndGradients(),
      OpCase{&kModulate, {x, tensor(kF32, {kAny, 1, kAny})}, kF32}.gradients(),
      OpCase{&kModulate, {x, tensor(kF32, {kAny, kAny, 1})}, kF32}.gradients(),
      OpCase::get({&kSilu, 2}, kF32, 3).gradients({0, 1}),
  };
}

namespace {
class Tiling : public ExecutionTest {
protected:
  void compareWithDefault(const OpCase &c,
                          const std::vector<std::string> &choices,
                          bool sumsMayChange) {
    for (const Shape &shape :
         std::vector<Shape>{{2, 77, 264}, {3, 5, 855}, {1, 3, 4104}}) {
      Arrays arguments = c.drawArguments(random, shape);
      options.clear();
      Outcome expected = call(c.getSource(), arguments);
      ASSERT_OK(expected);
      ASSERT_TRUE(meetsContract(c, arguments, expected.results));

      for (const std::string &choice : choices) {
        SCOPED_TRACE(choice + "\n" + c.getSource());
        options = choice;
        Outcome actual = call(c.getSource(), arguments);
        ASSERT_OK(actual);
        bool hasSum = false;
        for (size_t i = 0; i < actual.results.size(); ++i) {
          hasSum = hasSum || actual[i].shape != shape;
          if (!sumsMayChange || actual[i].shape == shape)
            EXPECT_TRUE(haveSameBits(actual[i], expected[i])) << "result " << i;
        }
        if (sumsMayChange && hasSum)
          EXPECT_TRUE(meetsContract(c, arguments, actual.results));
      }
    }
  }
};
} // namespace

ACT_TEST_ON_GPUS(Tiling);

TEST_P(Tiling, ThreadOptionsChangeNoBit) {
  for (const OpCase &c : getCases()) {
    std::string narrowest = std::to_string(getByteWidth(c.resultType));
    compareWithDefault(c,
                       {"block-size=32 vector-bytes=16 unroll=8",
                        "block-size=96 vector-bytes=8 unroll=1",
                        "block-size=1024 vector-bytes=4 unroll=2",
                        "unroll=4 vector-bytes=" + narrowest},
                       /*sumsMayChange=*/false);
  }
}

TEST_P(Tiling, TileSizesChangeOnlySums) {
  for (const OpCase &c : getCases())
    compareWithDefault(c,
                       {"tile-rows=1 tile-cols=32", "tile-rows=7 tile-cols=96",
                        "tile-rows=65536 tile-cols=4096", "tile-rows=16"},
                       /*sumsMayChange=*/true);
}

TEST_P(Tiling, AFlatRangeMayEndAnywhereInABlock) {
  options = "block-size=32 unroll=3";
  for (ElementType type : {kBF16, kF32}) {
    OpCase c = OpCase::get({&kGolu, 4}, type, 1);
    int64_t blockLength = 16 / getByteWidth(type) * 32 * 3;
    for (int64_t numWhole : {0, 1, 3})
      for (int64_t rest : Shape{0, 1, 32, 33, blockLength - 1})
        EXPECT_TRUE(isRightOn(c, {numWhole * blockLength + rest}));
  }
}

TEST(TilingOptions, EachValueGivesOtherPtx) {
  const std::vector<std::string> families[] = {
      {"block-size=32", "block-size=96", "block-size=1024"},
      {"vector-bytes=2", "vector-bytes=4", "vector-bytes=8", "vector-bytes=16"},
      {"unroll=1", "unroll=2", "unroll=4", "unroll=8"},
  };
  mlir::act::CompileRequest request;
  request.source = OpCase::get({&kSilu, 1}, kBF16, 1).getSource();
  for (const std::vector<std::string> &family : families) {
    std::set<std::string> seen;
    for (const std::string &option : family) {
      request.options = option;
      Result<Artifact> artifact = mlir::act::compileToArtifact(request);
      ASSERT_OK(artifact);
      EXPECT_TRUE(seen.insert(artifact->ptx).second) << option;
    }
  }
}
