//===- AliasingTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests which operands of a call may share memory.
//
//===----------------------------------------------------------------------===//

#include "ManifestBuilder.h"

using namespace actrt;
using namespace actrt::test;

using AliasingTest = LaunchTest;

static constexpr const char *kPartial = "overlaps argument 0 in part";
static constexpr const char *kReadTooLate = "read after it is overwritten";

TEST_F(AliasingTest, AResultMayBeExactlyItsArgument) {
  KernelOperand x = f.read(f.addMatrix());
  f.addLaunch({x, f.write(f.addResult(x))});
  EXPECT_OK(launch({{at(0, {4, 4})}, {at(0, {4, 4})}}));
  EXPECT_OK(launch({{at(0, {1, 4}, {99, 1})}, {at(0, {1, 4}, {0, 1})}}));
  EXPECT_OK(launch({{at(0, {4, 4}, {8, 1})}, {at(4, {4, 4}, {8, 1})}}));
  EXPECT_OK(launch({{at(0, {4, 4}, {8, 2})}, {at(1, {4, 4}, {8, 2})}}));

  EXPECT_ERROR(launch({{at(0, {4, 4})}, {at(1, {4, 4})}}), kPartial);
  EXPECT_ERROR(launch({{at(0, {4, 4})}, {at(0, {4, 4}, {1, 4})}}), kPartial);
  EXPECT_ERROR(launch({{at(0, {4, 4})}, {at(15, {4, 4}, {-4, -1})}}), kPartial);
  EXPECT_ERROR(launch({{at(0, {4, 4}, {0, 1})}, {at(0, {4, 4})}}), kPartial);
  EXPECT_ERROR(launch({{at(0, {4, 4})}, {at(50, {4, 4}, {0, 1})}}),
               "result 0 of 'f' overlaps itself");
}

TEST_F(AliasingTest, InPlaceNeedsOneElementSize) {
  KernelOperand x = f.read(f.addMatrix(ElementType::F16));
  f.addLaunch({x, f.write(f.addResult(x, ElementType::BF16))});
  auto as = [&](ElementType type) {
    return Tensor{type, memory, {2, 2}, {2, 1}};
  };
  EXPECT_OK(launch({{as(ElementType::F16)}, {as(ElementType::BF16)}}));
  f.results[0].type = ElementType::F32;
  EXPECT_ERROR(launch({{as(ElementType::F16)}, {as(ElementType::F32)}}),
               kPartial);
}

TEST_F(AliasingTest, ResultsMayInterleaveButNotMeet) {
  KernelOperand x = f.read(f.addMatrix());
  f.addLaunch({x, f.write(f.addResult(x)), f.write(f.addResult(x))});
  Tensor input = at(0, {4, 4});
  EXPECT_OK(
      launch({{input}, {at(50, {4, 4}, {8, 1}), at(54, {4, 4}, {8, 1})}}));
  EXPECT_ERROR(launch({{input}, {at(50, {4, 4}), at(65, {4, 4})}}),
               "result 1 of 'f' overlaps result 0");
  EXPECT_ERROR(launch({{input}, {input, input}}), "result 1 of 'f' overlaps");
}

TEST_F(AliasingTest, AResultMayBeTheHalfThatItsIterationReads) {
  KernelOperand packed = f.read(f.addMatrix());
  KernelOperand gate = f.half(packed, 0);
  f.addLaunch({gate, f.half(packed, 1), f.write(f.addResult(gate))});
  Tensor input = at(0, {4, 8});
  EXPECT_OK(launch({{input}, {at(0, {4, 4}, {8, 1})}}));
  EXPECT_OK(launch({{input}, {at(4, {4, 4}, {8, 1})}}));
  EXPECT_ERROR(launch({{input}, {at(0, {4, 4})}}), kPartial);
  EXPECT_ERROR(launch({{input}, {at(2, {4, 4}, {8, 1})}}), kPartial);
  EXPECT_ERROR(launch({{input}, {at(0, {4, 4}, {8, 2})}}), kReadTooLate);
}

