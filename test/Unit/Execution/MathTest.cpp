//===- MathTest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Holds each math op that compiles to its bound, against the C library in a
// wider type.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

#include <cmath>
#include <cstring>
#include <future>
#include <thread>

using namespace actrt;
using namespace actrt::test;

namespace {
/// An op on `%a0`, and on as many more operands as its text names. `T` stands
/// for the element type.
struct MathOp {
  std::string name;
  std::string body;
  std::function<Real(Real, Real, Real)> exact;
  /// Good enough for f32, and many times faster. Absent for several operands.
  std::function<double(double)> quick = nullptr;

  size_t getNumOperands() const {
    return 1 + (body.find("%a1") != std::string::npos) +
           (body.find("%a2") != std::string::npos);
  }

  std::string getSource(ElementType type) const {
    std::string vector = toString(tensor(type, {kAny}));
    return makeFunction(std::vector(getNumOperands(), vector),
                        replaceAll(body, "T", getName(type)), {"%y"}, {vector});
  }
};

template <typename Function>
MathOp unary(const std::string &name, const std::string &body, Function f) {
  return {name, body, [f](Real x, Real, Real) { return f(x); }, f};
}

template <typename Function>
MathOp unary(const std::string &name, Function f) {
  return unary(name, "%y = math." + name + " %a0 : tensor<?xT>", f);
}

/// Defines `%n` as a tensor of one number, which the compiler can see.
std::string splat(const std::string &number, const std::string &type) {
  return "%c0 = arith.constant 0 : index\n"
         "%size = tensor.dim %a0, %c0 : tensor<?xT>\n"
         "%number = arith.constant " +
         number + " : " + type +
         "\n%n = tensor.splat %number[%size] : tensor<?x" + type + ">\n";
}

/// Puts scalar ops from `%x` to `%r` into a generic.
std::string generic(const std::string &ops) {
  return "%y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>,"
         "  affine_map<(i) -> (i)>], iterator_types = [\"parallel\"]}"
         "  ins(%a0 : tensor<?xT>) outs(%a0 : tensor<?xT>) {\n"
         "^bb0(%x: T, %unused: T):\n" +
         ops + "\nlinalg.yield %r : T } -> tensor<?xT>";
}

template <typename Function>
MathOp predicate(const std::string &name, Function f) {
  return unary(name,
               generic("%p = math." + name + " %x : T\n" +
                       "%r = arith.uitofp %p : i1 to T"),
               [f](auto x) { return f(x) ? 1.0 : 0.0; });
}

#define LIBRARY(name) [](auto x) { return std::name(x); }

std::vector<MathOp> getFunctions() {
  return {unary("absf", LIBRARY(fabs)),
          unary("ceil", LIBRARY(ceil)),
          unary("erf", LIBRARY(erf)),
          unary("erfc", LIBRARY(erfc)),
          unary("exp", LIBRARY(exp)),
          unary("exp2", LIBRARY(exp2)),
          unary("expm1", LIBRARY(expm1)),
          unary("floor", LIBRARY(floor)),
          unary("log", LIBRARY(log)),
          unary("log10", LIBRARY(log10)),
          unary("log1p", LIBRARY(log1p)),
          unary("log2", LIBRARY(log2)),
          unary("round", LIBRARY(round)),
          unary("roundeven", LIBRARY(rint)),
          unary("rsqrt", [](auto x) { return 1 / std::sqrt(x); }),
          unary("sqrt", LIBRARY(sqrt)),
          unary("tanh", LIBRARY(tanh)),
          unary("trunc", LIBRARY(trunc)),
          predicate("isfinite", LIBRARY(isfinite)),
          predicate("isinf", LIBRARY(isinf)),
          predicate("isnan", LIBRARY(isnan))};
}

std::vector<MathOp> getDerivedFunctions() {
  return {unary("tan", LIBRARY(tan)),
          unary("asin", LIBRARY(asin)),
          unary("acos", LIBRARY(acos)),
          unary("sinh", LIBRARY(sinh)),
          unary("cosh", LIBRARY(cosh)),
          unary("asinh", LIBRARY(asinh)),
          unary("acosh", LIBRARY(acosh)),
          unary("atanh", LIBRARY(atanh)),
          unary("cbrt", LIBRARY(cbrt)),
          {"atan2", "%y = math.atan2 %a0, %a1 : tensor<?xT>",
           [](Real y, Real x, Real) { return std::atan2(y, x); }}};
}

std::vector<MathOp> getTrigonometry() {
  return {unary("sin", LIBRARY(sin)), unary("cos", LIBRARY(cos)),
          unary("atan", LIBRARY(atan))};
}

/// Constant exponents become roots, products and quotients.
std::vector<MathOp> getConstantPowers() {
  std::vector<MathOp> ops;
  auto add = [&](const std::string &name, const std::string &type,
                 const std::string &exponent, const std::string &types) {
    double number = std::stod(exponent);
    ops.push_back(
        unary(name + " " + exponent,
              generic("%n = arith.constant " + exponent + " : " + type +
                      "\n%r = math." + name + " %x, %n : " + types),
              [number](auto x) { return std::pow(x, decltype(x){number}); }));
  };
  for (int n : {-9, -8, -3, -2, -1, 0, 2, 5, 6, 8, 9})
    add("fpowi", "i32", std::to_string(n), "T, i32");
  for (const char *p : {"-1.0", "-0.5", "0.5", "0.75", "3.0", "2.5"})
    add("powf", "T", p, "T");
  return ops;
}

std::vector<MathOp> getOpsOfSeveral() {
  return {{"powf", "%y = math.powf %a0, %a1 : tensor<?xT>",
           [](Real x, Real y, Real) { return std::pow(x, y); }},
          {"copysign", "%y = math.copysign %a0, %a1 : tensor<?xT>",
           [](Real x, Real y, Real) { return std::copysign(x, y); }},
          {"fma", "%y = math.fma %a0, %a1, %a2 : tensor<?xT>",
           [](Real x, Real y, Real z) { return std::fma(x, y, z); }},
          {"clampf",
           "%low = arith.minimumf %a1, %a2 : tensor<?xT>\n"
           "%high = arith.maximumf %a1, %a2 : tensor<?xT>\n"
           "%y = math.clampf %a0 to [%low, %high] : tensor<?xT>",
           [](Real x, Real y, Real z) {
             return std::isnan(x)
                        ? x
                        : std::clamp(x, std::min(y, z), std::max(y, z));
           }}};
}

/// Returns the error of `got` in units of `ulp`, the spacing at `exact`. An
/// infinity counts as `overflow`, the power of two after the largest number.
template <typename T>
double getError(T got, T exact, T ulp, T overflow) {
  if (std::isnan(got) || std::isnan(exact))
    return std::isnan(got) && std::isnan(exact) ? 0 : kInf;
  if (std::signbit(got) != std::signbit(exact))
    return kInf;
  if (std::fabs(exact) >= overflow)
    return std::isinf(got) ? 0 : kInf;
  if (exact == 0)
    return got == 0 ? 0 : kInf;
  return std::fabs(std::min(std::fabs(got), overflow) - std::fabs(exact)) / ulp;
}

/// The largest error so far.
struct Worst {
  double error = 0;
  double input = 0;
  double result = 0;

