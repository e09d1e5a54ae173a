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
              KernelSteps steps)
      : others(others), steps(std::move(steps)) {
    for (const actrt::Function &function : manifest.functions) {
      wasCalled.try_emplace(function.name, false);
      for (const Launch &launch : function.launches)
        slots.try_emplace(launch.kernel);
    }
    numUncompiled = slots.size();
  }

  ~LazyKernels() override { cancelBackgroundWork(this); }

  Status prepare(const actrt::Function &function,
                 const std::vector<const Launch *> &launches) override {
    auto isLoaded = [&](const Launch *launch) -> bool {
      return slots.at(launch->kernel).isLoaded;
    };
    if (!llvm::all_of(launches, isLoaded))
      if (Status status = load(launches); !status.ok())
        return status;
    if (others == OtherVariants::OnDemand || numUncompiled == 0 ||
        wasCalled.find(function.name)->second.exchange(true))
      return {};

    CompilingScope scope;
    for (const Launch &launch : function.launches) {
      // A kernel that fails here fails again for the call that needs it.
      if (others == OtherVariants::AtOnce)
        (void)load(launch.kernel);
      else
        runInBackground(this,
                        [this, name = launch.kernel] { compileAhead(name); });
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
    std::atomic<bool> isCompiled = false;
    std::atomic<bool> isLoaded = false;
    std::string code;
    std::unique_ptr<actrt::Kernels> module;
  };

  Status load(ArrayRef<const Launch *> launches) {
    Status status;
    auto loadEach = [&] {
      for (const Launch *launch : launches)
        if (status = load(launch->kernel); !status.ok())
          return;
    };
    auto isUncompiled = [&](const Launch *launch) {
      return !slots.at(launch->kernel).isCompiled;
    };
    if (others != OtherVariants::InBackground ||
        llvm::count_if(launches, isUncompiled) < 2) {
      loadEach();
      return status;
    }

    // A second thread compiles from the other end.
    runSideBySide(loadEach, [&] {
      for (const Launch *launch : llvm::reverse(launches))
        compileAhead(launch->kernel);
    });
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
    if (Status status = compile(name, slot); !status.ok())
      return status;
    LoadedKernel kernel = steps.load(slot.code, name);
    if (!kernel.ok())
      return kernel.error();
    slot.module = std::move(*kernel);
    std::string().swap(slot.code);
    slot.isLoaded = true;
    return {};
  }

  /// A failure is left to the call that needs the kernel, which can report it.
  void compileAhead(const std::string &name) {
    Slot &slot = slots.find(name)->second;
    if (slot.isCompiled)
      return;
    CompilingScope scope;
    std::scoped_lock lock(slot.mutex);
    (void)compile(name, slot);
  }

  /// The caller holds the slot's lock.
  Status compile(const std::string &name, Slot &slot) {
    if (slot.isCompiled)
      return {};
    actrt::Result<std::string> code = steps.compile(name);
    if (!code.ok())
      return code.error();
    slot.code = std::move(*code);
    slot.isCompiled = true;
    // The step holds an MLIR context, which takes megabytes.
    if (--numUncompiled == 0)
      steps.compile = nullptr;
    return {};
  }

  OtherVariants others;
  llvm::StringMap<Slot> slots;
  llvm::StringMap<std::atomic<bool>> wasCalled;
  std::atomic<size_t> numUncompiled;
  KernelSteps steps;
};
} // namespace

std::unique_ptr<actrt::Kernels>
act::createLazyKernels(const actrt::Manifest &manifest, OtherVariants others,
                       KernelSteps steps) {
  return std::make_unique<LazyKernels>(manifest, others, std::move(steps));
}
