//===- CudaKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads kernels on an NVIDIA GPU, and launches them in any of its contexts.
//
//===----------------------------------------------------------------------===//

#include "CudaKernels.h"

#include <atomic>
#include <charconv>
#include <mutex>
#include <unordered_map>

using namespace actrt;
using namespace actrt::cuda;

int cuda::parseChip(std::string_view chip) {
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

using Names = std::vector<std::string>;

struct Entry {
  Handle handle = nullptr;
  /// For a library's kernel, what the driver would look up for each launch in
  /// the primary context, if that is known.
  Handle inPrimary = nullptr;
  mutable std::atomic<bool> mayTakeAllSharedMemory = false;
};
using Functions = std::unordered_map<std::string, Entry>;

/// The options that ask the driver's compiler for its errors. They point into
/// this object.
struct JitLog {
  static constexpr size_t kBytes = 4096;
  static constexpr unsigned kNumOptions = 2;
  char text[kBytes + 1] = {};
  int options[kNumOptions] = {kJitErrorLogBuffer, kJitErrorLogBufferSize};
  void *values[kNumOptions] = {text, reinterpret_cast<void *>(kBytes)};
};

class CudaKernels : public Kernels {
public:
  explicit CudaKernels(const Gpu &gpu)
      : gpu(gpu), driver(gpu.driver),
        mayStartEarly(driver.getVersionNumber() >=
                      kFirstVersionWithProgrammaticEdges) {}
  CudaKernels(const CudaKernels &) = delete;
  CudaKernels &operator=(const CudaKernels &) = delete;

  /// Loads every kernel into `context`, which is current, so that a launch
  /// there cannot fail for want of it.
  virtual Status load(Handle context, const std::string &image,
                      const Names &names) = 0;

  Status launch(const Launch &launch, Grid grid, void **parameters,
                Stream stream) final {
    ContextScope scope(gpu, stream);
    if (!scope.ok())
      return scope.error();
    Result<const Functions *> functions = getFunctions(scope.getContext());
    if (!functions.ok())
      return functions.error();
    auto kernel = (*functions)->find(launch.kernel);
    if (kernel == (*functions)->end())
      return Error{"the module has no kernel '" + launch.kernel + "'"};

    LaunchConfig config;
    config.grid[0] = static_cast<unsigned>(grid.numBlocks);
    config.block[0] = static_cast<unsigned>(grid.blockSize);
    config.stream = stream;
    config.sharedMemoryBytes = static_cast<unsigned>(grid.sharedBytes);
    LaunchAttribute attributes[2];
    config.attributes = attributes;
    if (launch.waitsForPredecessor && mayStartEarly)
      attributes[config.numAttributes++] = {kProgrammaticStreamSerialization,
                                            {1}};
    if (launch.clusterSize)
      attributes[config.numAttributes++] = {
          kClusterDimension, {static_cast<int>(grid.clusterSize), 1, 1}};

    const Entry &entry = kernel->second;
    Code code = kSuccess;
    if (grid.sharedBytes > kDefaultSharedBytes &&
        !entry.mayTakeAllSharedMemory) {
      code = allowSharedMemory(entry.handle);
      entry.mayTakeAllSharedMemory = code == kSuccess;
    }
    bool isDirect = entry.inPrimary && !scope.isGuessed() &&
                    scope.getContext() == gpu.primaryContext;
    if (code == kSuccess)
      code = driver.cuLaunchKernelEx(&config,
                                     isDirect ? entry.inPrimary : entry.handle,
                                     parameters, nullptr);
    if (code != kSuccess)
      return driver.makeError(code, "launch kernel '" + launch.kernel + "'");
    return {};
  }

protected:
  /// Returns what to launch in `context`, which is current.
  virtual Result<const Functions *> getFunctions(Handle context) = 0;

  /// Lets one of those have all the shared memory that a block can.
  virtual Code allowSharedMemory(Handle function) const = 0;

  Error makeLoadError(Code code, const std::string &image,
                      const JitLog &log) const {
    std::string chip = "sm_" + std::to_string(gpu.chip);
    if (std::string target = getDirective(image, ".target ");
        parseChip(target) > gpu.chip)
      return Error{"the kernels need " + target + " or later, but " + gpu.name +
                   " is " + chip};
    if (code == kUnsupportedPtxVersion)
      return Error{"the NVIDIA driver supports CUDA " + driver.getVersion() +
                   ", which is older than the artifact's PTX " +
                   getDirective(image, ".version ") +
                   "; update the driver, or compile for an older chip"};
    Error error =
        driver.makeError(code, "load the PTX on " + gpu.name + ", " + chip);
    if (log.text[0] != '\0')
      error.message.append("\n").append(log.text);
    return error;
  }

  /// The driver may put off compiling and loading until a kernel is looked up.
  Error makeLookupError(Code code, const std::string &name,
                        const std::string &image, const JitLog &log) const {
    return code == kNotFound
               ? driver.makeError(code, "find kernel '" + name + "' in the PTX")
               : makeLoadError(code, image, log);
  }

  const Gpu &gpu;
  const Driver &driver;

private:
  /// Any launch may be captured. Started in order, a kernel's wait is no wait.
  bool mayStartEarly;
};

/// A library belongs to no context. The driver loads it into each in which one
/// of its kernels is launched.
class LibraryKernels final : public CudaKernels {
public:
  using CudaKernels::CudaKernels;

  ~LibraryKernels() override {
    RelaxedCaptureScope relaxed(driver);
    if (library)
      driver.cuLibraryUnload(library);
  }

  Status load(Handle context, const std::string &image,
              const Names &names) override {
    Handle loaded = nullptr;
    if (Code code = driver.cuLibraryLoadData(
            &loaded, image.c_str(), log.options, log.values,
            JitLog::kNumOptions, nullptr, nullptr, 0))
      return makeLoadError(code, image, log);
    library = loaded;
    for (const std::string &name : names) {
      Handle function = nullptr;
      Code code = driver.cuLibraryGetKernel(&kernels[name].handle, library,
                                            name.c_str());
      if (code == kSuccess)
        code = driver.cuKernelGetFunction(&function, kernels[name].handle);
      if (code != kSuccess)
        return makeLookupError(code, name, image, log);
      if (context == gpu.primaryContext)
        kernels[name].inPrimary = function;
    }
    return {};
  }

private:
  Result<const Functions *> getFunctions(Handle) override { return &kernels; }

  Code allowSharedMemory(Handle kernel) const override {
    return driver.cuKernelSetAttribute(kMaxDynamicSharedSizeBytes,
                                       gpu.sharedBytes, kernel, gpu.device);
  }

  Handle library = nullptr;
  Functions kernels;
  /// The driver may compile for as long as the library lives.
  JitLog log;
};

/// Before CUDA 12 there are no libraries, and each context needs a module.
class ModuleKernels final : public CudaKernels {
public:
  using CudaKernels::CudaKernels;

  ~ModuleKernels() override {
    unload(gpu.primaryContext, primary);
    for (auto &[context, module] : others)
      if (isAlive(module))
        unload(context, module);
  }

  Status load(Handle context, const std::string &image,
              const Names &names) override {
    this->image = image;
    this->names = names;
    Result<const Functions *> functions = getFunctions(context);
    return functions.ok() ? Status() : functions.error();
  }

private:
  struct Module {
    Handle handle = nullptr;
    Functions functions;
    /// The caller may destroy a context of its own, and get the same handle for
    /// a new one. This allocation goes with the context, and no later one has
    /// its ID.
    void *witness = nullptr;
    unsigned long long witnessId = 0;
  };

  Result<const Functions *> getFunctions(Handle context) override {
    bool isPrimary = context == gpu.primaryContext;
    if (isPrimary && hasPrimary)
      return &primary.functions;

    std::scoped_lock lock(mutex);
    RelaxedCaptureScope relaxed(driver);
    Module &module = isPrimary ? primary : others[context];
    if (isPrimary ? hasPrimary.load() : isAlive(module))
      return &module.functions;
    module = {};
    Status status = loadModule(module);
    if (status.ok() && !isPrimary)
      status = addWitness(module);
    if (!status.ok()) {
      unload(context, module);
      return status.error();
    }
    if (isPrimary)
      hasPrimary = true;
    return &module.functions;
  }

  Code allowSharedMemory(Handle function) const override {
    return driver.cuFuncSetAttribute(function, kMaxDynamicSharedSizeBytes,
                                     gpu.sharedBytes);
  }

  Status loadModule(Module &module) const {
    JitLog log;
    Handle loaded = nullptr;
    if (Code code = driver.cuModuleLoadDataEx(&loaded, image.c_str(),
                                              JitLog::kNumOptions, log.options,
                                              log.values))
      return makeLoadError(code, image, log);
    module.handle = loaded;
    for (const std::string &name : names)
      if (Code code = driver.cuModuleGetFunction(&module.functions[name].handle,
                                                 loaded, name.c_str()))
        return makeLookupError(code, name, image, log);
    return {};
  }

  Status addWitness(Module &module) const {
    Code code = driver.cuMemAlloc(&module.witness, 1);
    if (code == kSuccess)
      code = driver.cuPointerGetAttribute(&module.witnessId, kBufferId,
                                          module.witness);
    return driver.check(code, "load the kernels into the stream's context");
  }

  bool isAlive(const Module &module) const {
    unsigned long long id = 0;
    return module.witness &&
           driver.cuPointerGetAttribute(&id, kBufferId, module.witness) ==
               kSuccess &&
           id == module.witnessId;
  }

  void unload(Handle context, Module &module) const {
    if (!module.handle)
      return;
    ContextScope scope(driver, context);
    RelaxedCaptureScope relaxed(driver);
    if (scope.ok())
      driver.cuModuleUnload(module.handle);
    if (scope.ok() && module.witness)
      driver.cuMemFree(module.witness);
    module = {};
  }

  std::string image;
  Names names;
  /// Once it is set, `primary` does not change, and is read without the lock.
  std::atomic<bool> hasPrimary = false;
  Module primary;
  std::mutex mutex;
  std::unordered_map<Handle, Module> others;
};

} // namespace

Result<std::unique_ptr<Kernels>>
cuda::loadKernels(const Gpu &gpu, const std::string &image,
                  const std::vector<std::string> &names) {
  ContextScope scope(gpu, /*stream=*/nullptr);
  if (!scope.ok())
    return scope.error();
  RelaxedCaptureScope relaxed(gpu.driver);
  std::unique_ptr<CudaKernels> kernels;
  if (gpu.driver.hasLibraries())
    kernels = std::make_unique<LibraryKernels>(gpu);
  else
    kernels = std::make_unique<ModuleKernels>(gpu);
  if (Status status = kernels->load(scope.getContext(), image, names);
      !status.ok())
    return status.error();
  return std::unique_ptr<Kernels>(std::move(kernels));
}
