// The pass builds what the variants say, and no more.

// RUN: act-opt %s --act-tile-to-gpu --cse --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=act.kernel --implicit-check-not=gpu.launch_func \
// RUN:       --implicit-check-not='vector<4xf32>'

#target = #act.target<chip = "sm_90", ptx = 80, multiprocessors = 132, threads = 2048,
                      shared_bytes = 101376, cluster_size = 8, early_start = true>
#id = affine_map<(i) -> (i)>

// CHECK-LABEL: func @copy
// CHECK:       arith.constant 1000 : index
// CHECK:       gpu.launch_func @kernels::@copy_pairs {{.*}} threads in (%c96, %c1, %c1)
// CHECK:       gpu.launch_func @kernels::@copy_any {{.*}} threads in (%c32, %c1, %c1)
// CHECK-SAME:  early_start = true
func.func @copy(%x: memref<?xf32>, %y: memref<?xf32>) {
  act.kernel ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) maps [#id, #id] {
  ^bb0(%in: f32):
    act.yield %in : f32
  } target #target variants [
    <"pairs" when <max_points = 1000>
        use <team = threads, access = aligned, width = 2, block_size = 96>>,
    <"any" use <team = threads, access = strided, block_size = 32, wide_indices = true,
                early_start = true>>
  ]
  return
}

// CHECK-LABEL: gpu.func @copy_pairs
// CHECK:       vector.load {{.*}}vector<2xf32>
// CHECK:       vector.store {{.*}}vector<2xf32>
// CHECK-LABEL: gpu.func @copy_any
// CHECK:       nvvm.griddepcontrol wait
// CHECK:       memref.load
