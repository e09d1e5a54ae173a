// DEFINE: %{target} = act-opt %s --act-select-tiling
// RUN: %{target} > %t
// RUN: %{target}=chip=sm_86 >> %t
// RUN: %{target}=chip=sm_89 >> %t
// RUN: %{target}=chip=sm_90 >> %t
// RUN: %{target}=chip=sm_90a >> %t
// RUN: %{target}=chip=sm_100 >> %t
// RUN: %{target}=chip=sm_120 >> %t
// RUN: FileCheck %s < %t

// Code for any chip but one with an "a" must fit the 99 KiB of the smallest later one.
// CHECK: #act.target<chip = "sm_80", {{.*}} threads = 2048, shared_bytes = 101376>
// CHECK: #act.target<chip = "sm_86", {{.*}} threads = 1536, shared_bytes = 101376>
// CHECK: #act.target<chip = "sm_89", {{.*}} shared_bytes = 101376, float8 = true>
// CHECK: #act.target<chip = "sm_90", {{.*}} shared_bytes = 101376, cluster_size = 8, float8 = true, early_start = true>
// CHECK: #act.target<chip = "sm_90a", {{.*}} shared_bytes = 232448, cluster_size = 8
// CHECK: #act.target<chip = "sm_100", {{.*}} threads = 2048, shared_bytes = 101376, cluster_size = 8
// CHECK: #act.target<chip = "sm_120", {{.*}} threads = 1536, shared_bytes = 101376, cluster_size = 8

#id = affine_map<(i) -> (i)>

func.func @copy(%x: memref<?xf32>, %y: memref<?xf32>) {
  act.kernel ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) maps [#id, #id] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}