  void update(const Worst &other) {
    if (other.error > error)
      *this = other;
  }
};

float toFloat(uint64_t bits) {
  auto word = static_cast<uint32_t>(bits);
  float number = 0;
  std::memcpy(&number, &word, sizeof(number));
  return number;
}

Worst measureF32(const MathOp &op, const std::vector<float> &inputs,
                 const std::vector<float> &results) {
  size_t numThreads = std::max(1U, std::thread::hardware_concurrency());
  auto measure = [&](size_t thread) {
    Worst worst;
    size_t end = inputs.size() * (thread + 1) / numThreads;
    for (size_t i = inputs.size() * thread / numThreads; i < end; ++i) {
      double exact = op.quick(inputs[i]);
      // The number with the same exponent, and no fraction.
      uint64_t bits = 0;
      std::memcpy(&bits, &exact, sizeof(bits));
      bits &= uint64_t{0x7ff} << 52;
      double power = 0;
      std::memcpy(&power, &bits, sizeof(power));
      double ulp = std::max(power, 0x1p-126) * 0x1p-23;
      worst.update({getError<double>(results[i], exact, ulp, 0x1p128),
                    inputs[i], results[i]});
    }
    return worst;
  };
  std::vector<std::future<Worst>> parts;
  parts.reserve(numThreads);
  for (size_t thread = 0; thread < numThreads; ++thread)
    parts.push_back(std::async(std::launch::async, measure, thread));
  Worst worst;
  for (std::future<Worst> &part : parts)
    worst.update(part.get());
  return worst;
}

class Math : public ExecutionTest {
protected:
  /// Returns special values, then numbers of any magnitude, ordinary ones, and
  /// some close to 1.
  std::vector<double> draw(ElementType type) {
    double largest = decode(encode(kInf, type) - 1, type);
    std::vector<double> numbers;
    for (double x : {0.0, decode(1, type), 0.5, 1.0, 2.0, largest, kInf})
      numbers.insert(numbers.end(), {x, -x});
    while (numbers.size() < 20000) {
      double any = decode(random.bits() % encode(kInf, type), type);
      double small = std::ldexp(random.uniform(-1, 1),
                                static_cast<int>(random.integer(-50, 10)));
      numbers.insert(numbers.end(),
                     {random.oneIn(2) ? any : -any, random.uniform(-30, 30),
                      std::rint(random.uniform(-30, 30)), small, 1 + small});
    }
    return numbers;
  }

