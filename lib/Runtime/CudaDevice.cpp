//===- CudaDevice.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Memory and programs on an NVIDIA GPU.
//
//===----------------------------------------------------------------------===//

#include "CudaKernels.h"

#include <algorithm>

using namespace actrt;
using namespace actrt::cuda;
using std::to_string;

namespace {

class DriverDevice final : public CudaDevice {
public:
  explicit DriverDevice(const Driver &driver) : driver(driver), gpu{driver} {}
  DriverDevice(const DriverDevice &) = delete;
  DriverDevice &operator=(const DriverDevice &) = delete;
  ~DriverDevice() override {
    if (gpu.primaryContext)
      driver.cuDevicePrimaryCtxRelease(gpu.device);
  }

  Status attach(int ordinal) {
    int major = 0;
    int minor = 0;
    char name[256] = {};
    Code code = driver.cuDeviceGet(&gpu.device, ordinal);
    if (code == kSuccess)
      code = driver.cuDeviceGetName(name, sizeof(name) - 1, gpu.device);
    for (auto [value, attribute] :
         {std::pair(&major, kComputeCapabilityMajor),
          std::pair(&minor, kComputeCapabilityMinor),
          std::pair(&l2CacheBytes, kL2CacheSize),
          std::pair(&gpu.sharedBytes, kMaxSharedMemoryPerBlockOptin)})
      if (code == kSuccess)
        code = driver.cuDeviceGetAttribute(value, attribute, gpu.device);
    if (code == kSuccess)
      code = driver.cuDevicePrimaryCtxRetain(&gpu.primaryContext, gpu.device);
    if (code != kSuccess)
      return driver.makeError(code, "open GPU " + to_string(ordinal));
    gpu.name = name;
    gpu.chip = major * 10 + minor;
    return {};
  }

  std::string getName() const override { return gpu.name; }
  std::string getChip() const override { return "sm_" + to_string(gpu.chip); }
  size_t getL2CacheBytes() const override { return l2CacheBytes; }

  Result<Allocation> allocate(size_t bytes) override {
    ContextScope scope(driver, gpu.primaryContext);
    if (!scope.ok())
      return scope.error();
    void *memory = nullptr;
    // The driver refuses a size of 0.
    if (Code code = driver.cuMemAlloc(&memory, std::max<size_t>(bytes, 1)))
      return makeAllocationError(code, bytes);
    return own(memory);
  }

  Status upload(void *destination, const void *source, size_t bytes) override {
    return copy(driver.cuMemcpyHtoD, destination, source, bytes,
                "copy to the GPU");
  }

  Status download(void *destination, const void *source,
                  size_t bytes) override {
    return copy(driver.cuMemcpyDtoH, destination, source, bytes,
                "copy from the GPU");
  }

  Status synchronize() override {
    ContextScope scope(gpu, /*stream=*/nullptr);
    if (!scope.ok())
      return scope.error();
    return driver.check(driver.cuStreamSynchronize(nullptr),
                        "finish the work on the GPU");
  }

  Result<Allocation>
  createConstant(const std::vector<uint8_t> &bytes) override {
    ContextScope scope(driver, gpu.primaryContext);
    if (!scope.ok())
      return scope.error();
    RelaxedCaptureScope relaxed(driver);
    if (bytes.empty())
      return allocate(0);

    // The default stream would wait for one that is being captured.
    Handle handle = nullptr;
    if (Code code = driver.cuStreamCreate(&handle, kStreamNonBlocking))
      return driver.makeError(code, "create a stream");
    OwnedHandle stream(handle, driver.cuStreamDestroy);

    // A pool's memory belongs to the GPU and to none of its contexts, and
    // freeing it waits for no stream. Not every GPU has pools.
    void *memory = nullptr;
    Code code = driver.cuMemAllocAsync(&memory, bytes.size(), stream.get());
    if (code != kSuccess)
      code = driver.cuMemAlloc(&memory, bytes.size());
    if (code != kSuccess)
      return makeAllocationError(code, bytes.size());
    Allocation constant = own(memory);

    code = driver.cuMemcpyHtoDAsync(memory, bytes.data(), bytes.size(),
                                    stream.get());
    if (code == kSuccess)
      code = driver.cuStreamSynchronize(stream.get());
    if (code != kSuccess)
      return driver.makeError(code, "copy a constant to the GPU");
    return constant;
  }

