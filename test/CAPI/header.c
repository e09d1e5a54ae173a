//===- header.c -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Launches through a header that act-compile wrote, from C and from C++.
//
//===----------------------------------------------------------------------===//

// The libraries of a sanitizer build need its flags to link.
// UNSUPPORTED: sanitizers

// DEFINE: %{flags} = -Wall -Wextra -Wpedantic -Werror -I%t -I%act_source/include
// DEFINE: %{link} = %cxx %t/main.o -o %t/main -L%act_build/lib -lActCAPIRuntime -lActRuntime -lActArtifact -ldl
// RUN: rm -rf %t && mkdir %t
// RUN: act-compile %S/Inputs/header.mlir --emit=header -o %t/my-ops.h

// RUN: %cc -std=c99 %{flags} -c %s -o %t/main.o && %{link}
// RUN: %fake_driver %t/main | FileCheck %s
// RUN: %cxx -std=c++11 %{flags} -x c++ -c %s -o %t/main.o && %{link}
// RUN: %fake_driver %t/main | FileCheck %s

#include "Inputs/Report.h"
#include "my-ops.h"

int main(void) {
  ActDevice *gpu = NULL;
  ActBuffer *memory = NULL;
  my_ops_module ops;
  if (actDeviceOpenCuda(0, &gpu) || actDeviceAllocate(gpu, 1 << 16, &memory) ||
      my_ops_load(gpu, &ops))
    return 1;
  char *a = (char *)actBufferGetData(memory), *b = a + 1024, *c = b + 1024,
       *d = c + 1024, *e = d + 1024, *workspace = e + 1024;
  const int64_t shape[] = {4, 16}, row[] = {1, 16};

  report("static", my_ops_launch_clamp_1(&ops, a, b, NULL, 0, (void *)0x50));
  // CHECK: launch clamp_1{{.*}} stream 0x50
  // CHECK-NEXT: static: ok
  report("renamed", my_ops_launch_clamp_1_2(&ops, a, shape, b, shape, 7, c,
                                            shape, NULL, 0, NULL));
  // CHECK: renamed: ok
  report("odd", my_ops_launch_____error__0________(&ops, a, NULL, 0, NULL));
  // CHECK: odd: ok

  // What is refused shows where each parameter went.
  report("scalar", my_ops_launch_clamp_1_2(&ops, a, shape, b, shape, -3, c,
                                           shape, NULL, 0, NULL));
  // CHECK: scalar: value error: {{.*}}got -3
  report("memory", my_ops_launch_clamp_1_2(&ops, a, shape, b, shape, 7, b + 2,
                                           shape, NULL, 0, NULL));
  // CHECK: memory: value error: result 0 of 'clamp.1' overlaps argument 1
  report("shape", my_ops_launch_clamp_1_2(&ops, a, shape, b, shape, 7, c, row,
                                          NULL, 0, NULL));
  // CHECK: shape: value error: result 0 of 'clamp.1'

  size_t size = 0;
  report("query", my_ops_workspace_load(&ops, shape, shape, row, &size));
  // CHECK: query: ok
  report("enough", my_ops_launch_load(&ops, a, shape, b, shape, c, row, d,
                                      shape, e, row, workspace, size, NULL));
  // CHECK: enough: ok
  report("less", my_ops_launch_load(&ops, a, shape, b, shape, c, row, d, shape,
                                    e, row, workspace, size - 1, NULL));
  // CHECK: less: value error: {{.*}}workspace

  actProgramDestroy(ops.program);
  actBufferDestroy(memory);
  actDeviceDestroy(gpu);
  return 0;
}
