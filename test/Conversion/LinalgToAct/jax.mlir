// What JAX emits, after --stablehlo-legalize-to-linalg.

// RUN: act-opt %s --allow-unregistered-dialect --convert-linalg-to-act | FileCheck %s

#map = affine_map<(d0, d1) -> ()>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0) -> ()>
#map3 = affine_map<(d0) -> (d0)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1) -> (0, d1)>

// CHECK-LABEL: @gelu(
// CHECK:       %[[Y:.*]] = act.gelu %arg0 :
// CHECK-NEXT:  return %[[Y]]
func.func @gelu(%arg0: tensor<4x8xf32>) -> (tensor<4x8xf32>) {
  %cst = arith.constant dense<0.707106769> : tensor<f32>
  %cst_0 = arith.constant dense<5.000000e-01> : tensor<f32>
  %0 = tensor.empty() : tensor<4x8xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_0 : tensor<f32>) outs(%0 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  %2 = tensor.empty() : tensor<4x8xf32>
  %3 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%1, %arg0 : tensor<4x8xf32>, tensor<4x8xf32>) outs(%2 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %13 = arith.mulf %in, %in_1 : f32
    linalg.yield %13 : f32
  } -> tensor<4x8xf32>
  %4 = tensor.empty() : tensor<4x8xf32>
  %5 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<4x8xf32>) outs(%4 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %13 = arith.negf %in : f32
    linalg.yield %13 : f32
  } -> tensor<4x8xf32>
  %6 = tensor.empty() : tensor<4x8xf32>
  %7 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<f32>) outs(%6 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  %8 = tensor.empty() : tensor<4x8xf32>
  %9 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%5, %7 : tensor<4x8xf32>, tensor<4x8xf32>) outs(%8 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %13 = arith.mulf %in, %in_1 : f32
    linalg.yield %13 : f32
  } -> tensor<4x8xf32>
  %10 = "chlo.erfc"(%9) : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %11 = tensor.empty() : tensor<4x8xf32>
  %12 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %10 : tensor<4x8xf32>, tensor<4x8xf32>) outs(%11 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %in_1: f32, %out: f32):
    %13 = arith.mulf %in, %in_1 : f32
    linalg.yield %13 : f32
  } -> tensor<4x8xf32>
  return %12 : tensor<4x8xf32>
}

// CHECK-LABEL: @swiglu(
// CHECK-NEXT:  act.silu_mul %arg0, %arg1 :
func.func @swiglu(%arg0: tensor<4x8xbf16>, %arg1: tensor<4x8xbf16>) -> (tensor<4x8xbf16>) {
  %cst = arith.constant dense<1.000000e+00> : tensor<bf16>
  %0 = tensor.empty() : tensor<4x8xbf16>
  %1 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<4x8xbf16>) outs(%0 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %16 = arith.negf %in : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  %2 = tensor.empty() : tensor<4x8xbf16>
  %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%1 : tensor<4x8xbf16>) outs(%2 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %16 = math.exp %in : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  %4 = tensor.empty() : tensor<4x8xbf16>
  %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<bf16>) outs(%4 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    linalg.yield %in : bf16
  } -> tensor<4x8xbf16>
  %6 = tensor.empty() : tensor<4x8xbf16>
  %7 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%5, %3 : tensor<4x8xbf16>, tensor<4x8xbf16>) outs(%6 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
    %16 = arith.addf %in, %in_0 : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  %8 = tensor.empty() : tensor<4x8xbf16>
  %9 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst : tensor<bf16>) outs(%8 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    linalg.yield %in : bf16
  } -> tensor<4x8xbf16>
  %10 = tensor.empty() : tensor<4x8xbf16>
  %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %7 : tensor<4x8xbf16>, tensor<4x8xbf16>) outs(%10 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
    %16 = arith.divf %in, %in_0 : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  %12 = tensor.empty() : tensor<4x8xbf16>
  %13 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0, %11 : tensor<4x8xbf16>, tensor<4x8xbf16>) outs(%12 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
    %16 = arith.mulf %in, %in_0 : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  %14 = tensor.empty() : tensor<4x8xbf16>
  %15 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%13, %arg1 : tensor<4x8xbf16>, tensor<4x8xbf16>) outs(%14 : tensor<4x8xbf16>) {
  ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
    %16 = arith.mulf %in, %in_0 : bf16
    linalg.yield %16 : bf16
  } -> tensor<4x8xbf16>
  return %15 : tensor<4x8xbf16>
}

// CHECK-LABEL: @modulate(
// CHECK-NEXT:  %[[SCALE:.*]] = tensor.expand_shape %arg1
// CHECK-NEXT:  %[[SHIFT:.*]] = tensor.expand_shape %arg2
// CHECK-NEXT:  act.modulate %arg0, %[[SCALE]], %[[SHIFT]]
func.func @modulate(%arg0: tensor<4x8xf32>, %arg1: tensor<8xf32>, %arg2: tensor<8xf32>) -> (tensor<4x8xf32>) {
  %cst = arith.constant dense<1.000000e+00> : tensor<f32>
  %0 = tensor.empty() : tensor<8xf32>
  %1 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel"]} ins(%cst : tensor<f32>) outs(%0 : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<8xf32>
  %2 = tensor.empty() : tensor<8xf32>
  %3 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel"]} ins(%1, %arg1 : tensor<8xf32>, tensor<8xf32>) outs(%2 : tensor<8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %16 = arith.addf %in, %in_0 : f32
    linalg.yield %16 : f32
  } -> tensor<8xf32>
  %4 = tensor.empty() : tensor<1x8xf32>
  %5 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%3 : tensor<8xf32>) outs(%4 : tensor<1x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<1x8xf32>
  %6 = tensor.empty() : tensor<4x8xf32>
  %7 = linalg.generic {indexing_maps = [#map5, #map1], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<1x8xf32>) outs(%6 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  %8 = tensor.empty() : tensor<4x8xf32>
  %9 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0, %7 : tensor<4x8xf32>, tensor<4x8xf32>) outs(%8 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %16 = arith.mulf %in, %in_0 : f32
    linalg.yield %16 : f32
  } -> tensor<4x8xf32>
  %10 = tensor.empty() : tensor<1x8xf32>
  %11 = linalg.generic {indexing_maps = [#map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<8xf32>) outs(%10 : tensor<1x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<1x8xf32>
  %12 = tensor.empty() : tensor<4x8xf32>
  %13 = linalg.generic {indexing_maps = [#map5, #map1], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<1x8xf32>) outs(%12 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  %14 = tensor.empty() : tensor<4x8xf32>
  %15 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %13 : tensor<4x8xf32>, tensor<4x8xf32>) outs(%14 : tensor<4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %16 = arith.addf %in, %in_0 : f32
    linalg.yield %16 : f32
  } -> tensor<4x8xf32>
  return %15 : tensor<4x8xf32>
}
