//===- Target.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The device that `--device` names, and how a module gets onto it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_TARGET_H
#define ACT_TOOLS_ACT_RUN_TARGET_H

#include "Common/Module.h"
#include "act/Runtime/Cuda.h"

namespace mlir::act::tool {

enum class DeviceKind : uint8_t { Auto, Cpu, Emulated, Cuda };

/// A program, and the function of it that is to run.
class Executable {
public:
  /// An empty `entry` stands for the program's only function.
  static Result<Executable> create(Result<actrt::Program> program,
                                   llvm::StringRef entry);

  const actrt::Function &getFunction() const {
    return program.getManifest().functions[index];
  }

  Result<std::vector<const actrt::Launch *>>
  explain(const actrt::Call &call) const {
    return program.explain(getFunction(), call);
  }

  Status launch(const actrt::Call &call, actrt::Stream stream = nullptr) const {
    return program.launch(getFunction(), call, stream);
  }

private:
  Executable(actrt::Program program, size_t index)
      : program(std::move(program)), index(index) {}

  actrt::Program program;
  size_t index;
};

/// An open device. It must outlive what is compiled for it.
class Target {
public:
  /// For `Auto`, says on standard error which device it took.
  static Result<Target> open(DeviceKind kind);

  /// Never `Auto`.
  DeviceKind getKind() const { return kind; }
  actrt::Device &getDevice() const { return *device; }
  /// Returns null for a host device.
  actrt::CudaDevice *getCuda() const;

  Result<Executable> compile(CompileRequest request,
                             llvm::StringRef entry) const;

  /// The same for `request.entry`, which is just to be timed. On a GPU, it goes
  /// through the disk cache.
  Result<Executable> compileForTiming(const CompileRequest &request) const;

  /// Takes the PTX of an artifact if this device can run it, and otherwise
  /// compiles the module's source.
  Result<Executable> load(const Module &module, llvm::StringRef entry) const;

private:
  Target(DeviceKind kind, std::unique_ptr<actrt::Device> device)
      : kind(kind), device(std::move(device)) {}

  DeviceKind kind;
  std::unique_ptr<actrt::Device> device;
};

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_TARGET_H
