// The pass applies the tiling that the attribute records.

// RUN: act-opt %s --act-tile-to-gpu --canonicalize -o %t
// RUN: FileCheck %s --implicit-check-not=linalg --implicit-check-not='vector<4xf32>' < %t

// CHECK-DAG: gpu.launch_func {{.*}} threads in (%c96, %c1, %c1)
// CHECK-DAG: vector.load {{.*}}vector<2xf32>
// CHECK-DAG: vector.store {{.*}}vector<2xf32>

#id = affine_map<(i) -> (i)>

func.func @copy(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
      attrs = {act.tiling = {block_size = 96, unroll = 1, vector_bytes = 8}} {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}
