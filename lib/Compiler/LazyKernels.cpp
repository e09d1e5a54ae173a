//===- LazyKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels that are compiled one by one, when a call first needs them.
//
//===----------------------------------------------------------------------===//

#include "LazyKernels.h"

#include "Background.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"

#include <atomic>
#include <mutex>

using namespace mlir;
using namespace mlir::act;
using actrt::Launch;
using actrt::Status;

namespace {
/// The maps never change shape, so a call whose kernels are loaded takes no
/// lock.
class LazyKernels final : public actrt::Kernels {
public:
  LazyKernels(const actrt::Manifest &manifest, OtherVariants others,
              KernelLoader loader)
      : others(others), loader(std::move(loader)) {
    for (const actrt::Function &function : manifest.functions) {
      wasCalled.try_emplace(function.name, false);
      for (const Launch &launch : function.launches)
        slots.try_emplace(launch.kernel);
    }
    numMissing = slots.size();
  }

  ~LazyKernels() override { cancelBackgroundWork(this); }

  Status prepare(const actrt::Function &function,
                 const std::vector<const Launch *> &launches) override {
    if (numMissing == 0)
      return {};
    if (Status status = load(launches); !status.ok())
      return status;
    if (others == OtherVariants::OnDemand ||
        wasCalled.find(function.name)->second.exchange(true))
      return {};

    CompilingScope scope;
    for (const Launch &launch : function.launches) {
      // A kernel that fails here fails again for the call that needs it.
      auto job = [this, name = launch.kernel] { (void)load(name); };
      if (others == OtherVariants::AtOnce)
        job();
      else
        runInBackground(this, job);
    }
    return {};
  }

  Status launch(const Launch &launch, actrt::Grid grid, void **parameters,
                actrt::Stream stream) override {
    return slots.at(launch.kernel)
        .module->launch(launch, grid, parameters, stream);
  }

private:
  struct Slot {
    std::mutex mutex;
    std::atomic<bool> isLoaded = false;
    std::unique_ptr<actrt::Kernels> module;
  };

  Status load(ArrayRef<const Launch *> launches) {
    auto loadEach = [&](auto &&range) -> Status {
      for (const Launch *launch : range)
        if (Status status = load(launch->kernel); !status.ok())
          return status;
      return {};
    };
    auto isMissing = [&](const Launch *launch) {
      return !slots.at(launch->kernel).isLoaded;
    };
    if (others != OtherVariants::InBackground ||
        llvm::count_if(launches, isMissing) < 2)
      return loadEach(launches);

    // Two threads work from the two ends.
    Status status;
    runSideBySide([&] { status = loadEach(launches); },
                  [&] { (void)loadEach(llvm::reverse(launches)); });
    return status;
  }

  Status load(const std::string &name) {
    Slot &slot = slots.find(name)->second;
    if (slot.isLoaded)
      return {};
    CompilingScope scope;
    std::scoped_lock lock(slot.mutex);
    if (slot.isLoaded)
      return {};
    LoadedKernel kernel = loader(name);
    if (!kernel.ok())
      return kernel.error();
    slot.module = std::move(*kernel);
    slot.isLoaded = true;
    // The loader holds an MLIR context, which takes megabytes.
    if (--numMissing == 0)
      loader = nullptr;
    return {};
  }

  OtherVariants others;
  llvm::StringMap<Slot> slots;
  llvm::StringMap<std::atomic<bool>> wasCalled;
  std::atomic<size_t> numMissing;
  KernelLoader loader;
};
} // namespace

std::unique_ptr<actrt::Kernels>
act::createLazyKernels(const actrt::Manifest &manifest, OtherVariants others,
                       KernelLoader loader) {
  return std::make_unique<LazyKernels>(manifest, others, std::move(loader));
}
