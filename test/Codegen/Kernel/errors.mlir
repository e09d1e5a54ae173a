// RUN: act-opt %s --split-input-file --act-select-tiling --verify-diagnostics

func.func @transposed_groups(%x: memref<4x2xf32>, %y: memref<64x4xf32>) {
  // expected-error @+1 {{an index may be divided into groups only if it is the last loop}}
  linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, i floordiv 32)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<4x2xf32>) outs(%y : memref<64x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// -----

func.func @large_groups(%x: memref<1024xf32>, %y: memref<2xf32>) {
  // expected-error @+1 {{groups of 512 are too large; the most is 256}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i floordiv 512)>],
      iterator_types = ["reduction"]} ins(%x : memref<1024xf32>) outs(%y : memref<2xf32>)
      attrs = {act.row_kernel = 0, act.statistics} {
  ^bb0(%in: f32, %out: f32):
    %max = arith.maximumf %out, %in : f32
    linalg.yield %max : f32
  }
  return
}

// -----

func.func @statistic_outside_a_kernel(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error @+1 {{this linalg op is not a kernel}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : memref<4xf32>) outs(%y : memref<f32>)
      attrs = {act.statistics} {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %out, %in : f32
    linalg.yield %sum : f32
  }
  return
}

// -----

func.func @float_counts(%counts: memref<2xf32>, %y: memref<2x4x8xf32>) {
  // expected-error @+1 {{'act.live_rows' must be the position of an argument of rank 1 that holds i32}}
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      outs(%y : memref<2x4x8xf32>) attrs = {act.live_rows = 0} {
  ^bb0(%out: f32):
    %one = arith.constant 1.0 : f32
    linalg.yield %one : f32
  }
  return
}
