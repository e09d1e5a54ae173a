// What torch-mlir 20261001 emits, before and after upstream's fusion.

// RUN: act-opt %s --convert-linalg-to-act | FileCheck %s --implicit-check-not=linalg.
// RUN: act-opt %s --linalg-fuse-elementwise-ops --cse --convert-linalg-to-act \
// RUN:   | FileCheck %s --implicit-check-not=linalg.

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0) -> (d0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>

// CHECK-LABEL: @gelu(
// CHECK:       act.gelu %arg0 : tensor<2x4x8xbf16>
func.func @gelu(%arg0: tensor<2x4x8xbf16>) -> tensor<2x4x8xbf16> {
  %cst = arith.constant 1.000000e+00 : bf16
  %cst_0 = arith.constant 2.000000e+00 : bf16
  %cst_1 = arith.constant 5.000000e-01 : bf16
  %0 = tensor.empty() : tensor<2x4x8xbf16>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %2 = math.sqrt %cst_0 : bf16
    %3 = arith.divf %in, %2 : bf16
    %4 = math.erf %3 : bf16
    %5 = arith.addf %4, %cst : bf16
    %6 = arith.mulf %5, %cst_1 : bf16
    %7 = arith.mulf %in, %6 : bf16
    linalg.yield %7 : bf16
  } -> tensor<2x4x8xbf16>
  return %1 : tensor<2x4x8xbf16>
}

// Pi is 22 / 7 here.
// CHECK-LABEL: @tanh_gelu(
// CHECK:       act.gelu %arg0 approximate(tanh)
func.func @tanh_gelu(%arg0: tensor<2x4x8xf32>) -> tensor<2x4x8xf32> {
  %c3_i64 = arith.constant 3 : i64
  %cst = arith.constant 4.471500e-02 : f32
  %cst_0 = arith.constant 7.977240e-01 : f32
  %cst_1 = arith.constant 1.000000e+00 : f32
  %cst_2 = arith.constant 5.000000e-01 : f32
  %0 = tensor.empty() : tensor<2x4x8xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %2 = math.fpowi %in, %c3_i64 : f32, i64
    %3 = arith.mulf %2, %cst : f32
    %4 = arith.addf %in, %3 : f32
    %5 = arith.mulf %4, %cst_0 : f32
    %6 = math.tanh %5 : f32
    %7 = arith.addf %6, %cst_1 : f32
    %8 = arith.mulf %7, %cst_2 : f32
    %9 = arith.mulf %in, %8 : f32
    linalg.yield %9 : f32
  } -> tensor<2x4x8xf32>
  return %1 : tensor<2x4x8xf32>
}

// CHECK-LABEL: @tanh_gelu_bf16(
// CHECK:       act.gelu %arg0 approximate(tanh)
func.func @tanh_gelu_bf16(%arg0: tensor<2x4x8xbf16>) -> tensor<2x4x8xbf16> {
  %c3_i64 = arith.constant 3 : i64
  %cst = arith.constant 4.467770e-02 : bf16
  %cst_0 = arith.constant 7.968750e-01 : bf16
  %cst_1 = arith.constant 1.000000e+00 : bf16
  %cst_2 = arith.constant 5.000000e-01 : bf16
  %0 = tensor.empty() : tensor<2x4x8xbf16>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %2 = math.fpowi %in, %c3_i64 : bf16, i64
    %3 = arith.mulf %2, %cst : bf16
    %4 = arith.addf %in, %3 : bf16
    %5 = arith.mulf %4, %cst_0 : bf16
    %6 = math.tanh %5 : bf16
    %7 = arith.addf %6, %cst_1 : bf16
    %8 = arith.mulf %7, %cst_2 : bf16
    %9 = arith.mulf %in, %8 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  return %1 : tensor<2x4x8xbf16>
}

