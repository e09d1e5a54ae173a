//===- CudaDevice.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Memory, modules and launches on an NVIDIA GPU.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

using namespace actrt;
using namespace actrt::cuda;
using std::to_string;

/// Returns 90 for "sm_90" or "sm_90a", and 0 for what is no chip's name.
static int parseChip(std::string_view chip) {
  constexpr std::string_view kPrefix = "sm_";
  int number = 0;
  if (chip.substr(0, kPrefix.size()) == kPrefix)
    std::from_chars(chip.data() + kPrefix.size(), chip.data() + chip.size(),
                    number);
  return number;
}

/// Returns the word that follows a directive, such as ".target ".
static std::string getDirective(const std::string &ptx,
                                std::string_view directive) {
  size_t begin = ptx.find(directive);
  if (begin == std::string::npos)
    return "(unknown)";
  begin += directive.size();
  return ptx.substr(begin, ptx.find_first_of(" ,\n", begin) - begin);
}

namespace {

/// Makes a context current for a scope. A framework's thread has it current
/// already, and then pays for one query.
class ContextScope {
public:
  ContextScope(const Driver &driver, Handle context) : driver(driver) {
    Handle current = nullptr;
    if (driver.cuCtxGetCurrent(&current) == kSuccess && current == context)
      return;
    code = driver.cuCtxPushCurrent(context);
    isPushed = code == kSuccess;
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    Handle popped = nullptr;
    if (isPushed)
      driver.cuCtxPopCurrent(&popped);
  }

  bool ok() const { return code == kSuccess; }
  Error error() const { return driver.makeError(code, "switch to the GPU"); }

private:
  const Driver &driver;
  Code code = kSuccess;
  bool isPushed = false;
};

/// Lets this thread load and free for a scope. Such calls would otherwise break
/// a graph that any thread is capturing, though they put nothing on its stream.
class RelaxedCaptureScope {
public:
  explicit RelaxedCaptureScope(const Driver &driver) : driver(driver) {
    driver.cuThreadExchangeStreamCaptureMode(&mode);
  }
  RelaxedCaptureScope(const RelaxedCaptureScope &) = delete;
  RelaxedCaptureScope &operator=(const RelaxedCaptureScope &) = delete;
  ~RelaxedCaptureScope() { driver.cuThreadExchangeStreamCaptureMode(&mode); }

private:
  const Driver &driver;
  int mode = kCaptureModeRelaxed;
};

class CudaKernels final : public Kernels {
public:
  CudaKernels(const Driver &driver, Handle context, Handle module)
      : driver(driver), context(context), module(module),
        mayStartEarly(driver.getVersionNumber() >=
                      kFirstVersionWithProgrammaticEdges) {}
  CudaKernels(const CudaKernels &) = delete;
  CudaKernels &operator=(const CudaKernels &) = delete;
  ~CudaKernels() override {
    ContextScope scope(driver, context);
    RelaxedCaptureScope relaxed(driver);
    if (scope.ok())
      driver.cuModuleUnload(module);
  }

  /// Finds every kernel now, so that a launch changes nothing and needs no
  /// lock.
  Status findKernels(const std::vector<std::string> &names) {
    for (const std::string &name : names)
      if (Code code =
              driver.cuModuleGetFunction(&kernels[name], module, name.c_str()))
        return driver.makeError(code, "find kernel '" + name + "' in the PTX");
    return {};
  }

  Status launch(const Launch &launch, Grid grid, void **parameters,
                Stream stream) override {
    auto kernel = kernels.find(launch.kernel);
    if (kernel == kernels.end())
      return Error{"the module has no kernel '" + launch.kernel + "'"};

    LaunchConfig config;
    config.grid[0] = static_cast<unsigned>(grid.numBlocks);
    config.block[0] = static_cast<unsigned>(grid.blockSize);
    config.stream = stream;
    LaunchAttribute startEarly = {kProgrammaticStreamSerialization, {1}};
    if (launch.waitsForPredecessor && mayStartEarly) {
      config.attributes = &startEarly;
      config.numAttributes = 1;
    }

    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    if (Code code = driver.cuLaunchKernelEx(&config, kernel->second, parameters,
                                            nullptr))
      return driver.makeError(code, "launch kernel '" + launch.kernel + "'");
    return {};
  }

private:
  const Driver &driver;
  Handle context;
  Handle module;
  /// Any launch may be captured. Started in order, a kernel's wait is no wait.
  bool mayStartEarly;
  std::unordered_map<std::string, Handle> kernels;
};

class DriverDevice final : public CudaDevice {
public:
  explicit DriverDevice(const Driver &driver) : driver(driver) {}
  DriverDevice(const DriverDevice &) = delete;
  DriverDevice &operator=(const DriverDevice &) = delete;
  ~DriverDevice() override {
    if (context)
      driver.cuDevicePrimaryCtxRelease(device);
  }

