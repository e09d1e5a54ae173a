//===- ThreadPool.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime's own threads. They start when first needed, serve all callers,
// and sleep between jobs, so they take no time from another library's.
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <pthread.h>
#include <unistd.h>
#include <vector>

using namespace actrt;

namespace {
/// A caller's request for help.
struct Request {
  Work work;
  void *job;
  size_t numWanted;
  size_t numWorking = 0;
};

class Pool {
public:
  /// Returns this process's pool. None is ever destroyed, so exit waits for no
  /// thread, and a forked child just abandons its parent's, locked or not.
  static Pool &get();

  void run(Request request);

private:
  void startWorkers(size_t count);
  [[noreturn]] void serve();

  pid_t process = getpid();
  std::mutex mutex;
  std::condition_variable requested;
  std::condition_variable finished;
  /// Those that want more threads, oldest first.
  std::vector<Request *> requests;
  size_t numWorkers = 0;
};
} // namespace

Pool &Pool::get() {
  static std::atomic<Pool *> shared = nullptr;
  Pool *pool = shared;
  if (pool && pool->process == getpid())
    return *pool;
  auto *fresh = new Pool();
  if (!shared.compare_exchange_strong(pool, fresh))
    delete fresh;
  return *shared;
}

void Pool::startWorkers(size_t count) {
  // The workers inherit this mask, and leave signals to the program's threads.
  // A fault cannot be left to another.
  sigset_t blocked, own;
  sigfillset(&blocked);
  for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &own);

  // These are POSIX threads, because a `std::thread` that cannot start aborts.
  auto start = [](void *pool) -> void * { static_cast<Pool *>(pool)->serve(); };
  for (pthread_t worker;
       numWorkers < count && pthread_create(&worker, nullptr, start, this) == 0;
       ++numWorkers)
    pthread_detach(worker);
  pthread_sigmask(SIG_SETMASK, &own, nullptr);
}

void Pool::serve() {
  std::unique_lock lock(mutex);
  while (true) {
    requested.wait(lock, [&] { return !requests.empty(); });
    Request &request = *requests.front();
    ++request.numWorking;
    if (--request.numWanted == 0)
      requests.erase(requests.begin());
    lock.unlock();
    request.work(request.job);
    lock.lock();
    if (--request.numWorking == 0)
      finished.notify_all();
  }
}

void Pool::run(Request request) {
  size_t numHelpers = request.numWanted;
  std::unique_lock lock(mutex);
  if (numWorkers < numHelpers)
    startWorkers(numHelpers);
  requests.push_back(&request);
  lock.unlock();
  for (size_t i = 0; i < numHelpers; ++i)
    requested.notify_one();

  request.work(request.job);

  lock.lock();
  requests.erase(std::remove(requests.begin(), requests.end(), &request),
                 requests.end());
  finished.wait(lock, [&] { return request.numWorking == 0; });
}

void actrt::runOnPool(Work work, void *job, size_t count) {
  Pool::get().run({work, job, count - 1});
}
