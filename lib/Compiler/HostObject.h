//===- HostObject.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles a kernel to an object file for this machine.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_HOSTOBJECT_H
#define ACT_LIB_COMPILER_HOSTOBJECT_H

#include "Compilation.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"

namespace mlir::act {

/// Describes this machine as far as its object files depend on it.
const llvm::orc::JITTargetMachineBuilder &getHost();

/// Returns the size of this machine's widest vector registers.
int64_t getHostRegisterBytes();

/// Returns the symbol of the `PackedFunction` that calls `kernel`.
std::string getPackedName(StringRef kernel);

/// Compiles the function `kernel` of the compilation's module.
actrt::Result<std::string> compileToObject(Compilation &compilation,
                                           StringRef kernel, CpuMath math);

/// Compiles a function of its gpu.module, for the emulator.
actrt::Result<std::string> compileForEmulation(Compilation &compilation,
                                               StringRef kernel);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_HOSTOBJECT_H
