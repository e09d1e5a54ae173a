//===- HostDevices.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The devices whose memory is this process's.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Device.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <sys/mman.h>
#include <unistd.h>

using namespace actrt;

/// No larger request can succeed, and rounding this one up cannot overflow.
static constexpr size_t kMaxBytes = std::numeric_limits<size_t>::max() / 4;

static size_t roundUp(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

static Error outOfMemory(size_t bytes) {
  return {"out of memory: cannot allocate " + std::to_string(bytes) +
              " bytes on the host",
          /*isFromDevice=*/true};
}

namespace {

class HostDevice : public Device {
public:
  Status upload(void *destination, const void *source, size_t bytes) override {
    if (bytes != 0)
      std::memcpy(destination, source, bytes);
    return {};
  }

  Status download(void *destination, const void *source,
                  size_t bytes) override {
    return upload(destination, source, bytes);
  }

  Result<Allocation>
  createConstant(const std::vector<uint8_t> &bytes) override {
    Result<Allocation> copy = allocate(bytes.size());
    if (copy.ok())
      std::copy(bytes.begin(), bytes.end(),
                static_cast<uint8_t *>(copy->get()));
    return copy;
  }
};

class CpuDevice final : public HostDevice {
public:
  std::string getName() const override { return "CPU"; }

  Result<Allocation> allocate(size_t bytes) override {
    // What DLPack promises its consumers, and a whole number of cache lines.
    constexpr size_t kAlignment = 256;
    if (bytes > kMaxBytes)
      return outOfMemory(bytes);
    void *memory = std::aligned_alloc(
        kAlignment, roundUp(std::max<size_t>(bytes, 1), kAlignment));
    if (!memory)
      return outOfMemory(bytes);
    return Allocation(memory, [](void *pointer) { std::free(pointer); });
  }
};

class EmulatedDevice final : public HostDevice {
public:
  std::string getName() const override { return "emulated GPU"; }

  Result<Allocation> allocate(size_t bytes) override {
    constexpr size_t kAlignment = 16;
    // As far as the largest block reaches past an end if its guard is missing:
    // 1024 threads with eight 16-byte vectors each.
    constexpr size_t kGuardBytes = size_t{1024} * 8 * 16;
    if (bytes > kMaxBytes)
      return outOfMemory(bytes);

    auto pageBytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    size_t guard = roundUp(kGuardBytes, pageBytes);
    size_t usable = roundUp(bytes, pageBytes);
    size_t total = guard + usable + guard;
    void *mapping =
        mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      return outOfMemory(bytes);

    char *begin = static_cast<char *>(mapping) + guard;
    // Overruns are the common fault, so it is the end that meets a guard.
    Allocation allocation(begin + usable - roundUp(bytes, kAlignment),
                          [mapping, total](void *) { munmap(mapping, total); });
    if (mprotect(begin, usable, PROT_READ | PROT_WRITE) != 0)
      return outOfMemory(bytes);
    return allocation;
  }
};

} // namespace

std::unique_ptr<Device> actrt::createCpuDevice() {
  return std::make_unique<CpuDevice>();
}

std::unique_ptr<Device> actrt::createEmulatedDevice() {
  return std::make_unique<EmulatedDevice>();
}
