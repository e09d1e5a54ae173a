//===- Background.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The thread that compiles ahead of need.
//
//===----------------------------------------------------------------------===//

#include "Background.h"

#include "act/Compiler/Jit.h"
#include "llvm/ADT/STLExtras.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <pthread.h>

using namespace mlir;
using namespace mlir::act;
using Clock = std::chrono::steady_clock;

/// First calls come in bursts, and one that meets a job may have to wait for
/// it. So jobs start only when no caller has compiled for this long.
static constexpr std::chrono::milliseconds kQuietTime(250);

namespace {
struct Job {
  const void *owner;
  std::function<void()> run;
};

struct State {
  bool isIdle() const { return numScopes == 0 && !runningOwner; }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  const void *runningOwner = nullptr;
  Clock::time_point quietFrom;
  int numWaiters = 0;
  int numScopes = 0;
  int numForks = 0;
  bool hasWorker = false;
  bool isStopped = false;
};
} // namespace

/// Never destroyed, because threads may still use it while the process exits.
static State *state = new State();

static thread_local bool isWorker = false;

static void prepareFork() {
  std::unique_lock lock(state->mutex);
  ++state->numForks;
  state->changed.wait(lock, [] { return state->isIdle(); });
  (void)lock.release();
}

static void resumeInParent() {
  --state->numForks;
  state->changed.notify_all();
  state->mutex.unlock();
}

/// The old state counts threads that the child does not have.
static void resumeInChild() { state = new State(); }

CompilingScope::CompilingScope() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    pthread_atfork(prepareFork, resumeInParent, resumeInChild);
  });
  std::scoped_lock lock(state->mutex);
  ++state->numScopes;
}

CompilingScope::~CompilingScope() {
  std::scoped_lock lock(state->mutex);
  --state->numScopes;
  if (!isWorker)
    state->quietFrom = Clock::now() + kQuietTime;
  state->changed.notify_all();
}

// These are POSIX threads, because a `std::thread` that cannot start aborts.
void act::runSideBySide(const std::function<void()> &job,
                        std::function<void()> help) {
  CompilingScope scope;
  auto run = [](void *function) -> void * {
    (*static_cast<std::function<void()> *>(function))();
    return nullptr;
  };
  pthread_t thread;
  bool isStarted = pthread_create(&thread, nullptr, run, &help) == 0;
  job();
  if (isStarted)
    pthread_join(thread, nullptr);
}

static void *work(void *) {
  isWorker = true;
  std::unique_lock lock(state->mutex);
  while (true) {
    state->changed.wait(lock, [] {
      return state->jobs.empty() || (state->isIdle() && state->numForks == 0);
    });
    if (state->jobs.empty())
      break;
    if (Clock::time_point start = state->quietFrom;
        state->numWaiters == 0 && Clock::now() < start) {
      state->changed.wait_until(lock, start);
      continue;
    }
    Job job = std::move(state->jobs.front());
    state->jobs.pop_front();
    state->runningOwner = job.owner;
    lock.unlock();
    job.run();
    lock.lock();
    state->runningOwner = nullptr;
    state->changed.notify_all();
  }
  state->hasWorker = false;
  return nullptr;
}

void act::runInBackground(const void *owner, std::function<void()> job) {
  // Registered this late, it runs before the exit handlers of what jobs use.
  static std::once_flag registered;
  std::call_once(registered, [] { std::atexit(stopBackgroundWork); });

  std::scoped_lock lock(state->mutex);
  if (state->isStopped)
    return;
  if (!state->hasWorker) {
    pthread_t worker;
    if (pthread_create(&worker, nullptr, work, nullptr) != 0)
      return;
    pthread_detach(worker);
    state->hasWorker = true;
  }
  state->jobs.push_back({owner, std::move(job)});
}

void act::cancelBackgroundWork(const void *owner) {
  std::unique_lock lock(state->mutex);
  llvm::erase_if(state->jobs,
                 [&](const Job &job) { return job.owner == owner; });
  state->changed.notify_all();
  state->changed.wait(lock, [&] { return state->runningOwner != owner; });
}

void act::waitForBackgroundWork() {
  std::unique_lock lock(state->mutex);
  ++state->numWaiters;
  state->changed.notify_all();
  state->changed.wait(
      lock, [] { return state->jobs.empty() && !state->runningOwner; });
  --state->numWaiters;
}

void act::stopBackgroundWork() {
  std::unique_lock lock(state->mutex);
  state->isStopped = true;
  state->jobs.clear();
  state->changed.notify_all();
  state->changed.wait(lock, [] { return state->isIdle(); });
}
