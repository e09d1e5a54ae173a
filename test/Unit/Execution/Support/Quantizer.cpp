//===- Quantizer.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A mode of act.quantize: its text, and a plain quantiser to compare with.
//
//===----------------------------------------------------------------------===//

#include "Quantizer.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

static float getLargest(ElementType type) {
  return type == kE4M3 ? 448 : 57344;
}

static float saturate(float value, ElementType type) {
  return std::fabs(value) > getLargest(type)
             ? std::copysign(getLargest(type), value)
             : value;
}

Array test::quantizeBy(const Array &x, const Array &scale, ElementType type) {
  std::vector<double> values = x.getValues();
  std::vector<double> scales = scale.broadcast(x.shape).getValues();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = saturate(
        static_cast<float>(values[i]) / static_cast<float>(scales[i]), type);
  return Array::of(type, x.shape, values);
}

testing::AssertionResult test::areSameNumbers(const Arrays &actual,
                                              const Arrays &expected) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " results";
  for (size_t i = 0; i < actual.size(); ++i)
    // A copy decodes each element, and so has only one NaN.
    if (!haveSameBits(actual[i], expected[i]))
      if (auto same = haveSameBits(actual[i].copy(), expected[i].copy()); !same)
        return same << " in result " << i;
  return testing::AssertionSuccess();
}

std::vector<Quantizer> Quantizer::getAll() {
  std::vector<Quantizer> all;
  for (ElementType type : kFp8Types)
    for (int64_t group : Shape{kPerToken, 32, 64, 128})
      all.push_back({type, group});
  return all;
}

Names Quantizer::addTo(Script &script, const std::string &x) const {
  Shape shape = script.getType(x).shape;
  Parameter scales = tensor(kF32, shape);
  std::string clauses = "per_token";
  if (group == kPerToken) {
    scales.shape.back() = 1;
  } else {
    clauses = "group(" + std::to_string(group) + ")";
    scales.shape.back() = shape.back() == kAny ? kAny : shape.back() / group;
  }
  if (!floor.empty())
    clauses += " floor(" + floor + ")";
  if (isPowerOfTwo)
    clauses += " power_of_two";
  return script.apply("act.quantize", {x}, clauses,
                      {tensor(type, shape), scales});
}

Arrays Quantizer::quantize(const Array &x) const {
  int64_t length = group == kPerToken ? x.shape.back() : group;
  Shape scalesShape = x.shape;
  scalesShape.back() = group == kPerToken ? 1 : x.shape.back() / group;

  std::vector<double> values = x.getValues();
  double *next = values.data();
  Array scales = Array(kF32, scalesShape).fill([&] {
    float amax = floor.empty() ? 1e-10F : std::stof(floor);
    for (int64_t i = 0; i < length; ++i)
      if (float magnitude = std::fabs(static_cast<float>(next[i]));
          magnitude > amax || std::isnan(magnitude))
        amax = magnitude;
    float scale = amax / getLargest(type);
    if (isPowerOfTwo)
      scale = std::exp2(std::ceil(std::log2(static_cast<double>(scale))));
    for (int64_t i = 0; i < length; ++i, ++next)
      *next = saturate(static_cast<float>(*next) / scale, type);
    return scale;
  });
  return {Array::of(type, x.shape, values), scales};
}
