//===- LargeTensorTest.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests offsets that do not fit in 32 bits. To leave them out, as under a
// sanitizer, filter on `-LargeTensors.*`.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

using namespace actrt;
using namespace actrt::test;

using LargeTensors = ExecutionTest;
ACT_TEST_ON_ALL_DEVICES(LargeTensors);

static constexpr int64_t kTwoTo31 = int64_t{1} << 31;

static char *getAddress(const Allocation &memory, size_t bytes) {
  return static_cast<char *>(memory.get()) + bytes;
}

TEST_P(LargeTensors, MoreThan2To31Elements) {
  if (GetParam() != DeviceKind::Cuda)
    GTEST_SKIP() << "needs 8 GiB of memory and a GPU's speed";

  // The input repeats a tile whose size is no power of two, so an offset that
  // wraps reads other values.
  constexpr int64_t kTileRows = 61;
  constexpr int64_t kPitch = 32776;
  constexpr int64_t kNumTiles = kTwoTo31 / (kTileRows * (kPitch - 8)) + 1;
  Array tile = Array(kBF16, {kTileRows, kPitch}).fillUniform(random, -6, 6);
  size_t tileBytes = tile.memory->size();
  Result<Allocation> input = device->allocate(kNumTiles * tileBytes);
  Result<Allocation> output = device->allocate(kNumTiles * tileBytes);
  if (!input.ok() || !output.ok())
    GTEST_SKIP() << describe(input.ok() ? output : input);

  OpCase c = OpCase::get({&kGelu, 1}, kBF16);
  // The first width merges into one dimension, and the second cannot.
  for (int64_t width : {kPitch, kPitch - 8}) {
    Array expected(kBF16, tile.shape);
    for (int64_t i = 0; i < kNumTiles; ++i) {
      ASSERT_OK(device->upload(getAddress(*input, i * tileBytes),
                               tile.memory->data(), tileBytes));
      ASSERT_OK(device->upload(getAddress(*output, i * tileBytes),
                               expected.memory->data(), tileBytes));
    }
    ASSERT_TRUE(
        isRight(c, {tile.slice(1, 0, width)}, {expected.slice(1, 0, width)}));

    const Program &program = **compile(c.getSource());
    Shape shape = {kNumTiles * kTileRows, width};
    ASSERT_OK(
        program.launch(**program.lookup(""),
                       {{Tensor{kBF16, input->get(), shape, tile.strides}},
                        {{kBF16, output->get(), shape, tile.strides}}}));
    Bytes actual(tileBytes);
    for (int64_t i = 0; i < kNumTiles; ++i) {
      ASSERT_OK(device->download(
          actual.data(), getAddress(*output, i * tileBytes), tileBytes));
      ASSERT_TRUE(actual == *expected.memory)
          << "tile " << i << " at width " << width;
    }
  }
}

TEST_P(LargeTensors, UnalignedRowOfNearly2To31Elements) {
  if (GetParam() != DeviceKind::Cuda)
    GTEST_SKIP() << "needs 9 GiB of memory and a GPU's speed";

  constexpr int64_t kLength = kTwoTo31 - (1 << 21), kEnd = 4096;
  constexpr size_t kBytes = kTwoTo31 / 8 * 9 * 2;
  Result<Allocation> input = device->allocate(kBytes);
  Result<Allocation> output = device->allocate(kBytes);
  if (!input.ok() || !output.ok())
    GTEST_SKIP() << describe(input.ok() ? output : input);

  // The end of the row, and what follows it to well beyond 2^31 elements.
  OpCase c = OpCase::get({&kGelu, 1}, kBF16, 1);
  Array x = c.drawArguments(random, {kEnd + (1 << 22)})[0];
  Array y(kBF16, x.shape), expected(kBF16, x.shape);
  size_t start = (kLength - kEnd) * 2, bytes = x.memory->size();
  ASSERT_OK(
      device->upload(getAddress(*input, start + 2), x.memory->data(), bytes));
  ASSERT_OK(
      device->upload(getAddress(*output, start), y.memory->data(), bytes));
  ASSERT_TRUE(isRight(c, {x.slice(0, 0, kEnd)}, {expected.slice(0, 0, kEnd)}));

  const Program &program = **compile(c.getSource());
  ASSERT_OK(
      program.launch(**program.lookup(""),
                     {{Tensor{kBF16, getAddress(*input, 2), {kLength}, {1}}},
                      {{kBF16, output->get(), {kLength}, {1}}}}));
  ASSERT_OK(
      device->download(y.memory->data(), getAddress(*output, start), bytes));
  EXPECT_TRUE(*y.memory == *expected.memory);
}

/// Only two rows are touched, so a host needs addresses for this but no memory.
TEST_P(LargeTensors, RowsMoreThan2To31ElementsApart) {
  constexpr int64_t kWidth = 64;
  constexpr int64_t kPitch = kTwoTo31 + 2 * kWidth;
  constexpr size_t kRowBytes = kWidth * 2;
  Result<Allocation> memory = device->allocate(kPitch * 2 + 2 * kRowBytes);
  if (!memory.ok())
    GTEST_SKIP() << memory.error().message;

  OpCase c = OpCase::get({&kGelu, 1}, kBF16);
  Array x = c.drawArguments(random, {2, kWidth})[0];
  Array y(kBF16, x.shape);
  for (size_t row : {0, 1}) {
    char *start = getAddress(*memory, row * kPitch * 2);
    ASSERT_OK(device->upload(start, &(*x.memory)[row * kRowBytes], kRowBytes));
    ASSERT_OK(device->upload(start + kRowBytes, y.memory->data(), kRowBytes));
  }

  Result<const Program *> program = compile(c.getSource());
  ASSERT_OK(program);
  ASSERT_OK((*program)->launch(
      **(*program)->lookup(""),
      {{Tensor{kBF16, memory->get(), x.shape, {kPitch, 1}}},
       {{kBF16, getAddress(*memory, kRowBytes), x.shape, {kPitch, 1}}}}));
  for (size_t row : {0, 1})
    ASSERT_OK(device->download(
        &(*y.memory)[row * kRowBytes],
        getAddress(*memory, row * kPitch * 2 + kRowBytes), kRowBytes));
  EXPECT_TRUE(meetsContract(c, {x}, {y}));
}
