//===- Threads.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Shares the tasks of a CPU kernel among threads.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Threads.h"

#include "ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <sched.h>
#include <thread>
#include <utility>

using namespace actrt;

static thread_local Threads current;

ThreadsScope::ThreadsScope(Threads threads)
    : outer(std::exchange(current, threads)) {}

ThreadsScope::~ThreadsScope() { current = outer; }

/// Returns `ACT_NUM_THREADS`, or 0 if it is not set.
static Result<size_t> readSetting() {
  const char *text = std::getenv("ACT_NUM_THREADS");
  size_t count = 0;
  if (!text || !*text)
    return count;
  const char *end = text + std::strlen(text);
  if (std::from_chars(text, end, count).ptr != end || count == 0)
    return Error{"ACT_NUM_THREADS is '" + std::string(text) +
                 "', but must be a whole number from 1 up"};
  return count;
}

/// Never destroyed, because a thread may launch while the process exits.
static const Result<size_t> &getSetting() {
  static const auto &setting = *new Result<size_t>(readSetting());
  return setting;
}

Status actrt::checkThreadSetting() {
  return getSetting().ok() ? Status() : getSetting().error();
}

static size_t getDefaultCount() {
  if (const Result<size_t> &setting = getSetting(); setting.ok() && *setting)
    return *setting;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
    return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

namespace {
/// Tasks that threads claim as they become free, so that none waits for one
/// that starts late or is slow.
class Job {
public:
  Job(int64_t numTasks, int64_t numThreads,
      const std::function<void(int64_t, int64_t)> &body)
      : numTasks(numTasks), numThreads(numThreads), body(body) {
    std::fegetenv(&mode);
  }

  bool isDone() const { return next == numTasks; }

  void work() {
    std::fenv_t ownMode;
    std::fegetenv(&ownMode);
    std::fesetenv(&mode);
    for (int64_t begin = next; begin < numTasks;) {
      // Half a share of what is left: long runs of memory at first, and short
      // ones to finish together.
      int64_t end =
          begin + std::max<int64_t>((numTasks - begin) / (2 * numThreads), 1);
      if (next.compare_exchange_weak(begin, end)) {
        body(begin, end);
        begin = next;
      }
    }
    std::fesetenv(&ownMode);
  }

private:
  int64_t numTasks;
  int64_t numThreads;
  const std::function<void(int64_t, int64_t)> &body;
  std::fenv_t mode;
  std::atomic<int64_t> next = 0;
};
} // namespace

void actrt::runTasks(int64_t numTasks,
                     const std::function<void(int64_t, int64_t)> &body) {
  size_t count = numTasks;
  if (count > 1)
    count = std::min(count, current.count ? current.count : getDefaultCount());
  if (count <= 1)
    return body(0, numTasks);

  Job job(numTasks, count, body);
  Work work = [](void *job) { static_cast<Job *>(job)->work(); };
  if (current.run)
    current.run(work, &job, count, current.context);
  else
    runOnPool(work, &job, count);
  // Lent threads may have failed to start.
  if (!job.isDone())
    job.work();
}
