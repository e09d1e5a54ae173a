//===- Timing.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Times calls on a GPU by the method of `act-run --bench`.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_EXAMPLES_AHEAD_OF_TIME_TIMING_H
#define ACT_EXAMPLES_AHEAD_OF_TIME_TIMING_H

#include <cuda_runtime_api.h>

/// Ends the program if the CUDA runtime has reported an error.
void checkCuda(cudaError_t error);

/// Returns how many copies of the operands keep calls out of the L2 cache.
int getNumCopies(size_t bytesPerCall);

/// Returns the median seconds that the work of `enqueue` takes on the GPU.
double timeOnGpu(void (*enqueue)(void *context), void *context,
                 cudaStream_t stream);

#endif // ACT_EXAMPLES_AHEAD_OF_TIME_TIMING_H
