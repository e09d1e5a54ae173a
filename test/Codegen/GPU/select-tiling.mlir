// RUN: act-opt %s --act-select-tiling | FileCheck %s
// CHECK: act.tiling = {block_size = {{.*}}, unroll = {{.*}}, vector_bytes =

// RUN: act-opt %s --act-select-tiling="block-size=96 vector-bytes=8 unroll=3 tile-rows=5 tile-cols=40" \
// RUN:   | FileCheck %s --check-prefix=GIVEN
// GIVEN: {block_size = 96 : i64, tile_cols = 40 : i64, tile_rows = 5 : i64, unroll = 3 : i64, vector_bytes = 8 : i64}

// RUN: not act-opt %s --act-select-tiling=vector-bytes=2 2>&1 | FileCheck %s --check-prefix=NARROW
// NARROW: error: option vector-bytes=2 is impossible; an element of @copy takes 4 bytes

#id = affine_map<(i) -> (i)>

func.func @copy(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}
