//===- Array.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Strided tensors on the host.
//
//===----------------------------------------------------------------------===//

#include "Array.h"

#include <cstring>

using namespace actrt;
using namespace actrt::test;

/// Several vectors wide, and a multiple of every alignment.
static constexpr int64_t kMarginBytes = 128;

Array::Array(ElementType type, Shape extents, Layout layout)
    : type(type), shape(std::move(extents)),
      strides(std::move(layout.strides)) {
  if (strides.empty()) {
    strides.assign(shape.size(), 1);
    for (size_t dim = shape.size(); dim-- > 1;)
      strides[dim - 1] = strides[dim] * std::max<int64_t>(shape[dim], 1);
  }
  int64_t below = 0;
  int64_t span = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    below += std::max<int64_t>(-strides[dim], 0) * (shape[dim] - 1);
    span += std::abs(strides[dim]) * (shape[dim] - 1);
  }
  if (std::count(shape.begin(), shape.end(), 0) != 0)
    below = span = 0;

  int64_t width = getByteWidth(type);
  int64_t margin = layout.hasMargins ? kMarginBytes : 0;
  origin = margin + (layout.misalignment + below) * width;
  memory = std::make_shared<Bytes>(
      2 * margin + (layout.misalignment + span) * width, kCanary);
}

Array Array::of(ElementType type, Shape shape,
                const std::vector<double> &values) {
  size_t next = 0;
  return Array(type, std::move(shape)).fill([&] { return values.at(next++); });
}

Array Array::poisoned(ElementType type, Shape shape, Layout layout) {
  layout.hasMargins = true;
  return Array(type, std::move(shape), std::move(layout));
}

Array &Array::fill(const std::function<double()> &next) {
  for (int64_t offset : getByteOffsets()) {
    uint64_t bits = encode(next(), type);
    std::memcpy(memory->data() + offset, &bits, getByteWidth(type));
  }
  return *this;
}

Array &Array::fillUniform(Random &random, double low, double high) {
  return fill([&] { return random.uniform(low, high); });
}

Array Array::copy(Layout layout) const {
  std::vector<double> values = getValues();
  size_t next = 0;
  return Array(type, shape, std::move(layout)).fill([&] {
    return values[next++];
  });
}

Array Array::slice(size_t dim, int64_t first, int64_t count,
                   int64_t step) const {
  Array view = *this;
  view.origin += first * strides[dim] * getByteWidth(type);
  view.shape[dim] = count;
  view.strides[dim] *= step;
  return view;
}

Array Array::broadcast(const Shape &wider) const {
  Array view = *this;
  view.shape = wider;
  view.strides.assign(wider.size(), 0);
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] != 1)
      view.strides[dim] = strides[dim];
  return view;
}

std::vector<int64_t> Array::getByteOffsets() const {
  std::vector<int64_t> offsets = {origin};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    int64_t step = strides[dim] * getByteWidth(type);
    std::vector<int64_t> wider;
    wider.reserve(offsets.size() * shape[dim]);
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < shape[dim]; ++i)
        wider.push_back(offset + i * step);
    offsets = std::move(wider);
  }
  return offsets;
}

std::vector<uint64_t> Array::getBits() const {
  std::vector<uint64_t> bits;
  for (int64_t offset : getByteOffsets())
    std::memcpy(&bits.emplace_back(), memory->data() + offset,
                getByteWidth(type));
  return bits;
}

std::vector<double> Array::getValues() const {
  std::vector<double> values;
  for (uint64_t bits : getBits())
    values.push_back(decode(bits, type));
  return values;
}

testing::AssertionResult test::haveSameBits(const Array &lhs,
                                            const Array &rhs) {
  if (lhs.type != rhs.type || lhs.shape != rhs.shape)
    return testing::AssertionFailure()
           << getName(lhs.type) << testing::PrintToString(lhs.shape)
           << " versus " << getName(rhs.type)
           << testing::PrintToString(rhs.shape);
  std::vector<uint64_t> lhsBits = lhs.getBits();
  std::vector<uint64_t> rhsBits = rhs.getBits();
  for (size_t i = 0; i < lhsBits.size(); ++i)
    if (lhsBits[i] != rhsBits[i])
      return testing::AssertionFailure()
             << "element " << i << " of " << testing::PrintToString(lhs.shape)
             << ": " << decode(lhsBits[i], lhs.type) << " versus "
             << decode(rhsBits[i], rhs.type);
  return testing::AssertionSuccess();
}
