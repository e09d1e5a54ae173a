//===- RoundingTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the rounding modes of arith.truncf.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

namespace {
struct Mode {
  const char *name;
  Real (*toInteger)(Real);

  double round(double x, ElementType type) const {
    Real ulp = getUlp(x, type);
    Real rounded = toInteger(x / ulp) * ulp;
    // Only a mode that may round away from zero can overflow.
    bool truncates = toInteger(std::copysign(0.75, x)) == 0;
    double largest = decode(encode(kInf, type) - 1, type);
    if (truncates && std::isfinite(x) && std::fabs(rounded) > largest)
      return std::copysign(largest, x);
    return roundTo(rounded, type);
  }
};

constexpr Mode kModes[] = {
    {"to_nearest_even", [](Real x) { return std::rint(x); }},
    {"to_nearest_away", [](Real x) { return std::round(x); }},
    {"toward_zero", [](Real x) { return std::trunc(x); }},
    {"upward", [](Real x) { return std::ceil(x); }},
    {"downward", [](Real x) { return std::floor(x); }}};

class Rounding : public ExecutionTest {
protected:
  /// Returns numbers of `narrow`, the ties after them, and what is next to each
  /// in `wide`.
  Array drawInputs(ElementType wide, ElementType narrow) {
    uint64_t overflow = encode(kInf, narrow);
    std::vector<uint64_t> codes = {0, 1, overflow - 1};
    while (codes.size() < 100)
      codes.push_back(random.bits() % overflow);
    std::vector<double> inputs = {kNaN, kInf,
                                  decode(encode(kInf, wide) - 1, wide)};
    for (uint64_t code : codes) {
      Real x = decode(code, narrow);
      for (Real point : {x, x + getUlp(x, narrow) / 2})
        for (int step : {-1, 0, 1})
          inputs.push_back(roundTo(point + step * getUlp(point, wide), wide));
    }
    for (size_t i = inputs.size(); i-- > 0;)
      inputs.push_back(-inputs[i]);
    return Array::of(wide, {static_cast<int64_t>(inputs.size())}, inputs);
  }

  void checkEveryMode(ElementType wide, ElementType narrow) {
    std::string from = toString(tensor(wide, {kAny}));
    std::string to = toString(tensor(narrow, {kAny}));
    std::vector<std::string> names;
    std::string body;
    for (const Mode &mode : kModes) {
      names.push_back(std::string("%") + mode.name);
      body += join({names.back(), "= arith.truncf %a0", mode.name, ":", from,
                    "to", to, "\n"},
                   " ");
    }
    Array input = drawInputs(wide, narrow);
    Outcome outcome =
        call(makeFunction({from}, body, names, std::vector(names.size(), to)),
             {input});
    ASSERT_OK(outcome);

    std::vector<double> inputs = input.getValues();
    for (size_t i = 0; i < names.size(); ++i) {
      std::vector<double> results = outcome[i].getValues();
      for (size_t j = 0; j < inputs.size(); ++j) {
        double expected = kModes[i].round(inputs[j], narrow);
        ASSERT_TRUE(std::isnan(expected) ? std::isnan(results[j])
                                         : encode(results[j], narrow) ==
                                               encode(expected, narrow))
            << inputs[j] << " in " << from << " to " << to << " "
            << kModes[i].name << " is " << results[j] << ", not " << expected;
      }
    }
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Rounding);

TEST_P(Rounding, EveryModeFromF32) {
  for (ElementType type : {kBF16, kF16, kE4M3, kE5M2})
    checkEveryMode(kF32, type);
}

TEST_P(Rounding, EveryModeFromF64) {
  checkEveryMode(kF64, kF32);
  checkEveryMode(kF64, kBF16);
}
