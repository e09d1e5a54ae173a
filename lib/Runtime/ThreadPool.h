//===- ThreadPool.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime's own threads, for callers that lend none.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_THREADPOOL_H
#define ACT_LIB_RUNTIME_THREADPOOL_H

#include "act/Runtime/Threads.h"

namespace actrt {

/// Calls `work(job)` on this thread, and on up to `count - 1` others if they
/// become free before that call ends. Returns when every call has.
void runOnPool(Work work, void *job, size_t count);

} // namespace actrt

#endif // ACT_LIB_RUNTIME_THREADPOOL_H
