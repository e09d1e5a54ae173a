//===- LazyKernels.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels that are compiled one by one, when a call first needs them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_LAZYKERNELS_H
#define ACT_LIB_COMPILER_LAZYKERNELS_H

#include "act/Runtime/Device.h"

namespace mlir::act {

/// When the kernels that a function's first call does not launch are compiled.
enum class OtherVariants : uint8_t { OnDemand, AtOnce, InBackground };

/// A module that holds one kernel.
using LoadedKernel = actrt::Result<std::unique_ptr<actrt::Kernels>>;

/// Takes a kernel's name. Several threads may call it at once. It is destroyed
/// when every kernel is loaded.
using KernelLoader = std::function<LoadedKernel(const std::string &)>;

std::unique_ptr<actrt::Kernels>
createLazyKernels(const actrt::Manifest &manifest, OtherVariants others,
                  KernelLoader loader);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_LAZYKERNELS_H
