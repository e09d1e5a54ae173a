//===- Threads.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Shares the tasks of a CPU kernel among threads.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_THREADS_H
#define ACT_RUNTIME_THREADS_H

#include "act/Artifact/Result.h"

#include <cstddef>
#include <cstdint>
#include <functional>

namespace actrt {

/// What each thread that takes part in a job calls.
using Work = void (*)(void *job);

/// The threads that a kernel may use.
struct Threads {
  /// The most, with the caller. 0 stands for `ACT_NUM_THREADS`, or else for the
  /// CPUs on which the caller may run.
  size_t count = 0;
  /// Calls `work(job)` at least once, at best on `count` threads side by side,
  /// and returns when every call has. Null stands for the runtime's own pool.
  void (*run)(Work work, void *job, size_t count, void *context) = nullptr;
  void *context = nullptr;
};

/// While it lives, the kernels that this thread launches use `threads`.
class ThreadsScope {
public:
  explicit ThreadsScope(Threads threads);
  ThreadsScope(const ThreadsScope &) = delete;
  ThreadsScope &operator=(const ThreadsScope &) = delete;
  ~ThreadsScope();

private:
  Threads outer;
};

/// Fails if `ACT_NUM_THREADS` is set to anything but a count.
Status checkThreadSetting();

/// Calls `body` on ranges that together hold each task once, in the caller's
/// floating-point mode. A single task involves no other thread.
void runTasks(int64_t numTasks,
              const std::function<void(int64_t begin, int64_t end)> &body);

} // namespace actrt

#endif // ACT_RUNTIME_THREADS_H
