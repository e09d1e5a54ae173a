//===- LiveRowsTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests that only the rows below each expert's count are read and written.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"
#include "Support/Quantizer.h"

using namespace actrt;
using namespace actrt::test;

static Names addNormAndTwoQuantizers(Script &script, const std::string &x) {
  Names results = {script.map("act.layer_norm", {x})};
  for (int64_t group : {32, 128})
    for (const std::string &name :
         Quantizer{kE4M3, group}.addTo(script, results[0]))
      results.push_back(name);
  return results;
}

/// A slice of a norm, whose statistics are stored between two kernels.
static Names addNormAndGate(Script &script, const std::string &x) {
  return {addPackedGate(script, script.map("act.rms_norm", {x}))};
}

namespace {
/// A packed gate on `[experts, tokens, 2 * hidden]`, which may be quantised.
struct Experts {
  using Tail = std::function<Names(Script &, const std::string &)>;

  explicit Experts(std::optional<Quantizer> quantizer = std::nullopt)
      : Experts([&](Script &script, const std::string &gated) {
          return quantizer ? quantizer->addTo(script, gated) : Names{gated};
        }) {}

  /// The first `numWhole` results of `tail` keep all of their rows.
  explicit Experts(const Tail &tail, size_t numWhole = 0,
                   const Shape &shape = {kAny, kAny, kAny})
      : numWhole(numWhole) {
    Script script;
    Names results =
        tail(script,
             addPackedGate(script, script.addArgument(tensor(kBF16, shape))));
    plain = script.getSource(results);

    std::string counts = script.addArgument(tensor(kI32, {shape[0]}));
    for (size_t i = numWhole; i < results.size(); ++i)
      results[i] = script.keepLiveRows(results[i], counts);
    masked = script.getSource(results);
  }

  size_t numWhole;
  std::string plain;
  std::string masked;
};

class LiveRows : public ExecutionTest {
protected:
  /// Live rows must be those of the plain function, and dead ones untouched.
  void check(const Experts &experts, const Array &packed, const Array &counts) {
    SCOPED_TRACE(experts.masked);
    Outcome plain = call(experts.plain, {packed});
    Outcome masked = call(experts.masked, {packed, counts});
    ASSERT_OK(plain);
    ASSERT_OK(masked);
    if (experts.numWhole == 0) {
      EXPECT_EQ(masked.kernels.size(), plain.kernels.size());
    }
    for (size_t i = 0; i < experts.numWhole; ++i)
      EXPECT_TRUE(haveSameBits(masked[i], plain[i])) << "result " << i;
    int64_t numTokens = packed.shape[1];
    for (int64_t expert = 0; expert < packed.shape[0]; ++expert) {
      int64_t count =
          std::clamp<int64_t>(counts.getValues()[expert], 0, numTokens);
      for (size_t i = experts.numWhole; i < plain.results.size(); ++i) {
        Array rows = masked[i].slice(0, expert, 1);
        Array dead = rows.slice(1, count, numTokens - count);
        EXPECT_TRUE(
            haveSameBits(rows.slice(1, 0, count),
                         plain[i].slice(0, expert, 1).slice(1, 0, count)))
            << "expert " << expert << " of result " << i;
        EXPECT_TRUE(haveSameBits(dead, Array(dead.type, dead.shape)))
            << "expert " << expert << " of result " << i;
      }
    }
  }

  Array drawPacked(const Shape &shape, Layout layout = {}) {
    return Array(kBF16, shape, std::move(layout)).fillUniform(random, -4, 4);
  }

  const std::vector<Experts> forms = {
      Experts(), Experts(Quantizer{kE4M3, 128}),
      Experts(Quantizer{kE5M2, Quantizer::kPerToken}),
      Experts(addNormAndTwoQuantizers), Experts(addNormAndGate)};
};

using DeadRows = LiveRows;
} // namespace

ACT_TEST_ON_ALL_DEVICES(LiveRows);
// Only its buffers end at a guard page.
ACT_TEST_ON(DeadRows, DeviceKind::Emulated);

TEST_P(LiveRows, AnyCount) {
  Array counts =
      Array::of(kI32, {9}, {3, 0, 7, 1, -1, 8, INT32_MIN, 6, INT32_MAX});
  for (const Experts &experts : forms)
    for (int64_t hidden : {128, 1408})
      check(experts, drawPacked({9, 7, 2 * hidden}), counts);
}

TEST_P(LiveRows, AnyShape) {
  for (const Shape &shape : std::vector<Shape>{
           {3, 300, 2}, {2, 5, 1710}, {1, 1, 24}, {2, 0, 16}, {0, 4, 16}}) {
    Array counts = Array(kI32, {shape[0]}).fill([&] {
      return random.integer(0, shape[1]);
    });
    check(forms[0], drawPacked(shape), counts);
    check(forms[2], drawPacked(shape), counts);
  }
}

TEST_P(LiveRows, StaticExtentsOfOne) {
  // A block takes several rows, which may then be of different experts.
  options = "unroll=4";
  Array counts = Array::of(kI32, {6}, {0, 1, 0, 2, 0, 1});
  for (const Shape &shape : std::vector<Shape>{
           {6, 1, 256}, {1, 3, 256}, {1, 1, 256}, {6, 1, 3, 256}})
    check(Experts(addNormAndTwoQuantizers, 0, shape), drawPacked(shape),
          counts.slice(0, 6 - shape[0], shape[0]));
}

TEST_P(LiveRows, AnyLayout) {
  Array counts = Array::of(kI32, {3}, {4, 0, 2}).copy({{2}, 1});
  for (const Experts &experts : forms)
    for (const Layout &layout :
         {Layout{{}, 1}, Layout{{256, 768, 1}}, Layout{{1, 3, 15}}})
      check(experts, drawPacked({3, 5, 256}, layout), counts);
}

TEST_P(LiveRows, BesideResultsThatKeepAllRows) {
  for (size_t numWhole : {1, 2, 4})
    check(Experts(addNormAndTwoQuantizers, numWhole), drawPacked({3, 5, 256}),
          Array::of(kI32, {3}, {4, 0, 2}));
}

TEST_P(LiveRows, CountsOfOtherExpertsAreRefused) {
  EXPECT_ERROR(call(forms[1].masked,
                    {drawPacked({3, 2, 256}), Array::of(kI32, {2}, {1, 1})}),
               "3 versus 2");
}

TEST_P(DeadRows, AreNotRead) {
  // The memory of the last three rows is not there.
  Array packed = drawPacked({2, 4, 256});
  packed.memory->resize(5 * 256 * getByteWidth(kBF16));
  for (const Experts &experts : forms)
    EXPECT_OK(call(experts.masked, {packed, Array::of(kI32, {2}, {4, 1})}));
}
