//===- Jit.h --------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compilation for a process that is waiting to make a call: as little as the
// call needs, and nothing that the disk cache already holds.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_COMPILER_JIT_H
#define ACT_COMPILER_JIT_H

#include "act/Compiler/Compiler.h"
#include "act/Runtime/Cuda.h"

namespace mlir::act {

/// A function's first call compiles the kernels that it launches, and leaves
/// their other variants to a background thread. Only a call loads a kernel.
actrt::Result<actrt::Program> jitForCuda(const CompileRequest &request,
                                         actrt::CudaDevice &device);

/// For a single run, with its remarks: a call compiles the kernels that it
/// launches and no others, and nothing is cached.
actrt::Result<actrt::Program> compileForCuda(const CompileRequest &request,
                                             actrt::CudaDevice &device);

/// A function's first call compiles all of its kernels.
actrt::Result<actrt::Program> jitForCpu(const CompileRequest &request,
                                        actrt::Device &device);

/// Returns once the background thread has nothing left to compile.
void waitForBackgroundWork();

/// Drops what it has not begun, waits for all compilation that has begun, and
/// leaves every later kernel to the call that needs it. Runs at exit.
void stopBackgroundWork();

/// Counts manifests and kernels, over the life of the process.
struct CacheStatistics {
  /// Those that were read from the disk.
  uint64_t hits = 0;
  /// Those that were compiled.
  uint64_t misses = 0;
};

CacheStatistics getCacheStatistics();

} // namespace mlir::act

#endif // ACT_COMPILER_JIT_H