  /// The first operand is `inputs`. The others are the same in other orders.
  void check(const MathOp &op, ElementType type, std::vector<double> inputs) {
    Arrays arguments;
    std::vector<std::vector<double>> operands;
    for (size_t i = 0; i < op.getNumOperands(); ++i) {
      arguments.push_back(
          Array::of(type, {static_cast<int64_t>(inputs.size())}, inputs));
      operands.push_back(arguments.back().getValues());
      for (double &input : inputs)
        std::swap(input, inputs[random.bits() % inputs.size()]);
    }
    operands.resize(3, inputs);
    Outcome outcome = call(op.getSource(type), arguments);
    ASSERT_OK(outcome);

    Real largest = decode(encode(kInf, type) - 1, type);
    Real overflow = largest + getUlp(largest, type);
    Worst worst;
    std::vector<double> results = outcome[0].getValues();
    for (size_t i = 0; i < results.size(); ++i) {
      Real exact = op.exact(operands[0][i], operands[1][i], operands[2][i]);
      // The sign of a clamp's zero is that of whichever bound it takes.
      if (op.name == "clampf" && exact == 0 && results[i] == 0)
        continue;
      Real bound = std::isfinite(exact) ? getUlp(exact, type) : 1;
      if (type == kF64)
        bound = std::max(4 * bound, 1e-12 * std::fabs(exact));
      else if (type == kF32)
        bound *= 4;
      worst.update({getError<Real>(results[i], exact, bound, overflow),
                    operands[0][i], results[i]});
    }
    EXPECT_LE(worst.error, 1) << op.name << " in " << getName(type) << " gives "
                              << worst.result << " at " << worst.input;
  }

  void checkEvery16BitNumber(const std::vector<MathOp> &ops) {
    for (ElementType type : {kF16, kBF16}) {
      std::vector<double> inputs(1 << 16);
      for (size_t bits = 0; bits < inputs.size(); ++bits)
        inputs[bits] = decode(bits, type);
      for (const MathOp &op : ops)
        check(op, type, inputs);
    }
  }

  /// Tries every `ACT_F32_STEP`th bit pattern, and prints the largest error if
  /// that is set. The fixture's arrays would be too slow for all of them.
  void sweepF32(const MathOp &op) {
    constexpr uint64_t kPatterns = uint64_t{1} << 32;
    constexpr uint64_t kLargestBatch = 1 << 22;
    const char *setting = std::getenv("ACT_F32_STEP");
    uint64_t step = setting ? std::stoul(setting) : 4099;
    ASSERT_GT(step, 0U);
    Result<const Program *> program = compile(op.getSource(kF32));
    ASSERT_OK(program);
    std::vector<float> inputs(std::min(kLargestBatch, kPatterns / step));
    std::vector<float> results(inputs.size());
    size_t bytes = inputs.size() * sizeof(float);
    Result<Allocation> memory = device->allocate(bytes);
    ASSERT_OK(memory);
    Tensor inPlace{
        kF32, memory->get(), {static_cast<int64_t>(inputs.size())}, {1}};

    Worst worst;
    for (uint64_t bits = 0; bits + step <= kPatterns;) {
      for (float &input : inputs)
        input = toFloat(std::exchange(bits, bits + step));
      ASSERT_OK(device->upload(memory->get(), inputs.data(), bytes));
      ASSERT_OK(
          (*program)->launch(**(*program)->lookup(""), {{inPlace}, {inPlace}}));
      ASSERT_OK(device->download(results.data(), memory->get(), bytes));
      worst.update(measureF32(op, inputs, results));
    }
    EXPECT_LE(worst.error, 4)
        << op.name << " gives " << worst.result << " at " << worst.input;
    if (setting)
      std::printf("%s: %.3f ULP at %a\n", op.name.c_str(), worst.error,
                  worst.input);
  }

  void checkF32(const std::vector<MathOp> &ops) {
    for (const MathOp &op : ops) {
      check(op, kF32, draw(kF32));
      sweepF32(op);
    }
  }
};
} // namespace

ACT_TEST_ON_ALL_DEVICES(Math);

