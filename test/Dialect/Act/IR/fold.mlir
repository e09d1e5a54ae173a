// RUN: act-opt %s --canonicalize | FileCheck %s

// The digits are those of the exact values, cut off after the seventh decimal.

// CHECK-LABEL: @silu(
// CHECK-DAG:   %[[Y:.*]] = arith.constant dense<[0.7310585{{[0-9]*}}, -0.2689414{{[0-9]*}}]>
// CHECK-DAG:   %[[DX:.*]] = arith.constant dense<[0.9276705{{[0-9]*}}, 0.0723294{{[0-9]*}}]>
// CHECK:       return %[[Y]], %[[DX]]
func.func @silu() -> (tensor<2xf64>, tensor<2xf64>) {
  %x = arith.constant dense<[1.0, -1.0]> : tensor<2xf64>
  %dy = arith.constant dense<1.0> : tensor<2xf64>
  %y = act.silu %x : tensor<2xf64>
  %dx = act.silu_vjp %dy, %x : tensor<2xf64>
  return %y, %dx : tensor<2xf64>, tensor<2xf64>
}

// CHECK-LABEL: @gelu(
// CHECK-DAG:   %[[Y:.*]] = arith.constant dense<[0.8413447{{[0-9]*}}, -0.1586552{{[0-9]*}}]>
// CHECK-DAG:   %[[DX:.*]] = arith.constant dense<[1.0833154{{[0-9]*}}, -0.0833154{{[0-9]*}}]>
// CHECK:       return %[[Y]], %[[DX]]
func.func @gelu() -> (tensor<2xf64>, tensor<2xf64>) {
  %x = arith.constant dense<[1.0, -1.0]> : tensor<2xf64>
  %dy = arith.constant dense<1.0> : tensor<2xf64>
  %y = act.gelu %x : tensor<2xf64>
  %dx = act.gelu_vjp %dy, %x : tensor<2xf64>
  return %y, %dx : tensor<2xf64>, tensor<2xf64>
}

// CHECK-LABEL: @golu(
// CHECK-DAG:   %[[Y:.*]] = arith.constant dense<[0.6922006{{[0-9]*}}, -0.0659880{{[0-9]*}}]>
// CHECK-DAG:   %[[DX:.*]] = arith.constant dense<[0.9468470{{[0-9]*}}, -0.1133860{{[0-9]*}}]>
// CHECK:       return %[[Y]], %[[DX]]
func.func @golu() -> (tensor<2xf64>, tensor<2xf64>) {
  %x = arith.constant dense<[1.0, -1.0]> : tensor<2xf64>
  %dy = arith.constant dense<1.0> : tensor<2xf64>
  %y = act.golu %x : tensor<2xf64>
  %dx = act.golu_vjp %dy, %x : tensor<2xf64>
  return %y, %dx : tensor<2xf64>, tensor<2xf64>
}

// CHECK-LABEL: @gelu_tanh
// CHECK-NEXT:  arith.constant 0.8411919
func.func @gelu_tanh() -> f64 {
  %x = arith.constant 1.0 : f64
  %y = act.gelu %x approximate(tanh) : f64
  return %y : f64
}

// CHECK-LABEL: @gelu_tail
// CHECK-NEXT:  arith.constant -7.61985{{[0-9]*}}E-23
func.func @gelu_tail() -> f32 {
  %x = arith.constant -10.0 : f32
  %y = act.gelu %x : f32
  return %y : f32
}

// CHECK-LABEL: @clamp_at_its_bound
// CHECK-DAG:   %[[Y:.*]] = arith.constant 48.95535
// CHECK-DAG:   %[[DGATE:.*]] = arith.constant 7.038223
// CHECK-DAG:   %[[DUP:.*]] = arith.constant 6.993622
// CHECK:       return %[[Y]], %[[DGATE]], %[[DUP]]
func.func @clamp_at_its_bound() -> (f64, f64, f64) {
  %one = arith.constant 1.0 : f64
  %x = arith.constant 7.0 : f64
  %y = act.silu_mul_clamp %x, %x, %x : f64
  %d:2 = act.silu_mul_clamp_vjp %one, %x, %x, %x wrt [0, 1] : f64
  return %y, %d#0, %d#1 : f64, f64, f64
}

// CHECK-LABEL: @gradient_at_infinity
// CHECK-NEXT:  dense<[{{-?}}0.000000e+00, 1.000000e+00]>
func.func @gradient_at_infinity() -> tensor<2xf32> {
  %x = arith.constant dense<[0xFF800000, 0x7F800000]> : tensor<2xf32>
  %dy = arith.constant dense<1.0> : tensor<2xf32>
  %dx = act.gelu_vjp %dy, %x : tensor<2xf32>
  return %dx : tensor<2xf32>
}

// CHECK-LABEL: @broadcast
// CHECK-NEXT{LITERAL}: dense<[[2.000000e+00, 6.000000e+00], [6.000000e+00, 1.200000e+01]]>
func.func @broadcast() -> tensor<2x2xf32> {
  %x = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %scale = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %y = act.modulate %x, %scale : (tensor<2x2xf32>, tensor<1x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @sum
// CHECK-NEXT{LITERAL}: dense<[[4.000000e+00, 6.000000e+00]]>
func.func @sum() -> tensor<1x2xf32> {
  %dy = arith.constant dense<1.0> : tensor<2x2xf32>
  %x = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %scale = arith.constant dense<0.0> : tensor<1x2xf32>
  %d = act.modulate_vjp %dy, %x, %scale wrt [1]
      : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
  return %d : tensor<1x2xf32>
}

// CHECK-LABEL: @sum_of_a_large_splat
// CHECK-NEXT:  arith.constant 4.000000e+06
func.func @sum_of_a_large_splat() -> f32 {
  %x = arith.constant dense<2.0> : tensor<1000000xf32>
  %scale = arith.constant 0.0 : f32
  %d = act.modulate_vjp %x, %x, %scale wrt [1]
      : (tensor<1000000xf32>, tensor<1000000xf32>, f32) -> f32
  return %d : f32
}

// Folding would hide the error that lowering gives.
// CHECK-LABEL: @negative_limit
// CHECK:       act.silu_mul_clamp
func.func @negative_limit() -> f32 {
  %x = arith.constant -1.0 : f32
  %y = act.silu_mul_clamp %x, %x, %x : f32
  return %y : f32
}

// CHECK-LABEL: @damp_absorbs_infinity
// CHECK-NEXT:  arith.constant 0.000000e+00
// CHECK-NEXT:  return
func.func @damp_absorbs_infinity() -> f32 {
  %inf = arith.constant 0x7F800000 : f32
  %zero = arith.constant 0.0 : f32
  %y = act.scalar.damp %inf, %zero : f32
  return %y : f32
}
