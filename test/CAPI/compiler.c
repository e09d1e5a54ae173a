//===- compiler.c ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Differentiates, compiles and runs a function, from several threads at once.
//
//===----------------------------------------------------------------------===//

// RUN: rm -rf %t && env ACT_CACHE_DIR=%t %fake_driver act-capi-compiler-test 2>%t.errors | FileCheck %s
// RUN: count 0 < %t.errors

#include "act-c/Compiler.h"
#include "Inputs/Report.h"

#include <pthread.h>
#include <string.h>

static const char *const text =
    "!t = tensor<?x?xf32>\n"
    "!row = tensor<1x?xf32>\n"
    "func.func @f(%x: !t, %scale: !row) -> !t {\n"
    "  %y = act.modulate %x, %scale : (!t, !row) -> !t\n"
    "  return %y : !t\n"
    "}\n";

struct Run {
  const ActFunction *vjp;
  ActError *error;
  _Alignas(16) float dscale[4];
};

/// Gives `dscale` the column sums of x, which is its own cotangent, squared.
static void *run(void *context) {
  struct Run *run = context;
  _Alignas(16) float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, scale[4] = {0};
  _Alignas(16) char workspace[4096];
  int64_t shape[] = {2, 4}, row[] = {1, 4}, resultShape[2], resultStrides[2];
  ActOperand arguments[] = {
      {.type = ActElementTypeF32, .data = x, .rank = 2, .shape = shape},
      {.type = ActElementTypeF32, .data = x, .rank = 2, .shape = shape},
      {.type = ActElementTypeF32, .data = scale, .rank = 2, .shape = row}};
  ActLayout layout = {resultShape, resultStrides};
  ActOperand result = {.type = ActElementTypeF32,
                       .data = run->dscale,
                       .rank = 2,
                       .shape = resultShape,
                       .strides = resultStrides};
  ActCall call = {arguments, 3, &result, 1, workspace, 0, NULL};
  run->error = actFunctionInferResults(run->vjp, arguments, 3, &layout,
                                       &call.workspaceSize);
  if (!run->error && call.workspaceSize <= sizeof(workspace))
    run->error = actFunctionLaunch(run->vjp, &call);
  return NULL;
}

static void testCpu(const ActSource *source) {
  ActDevice *cpu = actDeviceOpenCpu();
  ActProgram *program = NULL;
  report("cpu", actCompile(source, cpu, &program));
  // CHECK: cpu: ok
  actDeviceDestroy(cpu);

  pthread_t threads[4];
  struct Run runs[4];
  for (int i = 0; i < 4; ++i) {
    runs[i].vjp = actProgramGetFunction(program, 0);
    pthread_create(&threads[i], NULL, run, &runs[i]);
  }
  for (int i = 0; i < 4; ++i) {
    pthread_join(threads[i], NULL);
    const float *sums = runs[i].dscale;
    printf("%g %g %g %g ", sums[0], sums[1], sums[2], sums[3]);
    report("run", runs[i].error);
  }
  // CHECK-COUNT-4: 26 40 58 80 run: ok
  actProgramDestroy(program);
}

static void testGpu(const ActSource *source) {
  ActDevice *gpu = NULL;
  static ActProgram *program = NULL;
  report("gpu", actDeviceOpenCuda(0, &gpu));
  // The first program is destroyed while its other variants are compiled, and
  // the second is still there at exit.
  for (int i = 0; i < 2; ++i) {
    actProgramDestroy(program);
    report("compile", actCompile(source, gpu, &program));
    struct Run once = {.vjp = actProgramGetFunction(program, 0)};
    run(&once);
    report("run", once.error);
  }
  // CHECK-COUNT-2: launch f_vjp_{{.*}} on GPU 0, stream (nil), with 1 attributes
  // CHECK-NEXT: run: ok
  actStopBackgroundWork();
  actDeviceDestroy(gpu);
}

static void testSharing(void) {
  const char *module =
      "!t = tensor<?x?xf32>\n"
      "func.func @f(%dy: !t, %x: !t, %unused: !t) -> (!t, !t) {\n"
      "  %dx = arith.mulf %dy, %x : !t\n"
      "  return %dx, %dy : !t, !t\n"
      "}\n";
  ActSource source = {module, strlen(module), "f.mlir", "f", NULL};
  ActBuffer *table = NULL;
  report("sharing", actFindSharing(&source, &table));
  // CHECK: sharing: ok
  const char *flags = actBufferGetData(table);
  for (size_t i = 0; i < actBufferGetSize(table); ++i)
    printf("%d", flags[i]);
  printf("\n");
  // CHECK-NEXT: 226326
  actBufferDestroy(table);
  size_t count = 0;
  report("count", actCountKernels(&source, &count));
  // CHECK-NEXT: count: ok
  printf("%zu kernel\n", count);
  // CHECK-NEXT: 1 kernel
  source.entry = NULL;
  report("entry", actFindSharing(&source, &table));
  // CHECK-NEXT: entry: program error: the entry must name a public function
}

int main(void) {
  ActSource source = {text, strlen(text), "f.mlir", "f", NULL};
  ActBuffer *module = NULL;
  int64_t wrt[] = {1, 7};
  if (actGenerateVjp(&source, wrt, 1, &module))
    return 1;
  ActSource vjp = {actBufferGetData(module), actBufferGetSize(module), NULL,
                   "f_vjp", NULL};
  testCpu(&vjp);
  testGpu(&vjp);
  testSharing();
  actBufferDestroy(module);

  ActBuffer *output = NULL;
  source.options = "chip=sm_89";
  report("artifact", actCompileToArtifact(&source, &output));
  printf("%.100s\n", (const char *)actBufferGetData(output));
  // CHECK: artifact: ok
  // CHECK: "chip": "sm_89"
  actBufferDestroy(output);

  report("wrt", actGenerateVjp(&source, wrt, 2, &output));
  // CHECK: wrt: program error: f.mlir:3:1: error: wrt names argument 7
  source.options = "unroll=99";
  report("options", actCompileToPtx(&source, &output));
  // CHECK: options: program error: option unroll=99 is impossible
  source.options = NULL;
  source.size -= 3;
  report("source", actCompileToPtx(&source, &output));
  // CHECK: source: program error: f.mlir:5:{{[0-9]+}}: error:
  return 0;
}