TEST_P(Math, FunctionsIn16Bits) { checkEvery16BitNumber(getFunctions()); }
TEST_P(Math, PowersIn16Bits) { checkEvery16BitNumber(getConstantPowers()); }
TEST_P(Math, TrigonometryIn16Bits) { checkEvery16BitNumber(getTrigonometry()); }

TEST_P(Math, FunctionsInF32) { checkF32(getFunctions()); }
TEST_P(Math, PowersInF32) { checkF32(getConstantPowers()); }
TEST_P(Math, TrigonometryInF32) { checkF32(getTrigonometry()); }

TEST_P(Math, FunctionsAndPowersInF64) {
  for (const std::vector<MathOp> &ops :
       {getFunctions(), getTrigonometry(), getConstantPowers()})
    for (const MathOp &op : ops)
      check(op, kF64, draw(kF64));
}

TEST_P(Math, OpsOfSeveralOperands) {
  for (const MathOp &op : getOpsOfSeveral())
    for (ElementType type : kAllTypes)
      check(op, type, draw(type));
}

TEST_P(Math, DerivedFunctions) {
  for (const MathOp &op : getDerivedFunctions())
    for (ElementType type : {kBF16, kF32, kF64})
      check(op, type, draw(type));
}

TEST_P(Math, AnglesThatCancel) {
  // The last is the f32 that is closest to a multiple of pi / 2.
  std::vector<double> angles = {1e9, 131072, -1e-10, 0x1p20, 16367173 * 0x1p72};
  for (int64_t quadrant = 1; quadrant < 1 << 26; quadrant += 1 + quadrant / 999)
    angles.push_back(static_cast<double>(quadrant) * M_PI_2);
  for (const MathOp &op : getTrigonometry())
    check(op, kF32, angles);
}

TEST_P(Math, RareAnglesAmongCommonOnesInANorm) {
  std::string type = "tensor<?x?xf32>";
  std::string waves = replaceAll("%s = math.sin %a0 : T\n"
                                 "%c = math.cos %a0 : T\n"
                                 "%w = arith.subf %s, %c : T\n",
                                 "T", type);
  Array x = Array(kF32, {5, 1000}).fill([&] {
    return random.uniform(-1, 1) * (random.oneIn(100) ? 1e30 : 10);
  });
  auto normalize = [&](const std::string &name) {
    return "%y = act.rms_norm " + name + " : (" + type + ") -> " + type;
  };
  Outcome alone = call(makeFunction({type}, waves, {"%w"}, {type}), {x});
  ASSERT_OK(alone);
  std::vector<double> angles = x.getValues(), values = alone[0].getValues();
  // Two terms of up to 1 with 4 ULP each, and a rounding.
  for (size_t i = 0; i < angles.size(); ++i)
    ASSERT_NEAR(values[i], std::sin(angles[i]) - std::cos(angles[i]),
                9 * 0x1p-24);

  Outcome apart =
      call(makeFunction({type}, normalize("%a0"), {"%y"}, {type}), {alone[0]});
  Outcome fused =
      call(makeFunction({type}, waves + normalize("%w"), {"%y"}, {type}), {x});
  ASSERT_OK(apart);
  ASSERT_OK(fused);
  EXPECT_TRUE(haveSameBits(fused[0], apart[0]));
}

TEST_P(Math, HugeWholeExponentsKeepTheirParity) {
  for (int64_t n : {INT64_MAX, INT64_MIN, INT64_MIN + 1}) {
    MathOp power =
        unary("fpowi " + std::to_string(n),
              splat(std::to_string(n), "i64") +
                  "%y = math.fpowi %a0, %n : tensor<?xT>, tensor<?xi64>",
              [n](Real x) { return std::pow(x, static_cast<Real>(n)); });
    for (ElementType type : {kF32, kF64})
      check(power, type, {-2, -1, -0.5, -0.0, 0, 0.5, 1, 2});
  }
}

TEST_P(Math, IntegerPowersWithNegativeExponents) {
  for (int n : {-3, -2}) {
    MathOp power =
        unary("ipowi",
              generic("%i = arith.fptosi %x : T to i32\n%n = arith.constant " +
                      std::to_string(n) +
                      " : i32\n%p = math.ipowi %i, %n : i32\n"
                      "%r = arith.sitofp %p : i32 to T"),
              [n](Real x) { return std::trunc(std::pow(x, n)) + 0; });
    check(power, kF32, {-65536, -2, -1, 1, 2, 65536});
    // A division by zero has no defined result, but must not trap.
    EXPECT_OK(call(power.getSource(kF32), {Array::of(kF32, {1}, {0})}));
  }
}
