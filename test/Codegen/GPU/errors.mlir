// RUN: act-opt %s --split-input-file --act-tile-to-gpu --verify-diagnostics

#id = affine_map<(i) -> (i)>
func.func @no_variants(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{has no variants; run --act-select-tiling first}}
  act.kernel ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) maps [#id, #id] {
  ^bb0(%in: f32):
    act.yield %in : f32
  }
  return
}

// -----

func.func @linalg(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{is no kernel on memrefs; run --act-fuse-kernels and --act-bufferize-results first}}
  linalg.copy ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
  return
}

// -----

#id = affine_map<(i) -> (i)>
func.func @tensors(%x: tensor<4xf32>) {
  // expected-error @+1 {{is no kernel on memrefs}}
  %y = act.kernel ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) maps [#id, #id] {
  ^bb0(%in: f32):
    act.yield %in : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @sum_into_an_argument(%x: memref<4xf32>, %y: memref<f32>) {
  // expected-error @+1 {{temporary}}
  act.kernel ins(%x : memref<4xf32>) outs(%y : memref<f32>)
      maps [affine_map<(i) -> (i)>, affine_map<(i) -> ()>] {
  ^bb0(%in: f32):
    %sum = act.reduce output %in from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      act.yield %c : f32
    }
    act.yield %sum : f32
  }
  return
}