TEST_F(AliasingTest, AResultMayBeTheColumnsThatItsIterationReads) {
  KernelOperand packed = f.read(f.addMatrix());
  KernelOperand gate = f.alternate(packed, 0);
  f.addLaunch({gate, f.alternate(packed, 1), f.write(f.addResult(gate))});
  Tensor input = at(0, {4, 8});
  EXPECT_OK(launch({{input}, {at(0, {4, 4}, {8, 2})}}));
  EXPECT_OK(launch({{input}, {at(1, {4, 4}, {8, 2})}}));
  EXPECT_ERROR(launch({{input}, {at(0, {4, 4}, {8, 1})}}), kReadTooLate);
}

TEST_F(AliasingTest, APackedGradientMayReplaceThePackedInput) {
  KernelOperand packed = f.read(f.addMatrix());
  KernelOperand gradient = f.write(f.addResult(packed));
  f.addLaunch({f.half(packed, 0), f.half(packed, 1), f.half(gradient, 0),
               f.half(gradient, 1)});
  EXPECT_OK(launch({{at(0, {4, 8})}, {at(0, {4, 8})}}));
}

TEST_F(AliasingTest, OnlyEarlierLaunchesMayReadWhatIsOverwritten) {
  KernelOperand x = f.read(f.addMatrix());
  KernelOperand y = f.write(f.addResult(x));
  Call inPlace = {{at(0, {4, 4})}, {at(0, {4, 4})}};
  f.addLaunch({f.half(x, 1)});
  f.addLaunch({x, y});
  EXPECT_OK(launch(inPlace));
  f.addLaunch({x});
  EXPECT_ERROR(launch(inPlace), kReadTooLate);
  f.launches.back().condition = f.constant(0);
  EXPECT_OK(launch(inPlace));
}

TEST_F(AliasingTest, ASumMayNotReplaceTheOperandThatItBroadcasts) {
  KernelOperand scale = f.read(f.addMatrix());
  KernelOperand sum = f.write(f.addResult(scale));
  for (KernelOperand *operand : {&scale, &sum}) {
    operand->view.extents[0] = f.constant(5);
    operand->view.strides[0] = f.constant(0);
  }
  f.addLaunch({scale, sum});
  EXPECT_OK(launch({{at(0, {1, 4})}, {at(4, {1, 4})}}));
  EXPECT_ERROR(launch({{at(0, {1, 4})}, {at(0, {1, 4})}}), kReadTooLate);
}

TEST_F(AliasingTest, ALaunchMayNotWriteOneElementTwice) {
  KernelOperand y = f.write(f.addResult(f.read(f.addMatrix())));
  f.addLaunch({f.half(y, 0), f.alternate(y, 1)});
  EXPECT_ERROR(launch({{at(0, {4, 8})}, {at(50, {4, 8})}}),
               "kernel 'k0' would write one element through two views");
}

TEST_F(AliasingTest, SaysWhenItCannotTell) {
  // Sums of these strides stay near even multiples of the base and the probe is
  // at an odd one, which neither a range nor a common divisor reveals.
  constexpr int kRank = 24;
  constexpr int64_t kBase = int64_t{1} << 30;
  std::vector<int64_t> strides(kRank);
  for (int dim = 0; dim < kRank; ++dim)
    strides[dim] = 2 * kBase + (int64_t{1} << dim) + 1;
  Tensor irregular = at(0, Shape(kRank, 2), strides);
  Tensor probe = {ElementType::F32, nullptr, {}, {}};
  int64_t probeAddress = address(0) + 4 * (kRank + 1) * kBase;
  std::memcpy(static_cast<void *>(&probe.data), &probeAddress, sizeof(int64_t));

  f.arguments.push_back({ElementType::F32, false, irregular.shape});
  f.results.push_back({ElementType::F32, false, {}});
  f.resultExtents.emplace_back();
  EXPECT_ERROR(launch({{irregular}, {probe}}),
               "cannot tell whether result 0 of 'f' overlaps argument 0");
}
