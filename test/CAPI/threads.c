//===- threads.c ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lends threads to a call on the CPU.
//
//===----------------------------------------------------------------------===//

// RUN: env ACT_CACHE_SIZE=0 ACT_NUM_THREADS=5 act-capi-threads-test | FileCheck %s

#include "Inputs/Report.h"
#include "act-c/Compiler.h"

#include <pthread.h>
#include <string.h>

enum { kLength = 1 << 18 };

static const char *const text =
    "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %y = arith.addf %x, %x : tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n";

struct Job {
  ActWork work;
  void *job;
};

static void *help(void *context) {
  struct Job *job = context;
  job->work(job->job);
  return NULL;
}

static void runInPairs(ActWork work, void *job, size_t count, void *name) {
  printf("%s is asked for %zu threads\n", (const char *)name, count);
  struct Job shared = {work, job};
  pthread_t helper;
  pthread_create(&helper, NULL, help, &shared);
  work(job);
  pthread_join(helper, NULL);
}

static void launch(const ActFunction *function, ActThreads threads) {
  static float x[kLength], y[kLength];
  for (int i = 0; i < kLength; ++i) {
    x[i] = (float)i;
    y[i] = -1;
  }
  int64_t shape[] = {kLength};
  ActOperand argument = {
      .type = ActElementTypeF32, .data = x, .rank = 1, .shape = shape};
  ActOperand result = argument;
  result.data = y;
  ActCall call = {&argument, 1, &result, 1, NULL, 0, NULL};
  ActError *error = actFunctionLaunchOnThreads(function, &call, &threads);
  int numWrong = 0;
  for (int i = 0; i < kLength; ++i)
    numWrong += y[i] != 2 * x[i];
  printf("%d wrong, ", numWrong);
  report("launch", error);
}

int main(void) {
  ActSource source = {text, strlen(text), NULL, NULL, NULL};
  ActDevice *cpu = actDeviceOpenCpu();
  ActProgram *program = NULL;
  report("compile", actCompile(&source, cpu, &program));
  // CHECK: compile: ok
  const ActFunction *function = actProgramGetFunction(program, 0);

  launch(function, (ActThreads){3, runInPairs, "first"});
  // CHECK-NEXT: first is asked for 3 threads
  // CHECK-NEXT: 0 wrong, launch: ok
  launch(function, (ActThreads){0, runInPairs, "second"});
  // CHECK-NEXT: second is asked for 5 threads
  // CHECK-NEXT: 0 wrong, launch: ok
  launch(function, (ActThreads){1, runInPairs, "third"});
  // CHECK-NEXT: 0 wrong, launch: ok
  launch(function, (ActThreads){2, NULL, NULL});
  // CHECK-NEXT: 0 wrong, launch: ok

  actProgramDestroy(program);
  actDeviceDestroy(cpu);
  return 0;
}
