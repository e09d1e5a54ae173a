//===- HostKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Links object files into this process, and calls their kernels.
//
//===----------------------------------------------------------------------===//

#include "HostKernels.h"

#include "Emulator.h"
#include "HostObject.h"
#include "act/Codegen/Passes.h"
#include "act/Runtime/Threads.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
using namespace mlir::act;
namespace orc = llvm::orc;

/// LLVM carries a bf16 from one basic block to the next as an f32, and narrows
/// it again, exactly, by this call, which older system libraries lack. The
/// result goes in the low bits of a float register.
static float narrowToBFloat16(float value) {
  return llvm::bit_cast<float>(llvm::bit_cast<uint32_t>(value) >> 16);
}

namespace {
/// Supplies the functions that kernels call and no system library has.
struct HookGenerator : orc::DefinitionGenerator {
  llvm::Error tryToGenerate(orc::LookupState &, orc::LookupKind,
                            orc::JITDylib &library, orc::JITDylibLookupFlags,
                            const orc::SymbolLookupSet &wanted) override {
    orc::SymbolMap found;
    auto offer = [&](StringRef name, auto *hook) {
      for (const orc::SymbolStringPtr &symbol : llvm::make_first_range(wanted))
        if (*symbol == name)
          found[symbol] = orc::ExecutorSymbolDef::fromPtr(
              hook, llvm::JITSymbolFlags::Exported);
    };
    offer("__truncsfbf2", narrowToBFloat16);
    offer(kEmulatorBarrier, emulator::barrier);
    offer(kEmulatorClusterBarrier, emulator::clusterBarrier);
    offer(kEmulatorShuffle, emulator::shuffle);
    offer(kEmulatorCheckAlignment, emulator::checkAlignment);
    offer(kEmulatorSharedMemory, emulator::getSharedMemory);
    offer(kEmulatorMapShared, emulator::mapShared);
    offer(kEmulatorCopy, emulator::copy);
    offer(kEmulatorCommit, emulator::commit);
    offer(kEmulatorWait, emulator::wait);
    if (found.empty())
      return llvm::Error::success();
    for (StringRef hook :
         {kEmulatorBarrier, kEmulatorClusterBarrier, kEmulatorShuffle})
      threadsMeet |= found.contains(library.getExecutionSession().intern(hook));
    return library.define(orc::absoluteSymbols(std::move(found)));
  }

  bool threadsMeet = false;
};

struct LinkedKernel {
  std::unique_ptr<orc::LLJIT> jit;
  PackedFunction function;
  bool threadsMeet;
};

class CpuKernel : public actrt::Kernels {
public:
  explicit CpuKernel(LinkedKernel kernel) : kernel(std::move(kernel)) {}

  actrt::Status launch(const actrt::Launch &launch, actrt::Grid grid,
                       void **parameters, actrt::Stream stream) override {
    actrt::runTasks(grid.numBlocks, [&](int64_t begin, int64_t end) {
      kernel.function(parameters, begin, end);
    });
    return {};
  }

private:
  LinkedKernel kernel;
};

class EmulatedKernel : public actrt::Kernels {
public:
  explicit EmulatedKernel(LinkedKernel kernel) : kernel(std::move(kernel)) {}

  actrt::Status launch(const actrt::Launch &launch, actrt::Grid grid,
                       void **parameters, actrt::Stream stream) override {
    return emulateLaunch(kernel.function, kernel.threadsMeet, launch, grid,
                         parameters);
  }

private:
  LinkedKernel kernel;
};
} // namespace

template <typename KernelTy>
static LoadedKernel load(StringRef object, StringRef kernel) {
  std::string causes;
  auto fail = [&](llvm::Error error) {
    return actrt::Error{("cannot load kernel '" + kernel + "': " + causes +
                         llvm::toString(std::move(error)))
                            .str()};
  };
  auto jit = orc::LLJITBuilder()
                 .setJITTargetMachineBuilder(getHost())
                 .setPlatformSetUp(orc::setUpInactivePlatform)
                 .create();
  if (!jit)
    return fail(jit.takeError());
  auto &hooks =
      (*jit)->getMainJITDylib().addGenerator(std::make_unique<HookGenerator>());
  if (llvm::Error error =
          (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return fail(std::move(error));

  // The session's own reporter would print.
  orc::ExecutionSession &session = (*jit)->getExecutionSession();
  session.setErrorReporter([&](llvm::Error error) {
    causes += llvm::toString(std::move(error)) + "; ";
  });
  llvm::Expected<orc::ExecutorAddr> address =
      (*jit)->lookup(getPackedName(kernel));
  session.setErrorReporter(llvm::consumeError);
  if (!address)
    return fail(address.takeError());
  return LoadedKernel(std::make_unique<KernelTy>(LinkedKernel{
      std::move(*jit), address->toPtr<PackedFunction>(), hooks.threadsMeet}));
}

LoadedKernel act::loadCpuKernel(const std::string &object,
                                const std::string &kernel) {
  if (actrt::Status status = actrt::checkThreadSetting(); !status.ok())
    return status.error();
  return load<CpuKernel>(object, kernel);
}

LoadedKernel act::loadEmulatedKernel(const std::string &object,
                                     const std::string &kernel) {
  return load<EmulatedKernel>(object, kernel);
}
