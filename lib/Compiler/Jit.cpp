//===- Jit.cpp ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Splits a compilation into a manifest and one piece of code for each kernel,
// and takes each piece from the cache if it can.
//
//===----------------------------------------------------------------------===//

#include "act/Compiler/Jit.h"

#include "Background.h"
#include "Cache.h"
#include "HostKernels.h"
#include "HostObject.h"
#include "ManifestReader.h"
#include "Ptx.h"

using namespace mlir;
using namespace mlir::act;
using actrt::Result;

namespace {
/// The steps that differ between devices.
struct Backend {
  /// All that the code depends on beside the request.
  std::string target;
  void (*buildPipeline)(OpPassManager &, const NvvmPipelineOptions &);
  /// Takes what the pipeline left, and does not change it.
  Result<std::string> (*getCode)(Compilation &, StringRef kernel);
  decltype(KernelSteps::load) load;
};

/// The pieces of one request. MLIR is entered only when one is not cached.
class Pieces {
public:
  Pieces(CompileRequest request, Backend backend, Cache cache)
      : request(std::move(request)), backend(std::move(backend)),
        cache(std::move(cache)) {}

  Result<actrt::Manifest> getManifest() {
    actrt::Artifact artifact;
    bool isCompiled = false;
    Result<std::string> bytes = get("", [&]() -> Result<std::string> {
      FailureOr<actrt::Manifest> manifest = readManifest(lowered->getModule());
      if (failed(manifest))
        return lowered->takeError();
      artifact.manifest = std::move(*manifest);
      isCompiled = true;
      return actrt::serialize(artifact);
    });
    if (!bytes.ok())
      return bytes.error();
    if (isCompiled)
      return std::move(artifact.manifest);
    Result<actrt::Artifact> stored = actrt::deserialize(*bytes);
    if (!stored.ok())
      return stored.error();
    return std::move(stored->manifest);
  }

  Result<std::string> getCode(const std::string &kernel) {
    return get(kernel, [&] { return backend.getCode(*lowered, kernel); });
  }

private:
  Result<std::string> get(StringRef piece,
                          function_ref<Result<std::string>()> create) {
    return cache.getOrCreate({backend.target, request.name, request.source,
                              request.entry, request.options, piece},
                             [&]() -> Result<std::string> {
                               actrt::Status status = lower();
                               return status.ok() ? create() : status.error();
                             });
  }

  actrt::Status lower() {
    std::scoped_lock lock(mutex);
    if (lowered)
      return {};
    auto created = Compilation::create(request);
    if (!created.ok())
      return created.error();
    Compilation &compilation = **created;
    auto build = [&](OpPassManager &pm) {
      backend.buildPipeline(pm, compilation.getOptions());
    };
    if (failed(compilation.run(compilation.getModule(), build,
                               /*verifyEachPass=*/false)))
      return compilation.takeError();
    lowered = std::move(*created);
    return {};
  }

  CompileRequest request;
  Backend backend;
  Cache cache;
  std::mutex mutex;
  std::unique_ptr<Compilation> lowered;
};
} // namespace

static Result<actrt::Program> jit(CompileRequest request, Backend backend,
                                  OtherVariants others, actrt::Device &device) {
  Result<Cache> cache = Cache::open();
  if (!cache.ok())
    return cache.error();
  // Remarks would depend on the cache, and come from another thread.
  request.onRemark = nullptr;
  auto pieces =
      std::make_shared<Pieces>(std::move(request), backend, std::move(*cache));
  Result<actrt::Manifest> manifest = pieces->getManifest();
  if (!manifest.ok())
    return manifest.error();
  auto compile = [pieces](const std::string &kernel) {
    return pieces->getCode(kernel);
  };
  auto kernels =
      createLazyKernels(*manifest, others, {compile, std::move(backend.load)});
  return actrt::Program::create(std::move(*manifest), std::move(kernels),
                                device);
}

//===----------------------------------------------------------------------===//
// CUDA
//===----------------------------------------------------------------------===//

static Result<NvptxModule> lowerKernel(Compilation &compilation,
                                       StringRef kernel) {
  auto lock = compilation.lock();
  OwningOpRef<ModuleOp> module = compilation.extractGpuKernel(kernel);
  auto build = [&](OpPassManager &pm) {
    buildKernelsToNvvmPipeline(pm, compilation.getOptions());
  };
  if (failed(compilation.run(*module, build, /*verifyEachPass=*/false)))
    return compilation.takeError();
  FailureOr<NvptxModule> translated =
      translateToNvptx(cast<gpu::GPUModuleOp>(module->getBody()->back()));
  if (failed(translated))
    return compilation.takeError();
  return std::move(*translated);
}

static Result<std::string> getPtx(Compilation &compilation, StringRef kernel) {
  Result<NvptxModule> module = lowerKernel(compilation, kernel);
  return module.ok() ? compileToPtx(std::move(*module)) : module.error();
}

static auto loadOn(actrt::CudaDevice &device) {
  return [&device](const std::string &ptx, const std::string &kernel) {
    return device.loadKernels(ptx, {kernel});
  };
}

Result<actrt::Program> act::compileForCuda(const CompileRequest &request,
                                           actrt::CudaDevice &device) {
  CompilingScope scope;
  CompileRequest forDevice = request;
  forDevice.defaultChip = device.getChip();
  auto created = Compilation::create(forDevice);
  if (!created.ok())
    return created.error();
  std::shared_ptr<Compilation> lowered = std::move(*created);
  Result<actrt::Manifest> manifest = lowered->lower([&](OpPassManager &pm) {
    buildToGpuHostCodePipeline(pm, lowered->getOptions());
  });
  if (!manifest.ok())
    return manifest.error();
  auto compile = [lowered](const std::string &kernel) {
    return getPtx(*lowered, kernel);
  };
  auto kernels = createLazyKernels(*manifest, OtherVariants::OnDemand,
                                   {compile, loadOn(device)});
  return actrt::Program::create(std::move(*manifest), std::move(kernels),
                                device);
}

Result<actrt::Program> act::jitForCuda(const CompileRequest &request,
                                       actrt::CudaDevice &device) {
  CompilingScope scope;
  CompileRequest forDevice = request;
  forDevice.defaultChip = device.getChip();
  Backend backend = {device.getChip(),
                     [](OpPassManager &pm, const NvvmPipelineOptions &options) {
                       buildToGpuHostCodePipeline(pm, options);
                     },
                     getPtx, loadOn(device)};
  bool mayUseThread = StringRef(std::getenv("ACT_BACKGROUND_COMPILE")) != "0";
  return jit(std::move(forDevice), std::move(backend),
             mayUseThread ? OtherVariants::InBackground
                          : OtherVariants::OnDemand,
             device);
}

//===----------------------------------------------------------------------===//
// CPU
//===----------------------------------------------------------------------===//

Result<actrt::Program> act::jitForCpu(const CompileRequest &request,
                                      actrt::Device &device) {
  CompilingScope scope;
  const llvm::orc::JITTargetMachineBuilder &host = getHost();
  Backend backend = {host.getCPU() + " " + host.getFeatures().getString(),
                     [](OpPassManager &pm, const NvvmPipelineOptions &) {
                       buildToCpuKernelsPipeline(pm, CpuMath::Approximate,
                                                 getHostRegisterBytes());
                     },
                     [](Compilation &compilation, StringRef kernel) {
                       return compileToObject(compilation, kernel,
                                              CpuMath::Approximate);
                     },
                     loadCpuKernel};
  return jit(request, std::move(backend), OtherVariants::AtOnce, device);
}
