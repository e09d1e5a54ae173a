//===- runtime.c ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads an artifact and launches it, with the runtime's library alone.
//
//===----------------------------------------------------------------------===//

// RUN: act-compile %act_source/examples/gelu.mlir -o %t.act
// RUN: %fake_driver act-capi-runtime-test < %t.act 2>&1 | FileCheck %s --match-full-lines

// The program holds no LLVM, and takes less than 1 MiB.
// RUN: llvm-nm -C %act_build/bin/act-capi-runtime-test | not grep -E 'llvm::|mlir::'
// RUN: llvm-strip %act_build/bin/act-capi-runtime-test -o %t.stripped
// RUN: %if !sanitizers %{ find %t.stripped -size -1024k | grep stripped %}

#include "Inputs/Report.h"

static char artifact[1 << 22];

static void testLaunch(const ActFunction *gelu, const ActDevice *gpu) {
  ActBuffer *memory = NULL;
  report("allocate", actDeviceAllocate(gpu, 1024, &memory));
  // CHECK: allocate: ok
  char *data = actBufferGetData(memory);
  int64_t shape[] = {4, 16};
  ActOperand x = {
      .type = ActElementTypeBF16, .data = data, .rank = 2, .shape = shape};
  ActOperand y = x;
  y.data = data + 512;
  ActCall call = {.arguments = &x,
                  .numArguments = 1,
                  .results = &y,
                  .numResults = 1,
                  .stream = (void *)0x50};
  report("aligned", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: launch gelu_spread_v{{[248]}} on GPU 1, stream 0x50, with {{.}} attributes
  // CHECK-NEXT: aligned: ok

  // Only addresses change from here on, which is when a call reuses most.
  x.data = data + 2;
  report("shifted", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: launch gelu_spread_v1 on GPU 1, {{.*}}
  // CHECK-NEXT: shifted: ok
  y.data = data + 4;
  report("overlapping", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: overlapping: value error: result 0 of 'gelu' overlaps argument 0 in part{{.*}}
  y.data = data + 513;
  report("odd", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: odd: value error: result 0 of 'gelu' is misaligned{{.*}}
  x.data = y.data = data;
  report("in place", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: launch gelu_spread_v{{[248]}} on GPU 1, {{.*}}
  // CHECK-NEXT: in place: ok

  y.type = ActElementTypeF32;
  report("f32", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: f32: type error: result 0 of 'gelu' has f32 elements, but its type is tensor<?x?xbf16>
  y.type = (ActElementType)99;
  report("no type", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: no type: type error: result 0 has an unknown element type
  x.shape = NULL;
  report("no shape", actFunctionLaunch(gelu, &call));
  // CHECK-NEXT: no shape: value error: argument 0 has a rank but no shape
  actBufferDestroy(memory);
}

int main(void) {
  size_t size = fread(artifact, 1, sizeof(artifact), stdin);
  ActDevice *gpu = NULL;
  ActProgram *program = NULL;
  const ActFunction *gelu = NULL;
  if (actDeviceOpenCuda(1, &gpu) ||
      actProgramLoad(artifact, size, gpu, &program) ||
      actProgramLookup(program, "gelu", &gelu))
    return 1;
  testLaunch(gelu, gpu);

  size_t count = 0;
  const ActFunction *second = actProgramGetFunction(program, 1);
  const ActParameter *arguments = actFunctionGetArguments(second, &count);
  printf("%zu functions; %s takes %zu of rank %zu and extent %d\n",
         actProgramGetNumFunctions(program), actFunctionGetName(second), count,
         arguments[1].rank, (int)arguments[1].shape[0]);
  // CHECK-NEXT: 2 functions; gelu_vjp takes 2 of rank 2 and extent -1
  report("lookup", actProgramLookup(program, NULL, &gelu));
  // CHECK-NEXT: lookup: value error: the module has several functions; {{.*}}

  report("open", actDeviceOpenCuda(2, &gpu));
  // CHECK-NEXT: open: device error: there is no GPU 2; the NVIDIA driver finds 2
  report("truncated", actProgramLoad(artifact, size / 2, gpu, &program));
  // CHECK-NEXT: truncated: program error: the artifact is damaged{{.*}}
  ActDevice *cpu = actDeviceOpenCpu();
  report("cpu", actProgramLoad(artifact, size, cpu, &program));
  // CHECK-NEXT: cpu: device error: an artifact holds PTX, {{.*}}

  actDeviceDestroy(cpu);
  actDeviceDestroy(gpu);
  actProgramDestroy(program);
  return 0;
}