  Status attach(int ordinal) {
    int major = 0;
    int minor = 0;
    Code code = driver.cuDeviceGet(&device, ordinal);
    if (code == kSuccess)
      code = driver.cuDeviceGetName(name, sizeof(name) - 1, device);
    for (auto [value, attribute] : {std::pair(&major, kComputeCapabilityMajor),
                                    std::pair(&minor, kComputeCapabilityMinor),
                                    std::pair(&l2CacheBytes, kL2CacheSize)})
      if (code == kSuccess)
        code = driver.cuDeviceGetAttribute(value, attribute, device);
    if (code == kSuccess)
      code = driver.cuDevicePrimaryCtxRetain(&context, device);
    if (code != kSuccess)
      return driver.makeError(code, "open GPU " + to_string(ordinal));
    chip = major * 10 + minor;
    return {};
  }

  std::string getName() const override { return name; }
  std::string getChip() const override { return "sm_" + to_string(chip); }
  size_t getL2CacheBytes() const override { return l2CacheBytes; }

  Result<Allocation> allocate(size_t bytes) override {
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    void *memory = nullptr;
    // The driver refuses a size of 0.
    Code code = driver.cuMemAlloc(&memory, std::max<size_t>(bytes, 1));
    size_t free = 0;
    size_t total = 0;
    if (code == kOutOfMemory && driver.cuMemGetInfo(&free, &total) == kSuccess)
      return Error{"out of memory: cannot allocate " + to_string(bytes) +
                       " bytes on " + name + ", which has " + to_string(free) +
                       " of " + to_string(total) + " bytes free",
                   /*isFromDevice=*/true};
    if (code != kSuccess)
      return driver.makeError(code, "allocate " + to_string(bytes) +
                                        " bytes on " + name);
    return Allocation(memory, [this](void *pointer) {
      ContextScope scope(driver, context);
      RelaxedCaptureScope relaxed(driver);
      if (scope.ok())
        driver.cuMemFree(pointer);
    });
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
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    return driver.check(driver.cuStreamSynchronize(nullptr),
                        "finish the work on the GPU");
  }

  Result<Allocation>
  createConstant(const std::vector<uint8_t> &bytes) override {
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    RelaxedCaptureScope relaxed(driver);
    Result<Allocation> constant = allocate(bytes.size());
    if (!constant.ok() || bytes.empty())
      return constant;

    // The default stream would wait for one that is being captured.
    Handle handle = nullptr;
    if (Code code = driver.cuStreamCreate(&handle, kStreamNonBlocking))
      return driver.makeError(code, "create a stream");
    OwnedHandle stream(handle, driver.cuStreamDestroy);
    Code code = driver.cuMemcpyHtoDAsync(constant->get(), bytes.data(),
                                         bytes.size(), stream.get());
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
                   "', and " + name + " is " + getChip()};
    if (needed > chip)
      return Error{"the artifact needs " + artifact.chip + " or later, but " +
                   name + " is " + getChip()};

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
  loadKernels(const std::string &ptx,
              const std::vector<std::string> &names) override {
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    RelaxedCaptureScope relaxed(driver);
    Result<Handle> module = loadModule(ptx);
    if (!module.ok())
      return module.error();
    auto kernels = std::make_unique<CudaKernels>(driver, context, *module);
    if (Status status = kernels->findKernels(names); !status.ok())
      return status.error();
    return std::unique_ptr<Kernels>(std::move(kernels));
  }

  Result<std::vector<double>>
  timeGraph(const std::function<Status(Stream)> &enqueue,
            int replays) override {
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    return cuda::timeGraph(driver, enqueue, replays);
  }

private:
  Status copy(Code (*entryPoint)(void *, const void *, size_t),
              void *destination, const void *source, size_t bytes,
              const char *action) {
    ContextScope scope(driver, context);
    if (!scope.ok())
      return scope.error();
    Code code = bytes == 0 ? kSuccess : entryPoint(destination, source, bytes);
    // A copy from pageable memory returns once it is staged, not once it lands.
    if (code == kSuccess)
      code = driver.cuStreamSynchronize(nullptr);
    return driver.check(code, action);
  }

  Result<Handle> loadModule(const std::string &ptx) {
    constexpr size_t kLogBytes = 4096;
    char log[kLogBytes + 1] = {};
    int options[] = {kJitErrorLogBuffer, kJitErrorLogBufferSize};
    void *values[] = {log, reinterpret_cast<void *>(kLogBytes)};
    Handle module = nullptr;
    Code code = driver.cuModuleLoadDataEx(&module, ptx.c_str(),
                                          std::size(options), options, values);
    if (code == kSuccess)
      return module;
    if (std::string target = getDirective(ptx, ".target ");
        parseChip(target) > chip)
      return Error{"the kernels need " + target + " or later, but " + name +
                   " is " + getChip()};
    if (code == kUnsupportedPtxVersion)
      return Error{"the NVIDIA driver supports CUDA " + driver.getVersion() +
                   ", which is older than the artifact's PTX " +
                   getDirective(ptx, ".version ") +
                   "; update the driver, or compile for an older chip"};
    Error error = driver.makeError(code, "load the PTX on " + getName() + ", " +
                                             getChip());
    if (log[0] != '\0')
      error.message.append("\n").append(log);
    return error;
  }

  const Driver &driver;
  int device = 0;
  Handle context = nullptr;
  char name[256] = {};
  int chip = 0;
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
