//===- CudaKernels.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads kernels on an NVIDIA GPU, and launches them in any of its contexts.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_CUDAKERNELS_H
#define ACT_LIB_RUNTIME_CUDAKERNELS_H

#include "CudaContext.h"

namespace actrt::cuda {

/// Returns 90 for "sm_90" or "sm_90a", and 0 for what is no chip's name.
int parseChip(std::string_view chip);

/// Implements `CudaDevice::loadKernels`. `gpu` must outlive the result.
Result<std::unique_ptr<Kernels>>
loadKernels(const Gpu &gpu, const std::string &image,
            const std::vector<std::string> &names);

} // namespace actrt::cuda

#endif // ACT_LIB_RUNTIME_CUDAKERNELS_H
