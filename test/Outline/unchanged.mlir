// A module with nothing to take comes back as it was.

// RUN: act-opt %s -o %t
// RUN: act-opt %s --act-outline-regions --verify-diagnostics | diff %t -

!t = tensor<4x4xf32>

ml_program.global private mutable @state(dense<0.0> : !t) : !t

func.func @host(%x: !t, %m: memref<4x4xf32>) -> !t {
  %s = ml_program.global_load @state : !t
  %b = bufferization.to_tensor %m : memref<4x4xf32> to !t
  %t = tosa.tanh %s : (!t) -> !t
  %y = linalg.matmul ins(%x, %t : !t, !t) outs(%b : !t) -> !t
  linalg.exp ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return %y : !t
}

func.func @views(%x: !t, %cache: tensor<64x4xf32>) -> (tensor<?xf32>, tensor<64x4xf32>) {
  %e = tensor.empty() : !t
  %t = linalg.transpose ins(%x : !t) outs(%e : !t) permutation = [1, 0]
  %c = tensor.concat dim(0) %x, %t : (!t, !t) -> tensor<8x4xf32>
  %f = tensor.collapse_shape %c [[0, 1]] : tensor<8x4xf32> into tensor<32xf32>
  %y = tensor.cast %f : tensor<32xf32> to tensor<?xf32>
  %u = tensor.insert_slice %t into %cache[8, 0] [4, 4] [1, 1] : !t into tensor<64x4xf32>
  return %y, %u : tensor<?xf32>, tensor<64x4xf32>
}

func.func @constants() -> tensor<2xf32> {
  %w = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = math.exp %w : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @scalars(%x: f32) -> f32 {
  %y = act.scalar.sigmoid %x : f32
  return %y : f32
}

func.func @other_types(%x: tensor<4xf128>, %u: tensor<*xf32>) -> (tensor<4xf128>, tensor<*xf32>) {
  %y = arith.addf %x, %x : tensor<4xf128>
  %v = arith.addf %u, %u : tensor<*xf32>
  return %y, %v : tensor<4xf128>, tensor<*xf32>
}

func.func private @outlined(%x: !t) -> !t attributes {act.region} {
  %y = act.gelu %x : !t
  return %y : !t
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
