// RUN: act-opt %s --split-input-file --act-tile-to-gpu --verify-diagnostics

func.func @no_tiling(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{has no complete 'act.tiling'; run --act-select-tiling first}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// -----

func.func @bad_tiling(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{block_size in 'act.tiling' must be a multiple of 32}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
      attrs = {act.tiling = {block_size = 33, unroll = 1, vector_bytes = 16}} {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// -----

func.func @tensors(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @+1 {{is not a kernel; run --act-fuse-kernels and --act-bufferize-results first}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%y : tensor<4xf32>)
      attrs = {act.tiling = {block_size = 32, unroll = 1, vector_bytes = 16}} {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @sum_into_an_argument(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error @+1 {{a sum must go to a temporary that a linalg.fill zeroes}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : memref<4xf32>) outs(%y : memref<f32>)
      attrs = {act.tiling = {block_size = 32, unroll = 1, vector_bytes = 16}} {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %out, %in : f32
    linalg.yield %sum : f32
  }
  return
}
