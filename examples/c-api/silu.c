//===- silu.c -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles SiLU for the CPU, and calls it on a few numbers.
//
//===----------------------------------------------------------------------===//

#include "act-c/Compiler.h"

#include <stdio.h>
#include <stdlib.h>

static const char text[] =
    "func.func @silu(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %y = act.silu %x : tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n";

static void check(ActError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", actErrorGetMessage(error));
  actErrorDestroy(error);
  exit(1);
}

int main(void) {
  ActDevice *cpu = actDeviceOpenCpu();
  ActSource source = {.data = text, .size = sizeof(text) - 1};
  ActProgram *program;
  const ActFunction *silu;
  check(actCompile(&source, cpu, &program));
  check(actProgramLookup(program, "silu", &silu));

  float x[] = {-2, 0, 1, 3}, y[4];
  int64_t shape[] = {4};
  ActOperand argument = {
      .type = ActElementTypeF32, .data = x, .rank = 1, .shape = shape};
  ActOperand result = argument;
  result.data = y;
  ActCall call = {.arguments = &argument,
                  .numArguments = 1,
                  .results = &result,
                  .numResults = 1};
  check(actFunctionLaunch(silu, &call));
  for (int i = 0; i < 4; ++i)
    printf("silu(%g) = %.4f\n", x[i], y[i]);

  actProgramDestroy(program);
  actDeviceDestroy(cpu);
  return 0;
}
