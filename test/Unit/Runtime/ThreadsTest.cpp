//===- ThreadsTest.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests how tasks are shared among threads.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Threads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

using namespace actrt;

/// Returns whether `count` threads were in a task at once. Each calls `visit`.
static bool meet(int64_t count, const std::function<void()> &visit = [] {}) {
  std::mutex mutex;
  std::condition_variable arrived;
  int64_t numArrived = 0;
  bool haveMet = true;
  ThreadsScope scope({static_cast<size_t>(count)});
  runTasks(count, [&](int64_t, int64_t) {
    std::unique_lock lock(mutex);
    visit();
    ++numArrived;
    arrived.notify_all();
    if (!arrived.wait_for(lock, std::chrono::minutes(1),
                          [&] { return numArrived == count; }))
      haveMet = false;
  });
  return haveMet;
}

static bool runsEachTaskOnce(int64_t numTasks) {
  std::vector<std::atomic<int>> runs(numTasks);
  runTasks(numTasks, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task)
      ++runs.at(task);
  });
  return std::all_of(runs.begin(), runs.end(), [](int n) { return n == 1; });
}

TEST(Threads, ServeSeveralCallersAtOnce) {
  std::vector<std::thread> callers;
  for (size_t count : {0, 1, 2, 3, 8})
    callers.emplace_back([count] {
      ThreadsScope scope({count});
      for (int64_t numTasks = 1; numTasks < 200; ++numTasks)
        EXPECT_TRUE(runsEachTaskOnce(numTasks));
    });
  for (std::thread &caller : callers)
    caller.join();
}

TEST(Threads, TakeTheFloatingPointModeOfEachCaller) {
  for (int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    EXPECT_TRUE(meet(4, [&] { EXPECT_EQ(std::fegetround(), mode); }));
  }
}

TEST(Threads, ThatAreLentGetTheirOwnModeBack) {
  ThreadsScope scope({2, [](Work work, void *job, size_t, void *) {
                        std::thread([&] {
                          std::fesetround(FE_DOWNWARD);
                          work(job);
                          EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
                        }).join();
                      }});
  runTasks(2, [caller = std::this_thread::get_id()](int64_t, int64_t) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  });
}

TEST(Threads, ThatFailToStartLeaveTheTasksToTheCaller) {
  ThreadsScope scope({4, [](Work, void *, size_t, void *) {}});
  EXPECT_TRUE(runsEachTaskOnce(100));
}

TEST(Threads, StartAgainAfterAForkInTheMiddleOfAJob) {
  ASSERT_TRUE(meet(3));
  std::atomic<bool> isDone = false;
  std::thread busy([&] {
    while (!isDone)
      EXPECT_TRUE(meet(3));
  });
  for (int i = 0; i < 10; ++i) {
    pid_t child = fork();
    if (child == 0)
      _exit(meet(3) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  isDone = true;
  busy.join();
}
