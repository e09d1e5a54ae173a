//===- OverlapTest.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the search for shared bytes against listing every byte.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Overlap.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

using namespace actrt;

/// Makes a tensor at an address that is never read.
static Tensor makeTensor(ElementType type, int64_t offset, Shape shape,
                         std::vector<int64_t> strides) {
  constexpr int64_t kBase = int64_t{1} << 40;
  auto *data = reinterpret_cast<void *>(kBase + offset * getByteWidth(type));
  return {type, data, std::move(shape), std::move(strides)};
}

static Tensor drawTensor(std::mt19937 &random) {
  auto draw = [&](int low, int high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  Shape shape(draw(0, 4));
  std::vector<int64_t> strides(shape.size());
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    shape[dim] = draw(0, 30) == 0 ? 0 : draw(1, 4);
    strides[dim] = draw(-25, 25);
  }
  auto type = static_cast<ElementType>(draw(0, 3));
  return makeTensor(type, draw(-10, 10), shape, strides);
}

static std::vector<intptr_t> listBytes(const Tensor &tensor) {
  int64_t width = getByteWidth(tensor.type);
  std::vector<intptr_t> bytes;
  bytes.reserve(width);
  for (int64_t i = 0; i < width; ++i)
    bytes.push_back(reinterpret_cast<intptr_t>(tensor.data) + i);
  for (size_t dim = 0; dim < tensor.shape.size(); ++dim) {
    std::vector<intptr_t> wider;
    for (int64_t i = 0; i < tensor.shape[dim]; ++i)
      for (intptr_t byte : bytes)
        wider.push_back(byte + i * tensor.strides[dim] * width);
    bytes = wider;
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  constexpr int kTrials = 20000;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::mt19937 random(1);
  int shared = 0;
  int interleaved = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Tensor lhs = drawTensor(random);
    Tensor rhs = drawTensor(random);
    std::vector<intptr_t> lhsBytes = listBytes(lhs);
    std::set<intptr_t> distinct(lhsBytes.begin(), lhsBytes.end());
    ASSERT_EQ(findSelfOverlap(lhs),
              distinct.size() < lhsBytes.size() ? Overlap::Yes : Overlap::No)
        << "trial " << trial;

    bool meet = false;
    for (intptr_t byte : listBytes(rhs))
      meet = meet || distinct.count(byte) != 0;
    ASSERT_EQ(findOverlap(lhs, rhs), meet ? Overlap::Yes : Overlap::No)
        << "trial " << trial;
    shared += meet;
    interleaved += !meet && getBounds(lhs).value_or(Bounds()).intersects(
                                getBounds(rhs).value_or(Bounds()));
  }
  // Both answers must have come from the search, not just from the bounds.
  EXPECT_GT(shared, kTrials / 10);
  EXPECT_GT(interleaved, kTrials / 10);
}

TEST(Overlap, DecidesLargeViewsOfOneTensor) {
  constexpr int64_t kRows = 1 << 20;
  constexpr int64_t kWidth = 17408;
  auto view = [](int64_t offset, int64_t rowStride, int64_t step) {
    return makeTensor(ElementType::BF16, offset, {8, kRows, kWidth},
                      {kRows * rowStride, rowStride, step});
  };
  Tensor firstHalf = view(0, 2 * kWidth, 1);
  Tensor even = view(0, 2 * kWidth, 2);
  EXPECT_EQ(findOverlap(firstHalf, view(kWidth, 2 * kWidth, 1)), Overlap::No);
  EXPECT_EQ(findOverlap(firstHalf, view(kWidth - 1, 2 * kWidth, 1)),
            Overlap::Yes);
  EXPECT_EQ(findOverlap(even, view(1, 2 * kWidth, 2)), Overlap::No);
  EXPECT_EQ(findOverlap(even, view(kWidth, 2 * kWidth, 1)), Overlap::Yes);
  EXPECT_EQ(
      findOverlap(view(kWidth, 6 * kWidth, 1), view(4 * kWidth, 6 * kWidth, 1)),
      Overlap::No);
  EXPECT_EQ(findOverlap(makeTensor(ElementType::F16, 0, {kRows * 8}, {4}),
                        makeTensor(ElementType::F16, 1, {kRows * 8}, {6})),
            Overlap::No);
  EXPECT_EQ(findSelfOverlap(even), Overlap::No);
  EXPECT_EQ(findSelfOverlap(view(0, kWidth - 1, 1)), Overlap::Yes);
}

TEST(Overlap, HasNoBoundsForWhatCannotExist) {
  for (int64_t stride : {INT64_MIN, INT64_MAX, -(int64_t{1} << 40)})
    EXPECT_FALSE(getBounds(makeTensor(ElementType::F64, 0, {3}, {stride})));
  EXPECT_FALSE(getBounds(makeTensor(ElementType::F64, 0, {-1}, {1})));
}