// CHECK-LABEL: @gpt2(
// CHECK:       act.gelu %arg0 approximate(tanh)
func.func @gpt2(%arg0: tensor<2x4x8xbf16>) -> tensor<2x4x8xbf16> {
  %c3_i64 = arith.constant 3 : i64
  %cst = arith.constant 0.79788456080286541 : f64
  %cst_0 = arith.constant 4.471500e-02 : f64
  %cst_1 = arith.constant 5.000000e-01 : bf16
  %cst_2 = arith.constant 1.000000e+00 : bf16
  %0 = tensor.empty() : tensor<2x4x8xbf16>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = arith.mulf %in, %cst_1 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = math.fpowi %in, %c3_i64 : bf16, i64
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = arith.truncf %cst_0 : f64 to bf16
    %10 = arith.mulf %in, %9 : bf16
    linalg.yield %10 : bf16
  } -> tensor<2x4x8xbf16>
  %4 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %3 : tensor<2x4x8xbf16>, tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
    %9 = arith.addf %in, %in_3 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = arith.truncf %cst : f64 to bf16
    %10 = arith.mulf %in, %9 : bf16
    linalg.yield %10 : bf16
  } -> tensor<2x4x8xbf16>
  %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = math.tanh %in : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %9 = arith.addf %in, %cst_2 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %8 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %7 : tensor<2x4x8xbf16>, tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
    %9 = arith.mulf %in, %in_3 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  return %8 : tensor<2x4x8xbf16>
}

// CHECK-LABEL: @swiglu(
// CHECK:       act.silu_mul %arg0, %arg1 : tensor<2x4x8xbf16>
func.func @swiglu(%arg0: tensor<2x4x8xbf16>, %arg1: tensor<2x4x8xbf16>) -> tensor<2x4x8xbf16> {
  %cst = arith.constant 1.000000e+00 : f32
  %0 = tensor.empty() : tensor<2x4x8xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: bf16, %out: f32):
    %7 = arith.extf %in : bf16 to f32
    linalg.yield %7 : f32
  } -> tensor<2x4x8xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %7 = arith.negf %in : f32
    %8 = math.exp %7 : f32
    %9 = arith.addf %8, %cst : f32
    %10 = arith.divf %cst, %9 : f32
    linalg.yield %10 : f32
  } -> tensor<2x4x8xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %2 : tensor<2x4x8xf32>, tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %7 = arith.mulf %in, %in_0 : f32
    linalg.yield %7 : f32
  } -> tensor<2x4x8xf32>
  %4 = tensor.empty() : tensor<2x4x8xbf16>
  %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3 : tensor<2x4x8xf32>) outs(%4 : tensor<2x4x8xbf16>) {
  ^bb0(%in: f32, %out: bf16):
    %7 = arith.truncf %in : f32 to bf16
    linalg.yield %7 : bf16
  } -> tensor<2x4x8xbf16>
  %6 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5, %arg1 : tensor<2x4x8xbf16>, tensor<2x4x8xbf16>) outs(%4 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %in_0: bf16, %out: bf16):
    %7 = arith.mulf %in, %in_0 : bf16
    linalg.yield %7 : bf16
  } -> tensor<2x4x8xbf16>
  return %6 : tensor<2x4x8xbf16>
}

