//===- Cpu.h --------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What a call on the CPU needs beyond one on a GPU: threads, and pages.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_CPU_H
#define ACT_PYTHON_EXTENSION_CPU_H

#include "act-c/Runtime.h"

namespace actpy {

/// `torch_get_num_threads` and `torch_parallel_for` of PyTorch's stable C
/// interface, or null.
struct ParallelApi {
  using Body = void (*)(int64_t begin, int64_t end, void *context);

  int32_t (*getNumThreads)(uint32_t *count) = nullptr;
  int32_t (*parallelFor)(int64_t begin, int64_t end, int64_t grainSize,
                         Body body, void *context) = nullptr;
};

/// Launches on the library's threads if it has any. They spin for a while after
/// each of its own ops, and would compete with others.
ActError *launchOnCpu(const ActFunction *function, const ActCall &call,
                      ParallelApi api);

/// Asks for huge pages under a large, new array without gaps, as NumPy does for
/// its own. Faulting it in by small pages takes longer than most kernels.
void adviseHugePages(const ActOperand &array);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_CPU_H
