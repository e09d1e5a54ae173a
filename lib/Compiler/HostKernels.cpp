//===- HostKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles kernels for this machine on demand, and calls them.
//
//===----------------------------------------------------------------------===//

#include "HostKernels.h"

#include "Emulator.h"
#include "act/Codegen/Passes.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::act;

static actrt::Error toError(llvm::Error error) {
  return {"cannot compile for this machine: " +
          llvm::toString(std::move(error))};
}

/// LLVM carries a bf16 from one basic block to the next as an f32, and narrows
/// it again, exactly, by this call, which older system libraries lack. The
/// result goes in the low bits of a float register.
static float narrowToBFloat16(float value) {
  return llvm::bit_cast<float>(llvm::bit_cast<uint32_t>(value) >> 16);
}

namespace {
struct CompiledKernel {
  std::unique_ptr<ExecutionEngine> engine;
  PackedFunction function;
  bool hasBarriers;
};

/// Most variants of a kernel are never launched, so none is compiled before.
class LazyJit {
public:
  LazyJit(std::unique_ptr<Compilation> compilation, CpuMath math)
      : compilation(std::move(compilation)), math(math) {}

  actrt::Result<const CompiledKernel *> lookup(StringRef name);

private:
  actrt::Result<CompiledKernel> compile(StringRef name);

  std::unique_ptr<Compilation> compilation;
  CpuMath math;
  std::mutex mutex;
  llvm::StringMap<CompiledKernel> kernels;
};

class CpuKernels : public actrt::Kernels {
public:
  CpuKernels(std::unique_ptr<Compilation> compilation, CpuMath math)
      : jit(std::move(compilation), math) {}

  actrt::Status launch(const actrt::Launch &launch, int64_t gridSize,
                       void **parameters, actrt::Stream stream) override {
    actrt::Result<const CompiledKernel *> kernel = jit.lookup(launch.kernel);
    if (!kernel.ok())
      return kernel.error();
    (*kernel)->function(parameters);
    return {};
  }

private:
  LazyJit jit;
};

class EmulatedKernels : public actrt::Kernels {
public:
  explicit EmulatedKernels(std::unique_ptr<Compilation> compilation)
      : jit(std::move(compilation), CpuMath::Approximate) {}

  actrt::Status launch(const actrt::Launch &launch, int64_t gridSize,
                       void **parameters, actrt::Stream stream) override {
    actrt::Result<const CompiledKernel *> kernel = jit.lookup(launch.kernel);
    if (!kernel.ok())
      return kernel.error();
    // A kernel's shared memory is a global.
    std::scoped_lock lock(running);
    return emulateLaunch((*kernel)->function, (*kernel)->hasBarriers, launch,
                         gridSize, parameters);
  }

private:
  LazyJit jit;
  std::mutex running;
};
} // namespace

actrt::Result<const CompiledKernel *> LazyJit::lookup(StringRef name) {
  std::scoped_lock lock(mutex);
  if (!kernels.contains(name)) {
    actrt::Result<CompiledKernel> kernel = compile(name);
    if (!kernel.ok())
      return kernel.error();
    kernels.try_emplace(name, std::move(*kernel));
  }
  return &kernels.at(name);
}

actrt::Result<CompiledKernel> LazyJit::compile(StringRef name) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });

  // The kernel gets a module of its own, with just the symbols that it uses.
  ModuleOp all = compilation->getModule();
  OwningOpRef<ModuleOp> module = ModuleOp::create(all.getLoc());
  func::FuncOp function = all.lookupSymbol<func::FuncOp>(name).clone();
  function.setPublic();
  module->push_back(function);
  std::optional<SymbolTable::UseRange> uses =
      SymbolTable::getSymbolUses(&function.getBody());
  for (const SymbolTable::SymbolUse &use : *uses)
    if (!module->lookupSymbol(use.getSymbolRef()))
      module->push_back(all.lookupSymbol(use.getSymbolRef())->clone());
  bool hasBarriers = module->lookupSymbol(kEmulatorBarrier) != nullptr;
  if (failed(compilation->run(*module, [&](OpPassManager &pm) {
        buildHostToLLVMPipeline(pm, math);
      })))
    return compilation->takeError();

  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return toError(host.takeError());
  host->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  auto machine = host->createTargetMachine();
  if (!machine)
    return toError(machine.takeError());
  auto optimize = makeOptimizingTransformer(/*optLevel=*/1, /*sizeLevel=*/0,
                                            machine->get());
  ExecutionEngineOptions options;
  options.transformer = optimize;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  auto engine = ExecutionEngine::create(*module, options, std::move(*machine));
  if (!engine)
    return toError(engine.takeError());

  (*engine)->registerSymbols([](llvm::orc::MangleAndInterner intern) {
    auto define = [](auto *hook) {
      return llvm::orc::ExecutorSymbolDef::fromPtr(
          hook, llvm::JITSymbolFlags::Exported);
    };
    return llvm::orc::SymbolMap{
        {intern("__truncsfbf2"), define(narrowToBFloat16)},
        {intern(kEmulatorBarrier), define(emulateBarrier)},
        {intern(kEmulatorCheckAlignment), define(checkEmulatedAlignment)}};
  });
  llvm::Expected<PackedFunction> packed = (*engine)->lookupPacked(name);
  if (!packed)
    return toError(packed.takeError());
  return CompiledKernel{std::move(*engine), *packed, hasBarriers};
}

std::unique_ptr<actrt::Kernels>
act::createCpuKernels(std::unique_ptr<Compilation> compilation, CpuMath math) {
  return std::make_unique<CpuKernels>(std::move(compilation), math);
}

std::unique_ptr<actrt::Kernels>
act::createEmulatedKernels(std::unique_ptr<Compilation> compilation) {
  return std::make_unique<EmulatedKernels>(std::move(compilation));
}
