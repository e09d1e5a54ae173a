//===- Background.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The thread that compiles ahead of need, and what makes compiling safe beside
// a fork or an exit.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_BACKGROUND_H
#define ACT_LIB_COMPILER_BACKGROUND_H

#include <functional>

namespace mlir::act {

/// Marks this thread as compiling. A fork or an exit waits for the scope to
/// end, as it may hold locks, and no background job starts meanwhile or soon
/// after.
class CompilingScope {
public:
  CompilingScope();
  CompilingScope(const CompilingScope &) = delete;
  CompilingScope &operator=(const CompilingScope &) = delete;
  ~CompilingScope();
};

/// Runs `job` on this thread and `help` on another, and waits for both. If the
/// system has no thread to give, `help` does not run.
void runSideBySide(const std::function<void()> &job,
                   std::function<void()> help);

/// Queues `job` for a thread that lives only while there are jobs. A job may
/// never run: the queue is dropped at exit, and in the child of a fork.
void runInBackground(const void *owner, std::function<void()> job);

/// Drops `owner`'s jobs, and waits if one is running.
void cancelBackgroundWork(const void *owner);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_BACKGROUND_H
