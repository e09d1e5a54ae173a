//===- Target.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The device that `--device` names, and how a module gets onto it.
//
//===----------------------------------------------------------------------===//

#include "Target.h"

#include "act/Compiler/Jit.h"

using namespace mlir::act;
using namespace mlir::act::tool;

Result<Executable> Executable::create(Result<actrt::Program> program,
                                      llvm::StringRef entry) {
  if (!program.ok())
    return program.error();
  const std::vector<actrt::Function> &functions =
      program->getManifest().functions;
  Result<const actrt::Function *> function = program->lookup(entry);
  if (!function.ok())
    return makeError(function.error().message +
                     (entry.empty() && !functions.empty()
                          ? "; choose one with --entry"
                          : ""));
  size_t index = *function - functions.data();
  return Executable(std::move(*program), index);
}

Result<Target> Target::open(DeviceKind kind) {
  if (kind == DeviceKind::Cpu)
    return Target(kind, actrt::createCpuDevice());
  if (kind == DeviceKind::Emulated)
    return Target(kind, actrt::createEmulatedDevice());

  Result<std::unique_ptr<actrt::CudaDevice>> gpu = actrt::CudaDevice::open();
  if (gpu.ok()) {
    if (kind == DeviceKind::Auto)
      llvm::errs() << "using cuda: found " << (*gpu)->getName() << " ("
                   << (*gpu)->getChip() << ")\n";
    return Target(DeviceKind::Cuda, std::move(*gpu));
  }
  if (kind == DeviceKind::Cuda)
    return gpu.error();
  llvm::errs() << "using cpu: " << gpu.error().message << '\n';
  return Target(DeviceKind::Cpu, actrt::createCpuDevice());
}

actrt::CudaDevice *Target::getCuda() const {
  return kind == DeviceKind::Cuda
             ? static_cast<actrt::CudaDevice *>(device.get())
             : nullptr;
}

Result<Executable> Target::compile(CompileRequest request,
                                   llvm::StringRef entry) const {
  request.entry = entry;
  if (kind == DeviceKind::Cpu)
    return Executable::create(compileForCpu(request, *device), entry);
  if (kind == DeviceKind::Emulated)
    return Executable::create(compileForEmulator(request, *device), entry);
  return Executable::create(compileForCuda(request, *getCuda()), entry);
}

Result<Executable>
Target::compileForTiming(const CompileRequest &request) const {
  if (kind != DeviceKind::Cuda)
    return compile(request, request.entry);
  // Compiling other variants meanwhile would disturb the measurement.
  stopBackgroundWork();
  return Executable::create(jitForCuda(request, *getCuda()), request.entry);
}

Result<Executable> Target::load(const Module &module,
                                llvm::StringRef entry) const {
  if (kind == DeviceKind::Cuda && module.artifact)
    return Executable::create(getCuda()->load(*module.artifact), entry);
  return compile(module.request, entry);
}
