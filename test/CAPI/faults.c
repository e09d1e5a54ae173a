//===- faults.c -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Takes away the GPU's memory, the disk and the GPU itself. Each is an error
// that names the cause, and what can work again does.
//
//===----------------------------------------------------------------------===//

// RUN: rm -rf %t && env ACT_CACHE_DIR=%t ACT_BACKGROUND_COMPILE=0 %fake_driver \
// RUN:   env FAKE_DRIVER_MEMORY=4096 act-capi-faults-test 2>&1 | FileCheck %s --match-full-lines

#include "Inputs/Report.h"
#include "act-c/Compiler.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char text[] =
    "func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
    "  %weights = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>\n"
    "  %y = arith.mulf %x, %weights : tensor<2xf32>\n"
    "  return %y : tensor<2xf32>\n"
    "}\n";
static const ActSource source = {text, sizeof(text) - 1};

static ActDevice *gpu;
static ActProgram *program;
static _Alignas(16) float data[2] = {3, 4};

static ActError *launch(const ActProgram *callee) {
  int64_t extent = 2;
  ActOperand x = {ActElementTypeF32, data, 1, &extent};
  ActCall call = {&x, 1, &x, 1};
  return actFunctionLaunch(actProgramGetFunction(callee, 0), &call);
}

/// The limit's signal would end this process, which has no handler for it.
static void testLimitOnFileSize(void) {
  struct rlimit before, limit;
  getrlimit(RLIMIT_FSIZE, &before);
  limit = before;
  limit.rlim_cur = 100;
  setrlimit(RLIMIT_FSIZE, &limit);
  ActDevice *cpu = actDeviceOpenCpu();
  ActProgram *onCpu = NULL;
  ActError *error = actCompile(&source, cpu, &onCpu);
  error = error ? error : launch(onCpu);
  setrlimit(RLIMIT_FSIZE, &before);
  report("small files", error);
  printf("%g %g\n", data[0], data[1]);
  // CHECK:      small files: ok
  // CHECK-NEXT: 3 8
  actProgramDestroy(onCpu);
  actDeviceDestroy(cpu);
}

static void testOutOfMemory(void) {
  ActBuffer *all = NULL;
  report("too much", actDeviceAllocate(gpu, 4097, &all));
  // CHECK-NEXT: too much: device error: out of memory: cannot allocate 4097 bytes on Fake GPU, which has 4096 of 4096 bytes free
  report("all", actDeviceAllocate(gpu, 4096, &all));
  // CHECK-NEXT: all: ok
  report("constant", actCompile(&source, gpu, &program));
  // CHECK-NEXT: constant: device error: out of memory: cannot allocate 8 bytes {{.*}}
  actBufferDestroy(all);
  report("compile", actCompile(&source, gpu, &program));
  // CHECK-NEXT: compile: ok

  report("the rest", actDeviceAllocate(gpu, 4088, &all));
  // CHECK-NEXT: the rest: ok
  report("kernel", launch(program));
  // CHECK-NEXT: kernel: device error: cannot load the PTX on Fake GPU, {{.*}} (CUDA error 2)
  actBufferDestroy(all);
  report("again", launch(program));
  // CHECK-NEXT: launch {{.*}}
  // CHECK-NEXT: again: ok
}

static void testNewerArtifact(void) {
  ActBuffer *artifact = NULL;
  ActProgram *loaded = NULL;
  report("artifact", actCompileToArtifact(&source, &artifact));
  // CHECK-NEXT: artifact: ok
  char *bytes = actBufferGetData(artifact);
  char *version = strpbrk(bytes, "123456789");
  ++*version;
  report("newer", actProgramLoad(bytes, strlen(bytes), gpu, &loaded));
  // CHECK-NEXT: newer: program error: the artifact has version {{.}}, but this runtime reads versions up to {{.}}; update act, {{.*}}
  --*version;
  report("current", actProgramLoad(bytes, strlen(bytes), gpu, &loaded));
  // CHECK-NEXT: current: ok
  actProgramDestroy(loaded);
  actBufferDestroy(artifact);
}

static void testFork(void) {
  fflush(stdout);
  if (fork() == 0) {
    report("child", launch(program));
    // CHECK-NEXT: child: device error: {{.*}} forked after CUDA had started, spawn it instead
    fflush(stdout);
    _exit(0);
  }
  wait(NULL);
  report("parent", launch(program));
  // CHECK-NEXT: launch {{.*}}
  // CHECK-NEXT: parent: ok
}

static void testFaultOfAKernel(void) {
  enum { IllegalAddress = 700 };
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  *(_Atomic int *)dlsym(driver, "fakeFault") = IllegalAddress;
  report("launch", launch(program));
  // CHECK-NEXT: launch: device error: {{.*}} this process cannot use the GPU again
  report("wait", actDeviceSynchronize(gpu));
  // CHECK-NEXT: wait: device error: {{.*}} this process cannot use the GPU again
}

int main(void) {
  if (actDeviceOpenCuda(0, &gpu))
    return 1;
  testLimitOnFileSize();
  testOutOfMemory();
  testNewerArtifact();
  testFork();
  testFaultOfAKernel();
  actProgramDestroy(program);
  actDeviceDestroy(gpu);
  return 0;
}
