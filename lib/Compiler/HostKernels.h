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

#include "LazyKernels.h"

namespace mlir::act {

/// Each links into this process what `compileToObject` made of `kernel`.
LoadedKernel loadCpuKernel(const std::string &object,
                           const std::string &kernel);
LoadedKernel loadEmulatedKernel(const std::string &object,
                                const std::string &kernel);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_HOSTKERNELS_H
