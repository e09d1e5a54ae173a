//===- errors.c -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Gives the library what it must refuse. Each refusal is an error with a
// message, and the host goes on with nothing printed.
//
//===----------------------------------------------------------------------===//

// RUN: rm -rf %t && env ACT_CACHE_DIR=%t %fake_driver act-capi-errors-test 2>&1 | FileCheck %s --match-full-lines

#include "Inputs/Report.h"
#include "act-c/Compiler.h"

#include <stdlib.h>
#include <string.h>

static ActDevice *cpu, *gpu;

/// Returns whether `error` is of `kind` and says something.
static int isRefusal(ActError *error, ActErrorKind kind) {
  int is = error && actErrorGetKind(error) == kind &&
           *actErrorGetMessage(error) != '\0';
  actErrorDestroy(error);
  return is;
}

/// Says so unless every way into the compiler refuses `source`.
static void expectRefused(const char *label, ActSource source) {
  ActProgram *program = NULL;
  ActBuffer *output = NULL;
  if (!isRefusal(actCompile(&source, cpu, &program), ActErrorKindProgram) ||
      !isRefusal(actCompile(&source, gpu, &program), ActErrorKindProgram) ||
      !isRefusal(actCompileToArtifact(&source, &output), ActErrorKindProgram) ||
      program || output)
    printf("not refused: %s\n", label);
}

static ActSource getSource(const char *text, const char *options) {
  ActSource source = {text, strlen(text), NULL, NULL, options};
  return source;
}

static const char *const valid =
    "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %y = act.gelu %x : tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n";

static const char *const invalidSources[] = {
    "",
    "\xff\xfe\x01",
    "ML\xefR\x0d",
    "other.op",
    "func.func private @f()",
    "func.func @f(%x: f32) -> f32 { return %y : f32 }",
    "func.func @f(%x: tensor<4xi8>) -> tensor<4xi8> {"
    "  %y = act.gelu %x : tensor<4xi8> return %y : tensor<4xi8> }",
    "func.func @f(%x: tensor<*xf32>) -> tensor<*xf32> {"
    "  return %x : tensor<*xf32> }",
    "func.func @f(%x: f32) -> f32 { %0 = arith.extf %x : f32 to f128"
    "  %1 = arith.mulf %0, %0 : f128 %2 = arith.addf %0, %1 : f128"
    "  %y = arith.truncf %2 : f128 to f32 return %y : f32 }",
    "func.func @f(%x: memref<4xf32>) { return }",
    "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {"
    "  %i = arith.constant -3 : index %n = tensor.dim %x, %i : tensor<?xf32>"
    "  %y = tensor.empty(%n) : tensor<?xf32> return %y : tensor<?xf32> }",
    "func.func @f(%x: f32) -> f32 {"
    "  %y = call @f(%x) : (f32) -> f32 return %y : f32 }",
    "func.func @f(%x: f32) -> f32 { cf.br ^loop ^loop: cf.br ^loop }",
};

static const char *const invalidOptions[] = {
    "nonsense",      "unroll",    "unroll=0", "unroll={",    "unroll='",
    "block-size=-1", "chip=sm_1", "chip=",    "chip=gfx90a", "help"};

// Whatever else is printed comes between two lines that must be adjacent.
// CHECK-NOT: {{.+}}
// CHECK: open: ok

static void testArtifacts(void) {
  ActSource source = getSource(valid, NULL);
  ActBuffer *artifact = NULL;
  report("artifact", actCompileToArtifact(&source, &artifact));
  // CHECK-NEXT: artifact: ok
  char *bytes = actBufferGetData(artifact);
  size_t size = actBufferGetSize(artifact);

  // Every byte of the head, and then a sample.
  ActProgram *program = NULL;
  for (size_t i = 0; i < size; i += i < 128 ? 1 : 997) {
    if (!isRefusal(actProgramLoad(bytes, i, gpu, &program),
                   ActErrorKindProgram))
      printf("not refused: the first %zu bytes\n", i);
    bytes[i] ^= 0x40;
    if (!isRefusal(actProgramLoad(bytes, size, gpu, &program),
                   ActErrorKindProgram))
      printf("not refused: a changed byte %zu\n", i);
    bytes[i] ^= 0x40;
  }
  report("intact", actProgramLoad(bytes, size, gpu, &program));
  // CHECK-NEXT: intact: ok
  actProgramDestroy(program);
  actBufferDestroy(artifact);
}

static void testCalls(void) {
  ActSource source = getSource(valid, NULL);
  ActProgram *program = NULL;
  report("compile", actCompile(&source, cpu, &program));
  // CHECK-NEXT: compile: ok
  const ActFunction *f = actProgramGetFunction(program, 0);
  float data[4] = {0};
  int64_t extent = 4;
  ActOperand x = {ActElementTypeF32, data, 1, &extent}, y = x;
  ActCall call = {&x, 0, &y, 1};
  report("count", actFunctionLaunch(f, &call));
  // CHECK-NEXT: count: type error: {{.+}}
  call.numArguments = 1;
  x.isScalar = true;
  report("scalar", actFunctionLaunch(f, &call));
  // CHECK-NEXT: scalar: type error: {{.+}}
  x = y;
  x.data = NULL;
  report("null", actFunctionLaunch(f, &call));
  // CHECK-NEXT: null: value error: {{.+}}
  x = y;
  extent = -4;
  report("negative", actFunctionLaunch(f, &call));
  // CHECK-NEXT: negative: value error: {{.+}}
  extent = INT64_MAX;
  report("huge", actFunctionLaunch(f, &call));
  // CHECK-NEXT: huge: value error: {{.+}}
  actProgramDestroy(program);
}

static void testLimits(void) {
  size_t size = (256 << 20) + 1;
  char *zeros = calloc(size, 1);
  ActProgram *program = NULL;
  report("artifact", actProgramLoad(zeros, size, gpu, &program));
  // CHECK-NEXT: artifact: program error: {{.*}} larger than the limit of 256 MiB
  ActSource source = {zeros, (64 << 20) + 1, NULL, NULL, NULL};
  report("source", actCompile(&source, cpu, &program));
  // CHECK-NEXT: source: program error: {{.*}} larger than the limit of 64 MiB
  free(zeros);
}

int main(void) {
  cpu = actDeviceOpenCpu();
  report("open", actDeviceOpenCuda(0, &gpu));
  for (size_t i = 0; i < sizeof(invalidSources) / sizeof(char *); ++i)
    expectRefused(invalidSources[i], getSource(invalidSources[i], NULL));
  for (size_t i = 0; i < sizeof(invalidOptions) / sizeof(char *); ++i)
    expectRefused(invalidOptions[i], getSource(valid, invalidOptions[i]));
  testArtifacts();
  testCalls();
  testLimits();
  actDeviceDestroy(cpu);
  actDeviceDestroy(gpu);
  // CHECK-NOT: {{.+}}
  return 0;
}
