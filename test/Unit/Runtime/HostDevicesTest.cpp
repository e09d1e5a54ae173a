//===- HostDevicesTest.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the memory of the CPU and emulated devices.
//
//===----------------------------------------------------------------------===//

#include "Outcome.h"
#include "act/Runtime/Device.h"

using namespace actrt;

TEST(HostDevices, HoldAlignedMemory) {
  for (const auto &device : {createCpuDevice(), createEmulatedDevice()}) {
    for (size_t bytes : {0, 1, 16, 4096, 5001}) {
      Result<Allocation> memory = device->allocate(bytes);
      ASSERT_OK(memory);
      EXPECT_NE(memory->get(), nullptr);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(memory->get()) % 16, 0U);

      std::string written(bytes, 'w');
      std::string read(bytes, 'r');
      ASSERT_OK(device->upload(memory->get(), written.data(), bytes));
      ASSERT_OK(device->download(read.data(), memory->get(), bytes));
      EXPECT_EQ(read, written);
    }
    EXPECT_ERROR(device->allocate(SIZE_MAX), "out of memory");
  }
  EXPECT_ERROR(createEmulatedDevice()->allocate(size_t{1} << 60),
               "cannot allocate 1152921504606846976 bytes");
}

TEST(HostDevicesDeathTest, EmulatedMemoryLiesBetweenGuards) {
  // A whole number of pages on every host, so both ends meet a guard.
  constexpr size_t kPages = 1 << 16;
  std::unique_ptr<Device> device = createEmulatedDevice();
  Result<Allocation> small = device->allocate(20);
  Result<Allocation> large = device->allocate(kPages);
  ASSERT_OK(small);
  ASSERT_OK(large);
  auto touch = [](const Allocation &memory, ptrdiff_t offset) {
    static_cast<volatile char *>(memory.get())[offset] = 1;
  };
  touch(*small, 31);
  EXPECT_DEATH(touch(*small, 32), "");
  EXPECT_DEATH(touch(*large, -1), "");
  EXPECT_DEATH(touch(*large, kPages), "");
}
