//===- HostKernels.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels that run in this process: the CPU's loops, and emulated GPU kernels.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_HOSTKERNELS_H
#define ACT_LIB_COMPILER_HOSTKERNELS_H

#include "Compilation.h"

namespace mlir::act {

/// Each takes a compilation whose module holds the kernels as functions, and
/// compiles one to machine code when it is first launched.
std::unique_ptr<actrt::Kernels>
createCpuKernels(std::unique_ptr<Compilation> compilation, CpuMath math);
std::unique_ptr<actrt::Kernels>
createEmulatedKernels(std::unique_ptr<Compilation> compilation);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_HOSTKERNELS_H