  Result<Program> load(const Artifact &artifact) override {
    int needed = parseChip(artifact.chip);
    if (needed <= 0)
      return Error{"the artifact is for the unknown chip '" + artifact.chip +
                   "', and " + gpu.name + " is " + getChip()};
    if (needed > gpu.chip)
      return Error{"the artifact needs " + artifact.chip + " or later, but " +
                   gpu.name + " is " + getChip()};

    if (artifact.chip.back() == 'a' && needed != gpu.chip)
      return Error{"the artifact is for " + artifact.chip +
                   " and no other chip, but " + gpu.name + " is " + getChip()};

    std::vector<std::string> names;
    for (const Function &function : artifact.manifest.functions)
      for (const Launch &launch : function.launches)
        names.push_back(launch.kernel);
    // The driver refuses machine code for other chips or of a newer toolkit.
    if (!artifact.fatbin.empty())
      if (auto kernels = loadKernels(artifact.fatbin, names); kernels.ok())
        return Program::create(artifact.manifest, std::move(*kernels), *this);
    Result<std::unique_ptr<Kernels>> kernels = loadKernels(artifact.ptx, names);
    if (!kernels.ok())
      return kernels.error();
    return Program::create(artifact.manifest, std::move(*kernels), *this);
  }

  Result<std::unique_ptr<Kernels>>
  loadKernels(const std::string &image,
              const std::vector<std::string> &names) override {
    return cuda::loadKernels(gpu, image, names);
  }

  Result<std::vector<double>>
  timeGraph(const std::function<Status(Stream)> &enqueue,
            int replays) override {
    ContextScope scope(gpu, /*stream=*/nullptr);
    if (!scope.ok())
      return scope.error();
    return cuda::timeGraph(driver, enqueue, replays);
  }

private:
  Status copy(Code (*entryPoint)(void *, const void *, size_t),
              void *destination, const void *source, size_t bytes,
              const char *action) {
    ContextScope scope(gpu, /*stream=*/nullptr);
    if (!scope.ok())
      return scope.error();
    Code code = bytes == 0 ? kSuccess : entryPoint(destination, source, bytes);
    // A copy from pageable memory returns once it is staged, not once it lands.
    if (code == kSuccess)
      code = driver.cuStreamSynchronize(nullptr);
    return driver.check(code, action);
  }

  Error makeAllocationError(Code code, size_t bytes) const {
    size_t free = 0;
    size_t total = 0;
    if (code == kOutOfMemory && driver.cuMemGetInfo(&free, &total) == kSuccess)
      return Error{"out of memory: cannot allocate " + to_string(bytes) +
                       " bytes on " + gpu.name + ", which has " +
                       to_string(free) + " of " + to_string(total) +
                       " bytes free",
                   /*isFromDevice=*/true};
    return driver.makeError(code, "allocate " + to_string(bytes) +
                                      " bytes on " + gpu.name);
  }

  Allocation own(void *memory) const {
    return Allocation(memory, [this](void *pointer) {
      ContextScope scope(driver, gpu.primaryContext);
      RelaxedCaptureScope relaxed(driver);
      if (scope.ok())
        driver.cuMemFree(pointer);
    });
  }

  const Driver &driver;
  Gpu gpu;
  int l2CacheBytes = 0;
};

} // namespace

Result<std::unique_ptr<CudaDevice>> cuda::openDevice(const Driver &driver,
                                                     int ordinal) {
  int count = 0;
  Code code = driver.cuInit(0);
  if (code == kSuccess)
    code = driver.cuDeviceGetCount(&count);
  if (code != kSuccess && code != kNoDevice)
    return driver.makeError(code, "start the NVIDIA driver");
  if (count == 0)
    return Error{"the NVIDIA driver finds no GPU"};
  if (ordinal < 0 || ordinal >= count)
    return Error{"there is no GPU " + to_string(ordinal) +
                 "; the NVIDIA driver finds " + to_string(count)};

  auto device = std::make_unique<DriverDevice>(driver);
  if (Status status = device->attach(ordinal); !status.ok())
    return status.error();
  return std::unique_ptr<CudaDevice>(std::move(device));
}

Result<std::unique_ptr<CudaDevice>> CudaDevice::open(int ordinal) {
  // Never destroyed, because a device may be released while the process exits.
  static const auto &driver = *new Result<Driver>(Driver::load("libcuda.so.1"));
  if (!driver.ok())
    return driver.error();
  return openDevice(*driver, ordinal);
}