// Alpha is 1.702 as the function rounds it.
// CHECK-LABEL: @clamped(
// CHECK:       %[[LIMIT:.*]] = arith.constant 7.0
// CHECK:       %[[ALPHA:.*]] = arith.constant 1.703125
// CHECK:       %[[OFFSET:.*]] = arith.constant 1.0
// CHECK:       act.silu_mul_clamp %arg0, %arg1, %[[LIMIT]], %[[ALPHA]], %[[OFFSET]]
func.func @clamped(%arg0: tensor<2x4x8xbf16>, %arg1: tensor<2x4x8xbf16>) -> tensor<2x4x8xbf16> {
  %cst = arith.constant 1.000000e+00 : bf16
  %cst_0 = arith.constant 1.702000e+00 : f64
  %cst_1 = arith.constant 7.000000e+00 : bf16
  %cst_2 = arith.constant -7.000000e+00 : bf16
  %0 = tensor.empty() : tensor<2x4x8xbf16>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %8 = arith.cmpf ugt, %in, %cst_1 : bf16
    %9 = arith.select %8, %cst_1, %in : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %8 = arith.cmpf ult, %in, %cst_2 : bf16
    %9 = arith.select %8, %cst_2, %in : bf16
    %10 = arith.cmpf ugt, %9, %cst_1 : bf16
    %11 = arith.select %10, %cst_1, %9 : bf16
    linalg.yield %11 : bf16
  } -> tensor<2x4x8xbf16>
  %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %8 = arith.addf %in, %cst : bf16
    linalg.yield %8 : bf16
  } -> tensor<2x4x8xbf16>
  %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %8 = arith.truncf %cst_0 : f64 to bf16
    %9 = arith.mulf %in, %8 : bf16
    linalg.yield %9 : bf16
  } -> tensor<2x4x8xbf16>
  %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %8 = arith.negf %in : bf16
    %9 = math.exp %8 : bf16
    %10 = arith.addf %9, %cst : bf16
    %11 = arith.divf %cst, %10 : bf16
    linalg.yield %11 : bf16
  } -> tensor<2x4x8xbf16>
  %6 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %5 : tensor<2x4x8xbf16>, tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
    %8 = arith.mulf %in, %in_3 : bf16
    linalg.yield %8 : bf16
  } -> tensor<2x4x8xbf16>
  %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %6 : tensor<2x4x8xbf16>, tensor<2x4x8xbf16>) outs(%0 : tensor<2x4x8xbf16>) {
  ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
    %8 = arith.mulf %in, %in_3 : bf16
    linalg.yield %8 : bf16
  } -> tensor<2x4x8xbf16>
  return %7 : tensor<2x4x8xbf16>
}

// CHECK-LABEL: @golu(
// CHECK:       act.golu %arg0 :
func.func @golu(%arg0: tensor<2x4x8xf32>) -> tensor<2x4x8xf32> {
  %0 = tensor.empty() : tensor<2x4x8xf32>
  %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %6 = arith.negf %in : f32
    linalg.yield %6 : f32
  } -> tensor<2x4x8xf32>
  %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %6 = math.exp %in : f32
    linalg.yield %6 : f32
  } -> tensor<2x4x8xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %6 = arith.negf %in : f32
    linalg.yield %6 : f32
  } -> tensor<2x4x8xf32>
  %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3 : tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %6 = math.exp %in : f32
    linalg.yield %6 : f32
  } -> tensor<2x4x8xf32>
  %5 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %4 : tensor<2x4x8xf32>, tensor<2x4x8xf32>) outs(%0 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %6 = arith.mulf %in, %in_0 : f32
    linalg.yield %6 : f32
  } -> tensor<2x4x8xf32>
  return %5 : tensor<2x4x8xf32>
}

// CHECK-LABEL: @modulate(
// CHECK:       %[[SCALE:.*]] = tensor.expand_shape %arg1 {{.*}} into tensor<1x1x8xf32>
// CHECK:       %[[SHIFT:.*]] = tensor.expand_shape %arg2
// CHECK:       act.modulate %arg0, %[[SCALE]], %[[SHIFT]]
func.func @modulate(%arg0: tensor<2x4x8xf32>, %arg1: tensor<8xf32>, %arg2: tensor<8xf32>) -> tensor<2x4x8xf32> {
  %cst = arith.constant 1.000000e+00 : f32
  %0 = tensor.empty() : tensor<8xf32>
  %1 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%arg1 : tensor<8xf32>) outs(%0 : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %5 = arith.addf %in, %cst : f32
    linalg.yield %5 : f32
  } -> tensor<8xf32>
  %2 = tensor.empty() : tensor<2x4x8xf32>
  %3 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %1 : tensor<2x4x8xf32>, tensor<8xf32>) outs(%2 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %5 = arith.mulf %in, %in_0 : f32
    linalg.yield %5 : f32
  } -> tensor<2x4x8xf32>
  %4 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %arg2 : tensor<2x4x8xf32>, tensor<8xf32>) outs(%2 : tensor<2x4x8xf32>) {
  ^bb0(%in: f32, %in_0: f32, %out: f32):
    %5 = arith.addf %in, %in_0 : f32
    linalg.yield %5 : f32
  } -> tensor<2x4x8xf32>
  return %4 : tensor<2x4x8xf32>
}
