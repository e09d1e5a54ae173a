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

/// The steps from a kernel's name to its module. Several threads may call each
/// at once.
struct KernelSteps {
  /// Gives the code. It is destroyed when it has done so for every kernel.
  std::function<actrt::Result<std::string>(const std::string &kernel)> compile;
  /// Runs only on the thread of a call, since loading may hold up other work on
  /// the device.
  std::function<LoadedKernel(const std::string &code,
                             const std::string &kernel)>
      load;
};

std::unique_ptr<actrt::Kernels>
createLazyKernels(const actrt::Manifest &manifest, OtherVariants others,
                  KernelSteps steps);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_LAZYKERNELS_H
