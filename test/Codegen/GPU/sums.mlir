// Threads join their sums in shared memory, never with atomics.

// RUN: act-opt %s --act-to-gpu-pipeline | FileCheck %s --implicit-check-not=atomic

// CHECK-DAG: gpu.alloc
// CHECK-DAG: gpu.dynamic_shared_memory
// CHECK-DAG: gpu.barrier

!x = tensor<?x?xbf16>
!row = tensor<1x?xbf16>

func.func @f(%dy: !x, %x: !x, %scale: !row) -> (!x, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!x, !x, !row) -> (!x, !row)
  return %dx, %dscale : !x, !row
}
