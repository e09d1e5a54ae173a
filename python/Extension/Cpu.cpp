//===- Cpu.cpp ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Threads and pages for calls on the CPU.
//
//===----------------------------------------------------------------------===//

#include "Cpu.h"

#include "ElementTypes.h"

#include <pthread.h>
#include <sys/mman.h>

using namespace actpy;

/// GNU OpenMP does not survive a fork: a child would wait for ever for the
/// threads that its parent had.
static bool isForked = false;
[[maybe_unused]] static const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { isForked = true; });

static void runOnLibraryThreads(ActWork work, void *job, size_t count,
                                void *api) {
  auto call = [=] { work(job); };
  static_cast<ParallelApi *>(api)->parallelFor(
      0, count, /*grainSize=*/1,
      [](int64_t, int64_t, void *context) {
        (*static_cast<decltype(call) *>(context))();
      },
      &call);
}

ActError *actpy::launchOnCpu(const ActFunction *function, const ActCall &call,
                             ParallelApi api) {
  uint32_t count = 0;
  if (!api.getNumThreads || !api.parallelFor || api.getNumThreads(&count) != 0)
    return actFunctionLaunch(function, &call);
  ActThreads threads = {count, isForked ? nullptr : runOnLibraryThreads, &api};
  return actFunctionLaunchOnThreads(function, &call, &threads);
}

void actpy::adviseHugePages(const ActOperand &array) {
  constexpr uintptr_t kHugePageBytes = 2 << 20;
  uintptr_t bytes = getElementType(array.type).bytes;
  for (size_t dim = 0; dim < array.rank; ++dim)
    bytes *= array.shape[dim];
  if (bytes < 2 * kHugePageBytes)
    return;
  // Just the huge pages that lie wholly inside. A system may ignore the advice.
  uintptr_t head = -reinterpret_cast<uintptr_t>(array.data) % kHugePageBytes;
  madvise(static_cast<char *>(array.data) + head,
          (bytes - head) / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}
