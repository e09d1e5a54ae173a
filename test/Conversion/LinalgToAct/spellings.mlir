// Each tensor op here becomes a generic of its own.

// RUN: act-opt %s --convert-elementwise-to-linalg --convert-linalg-to-act --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic

!t = tensor<8xf32>

// onnx-mlir negates by subtracting.
// 1 / (1 + exp(0 - x)) * x
// CHECK-LABEL: @onnx_silu(
// CHECK:       act.silu %arg0 :
func.func @onnx_silu(%x: !t) -> !t {
  %0 = arith.constant dense<1.0> : !t
  %1 = arith.constant dense<0.0> : !t
  %2 = arith.subf %1, %x : !t
  %3 = math.exp %2 : !t
  %4 = arith.addf %0, %3 : !t
  %5 = arith.divf %0, %4 : !t
  // expected-remark @below {{raised to act.silu}}
  %6 = arith.mulf %5, %x : !t
  return %6 : !t
}

// 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ^ 3)))
// CHECK-LABEL: @gpt2(
// CHECK:       act.gelu %arg0 approximate(tanh)
func.func @gpt2(%x: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %0, %x : !t
  %2 = arith.constant dense<1.0> : !t
  %3 = arith.constant dense<0.7978845608> : !t
  %4 = arith.constant dense<0.044715> : !t
  %5 = arith.constant dense<3.0> : !t
  %6 = math.powf %x, %5 : !t
  %7 = arith.mulf %4, %6 : !t
  %8 = arith.addf %x, %7 : !t
  %9 = arith.mulf %3, %8 : !t
  %10 = math.tanh %9 : !t
  %11 = arith.addf %2, %10 : !t
  // expected-remark @below {{raised to act.gelu approximate(tanh)}}
  %12 = arith.mulf %1, %11 : !t
  return %12 : !t
}

// x / (1 + exp(fma(x * x, -0.0713548, -1.5957691) * x))
// CHECK-LABEL: @logistic_gelu(
// CHECK:       act.gelu %arg0 approximate(tanh)
func.func @logistic_gelu(%x: !t) -> !t {
  %0 = arith.constant dense<1.0> : !t
  %1 = arith.mulf %x, %x : !t
  %2 = arith.constant dense<-0.0713548> : !t
  %3 = arith.constant dense<-1.5957691> : !t
  %4 = math.fma %1, %2, %3 : !t
  %5 = arith.mulf %4, %x : !t
  %6 = math.exp %5 : !t
  %7 = arith.addf %0, %6 : !t
  // expected-remark @below {{raised to act.gelu approximate(tanh)}}
  %8 = arith.divf %x, %7 : !t
  return %8 : !t
}

// x / 2 - x / 2 * erf(x / -1.41421)
// CHECK-LABEL: @distributed_gelu(
// CHECK:       act.gelu %arg0 :
func.func @distributed_gelu(%x: !t) -> !t {
  %0 = arith.constant dense<2.0> : !t
  %1 = arith.divf %x, %0 : !t
  %2 = arith.constant dense<-1.41421> : !t
  %3 = arith.divf %x, %2 : !t
  %4 = math.erf %3 : !t
  %5 = arith.mulf %1, %4 : !t
  // expected-remark @below {{raised to act.gelu}}
  %6 = arith.subf %1, %5 : !t
  return %6 : !t
}

// y * x * (0.5 + 0.5 * tanh(x / 2))
// CHECK-LABEL: @up_first(
// CHECK:       act.silu_mul %arg0, %arg1 :
func.func @up_first(%x: !t, %y: !t) -> !t {
  %0 = arith.mulf %y, %x : !t
  %1 = arith.constant dense<0.5> : !t
  %2 = arith.constant dense<2.0> : !t
  %3 = arith.divf %x, %2 : !t
  %4 = math.tanh %3 : !t
  %5 = arith.mulf %1, %4 : !t
  %6 = arith.addf %1, %5 : !t
  // expected-remark @below {{raised to act.silu_mul}}
  %7 = arith.mulf %0, %6 : !t
  return %7 : !t
}

// x / (exp(-y * x) + 1)
// CHECK-LABEL: @learned_silu(
// CHECK:       act.silu %arg0, %arg1 :
func.func @learned_silu(%x: !t, %y: !t) -> !t {
  %0 = arith.negf %y : !t
  %1 = arith.mulf %0, %x : !t
  %2 = math.exp %1 : !t
  %3 = arith.constant dense<1.0> : !t
  %4 = arith.addf %2, %3 : !t
  // expected-remark @below {{raised to act.silu}}
  %5 = arith.divf %x, %4 : !t
  return %5 : !t
}

// exp(-z * exp(-(x * w))) * x * y
// CHECK-LABEL: @learned_golu(
// CHECK:       act.golu %arg0, %arg1, %arg2, %arg3 :
func.func @learned_golu(%x: !t, %y: !t, %z: !t, %w: !t) -> !t {
  %0 = arith.negf %z : !t
  %1 = arith.mulf %x, %w : !t
  %2 = arith.negf %1 : !t
  %3 = math.exp %2 : !t
  %4 = arith.mulf %0, %3 : !t
  %5 = math.exp %4 : !t
  %6 = arith.mulf %5, %x : !t
  // expected-remark @below {{raised to act.golu}}
  %7 = arith.mulf %6, %y : !t
  return %7 : !t
}

// max(min(y, 3), -3) * min(3, x) / (1 + exp(-min(3, x)))
// CHECK-LABEL: @clamped(
// CHECK:       %[[LIMIT:.*]] = arith.constant 3.0
// CHECK:       act.silu_mul_clamp %arg0, %arg1, %[[LIMIT]] :
func.func @clamped(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<3.0> : !t
  %1 = arith.minimumf %y, %0 : !t
  %2 = arith.constant dense<-3.0> : !t
  %3 = arith.maximumf %1, %2 : !t
  %4 = arith.minimumf %0, %x : !t
  %5 = arith.mulf %3, %4 : !t
  %6 = arith.constant dense<1.0> : !t
  %7 = arith.negf %4 : !t
  %8 = math.exp %7 : !t
  %9 = arith.addf %6, %8 : !t
  // expected-remark @below {{raised to act.silu_mul_clamp}}
  %10 = arith.divf %5, %9 : !t
  return %10 : !t
}

// (y + 1) * x
// CHECK-LABEL: @no_shift(
// CHECK:       act.modulate %arg0, %arg1 :
func.func @no_shift(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<1.0> : !t
  %1 = arith.addf %y, %0 : !t
  // expected-remark @below {{raised to act.modulate}}
  %2 = arith.mulf %1, %x : !t
  return %2 : !t
}

// y * 0.5 * x * erfc(x * -0.70710678)
// CHECK-LABEL: @halved_up(
// CHECK:       act.gelu_mul %arg0, %arg1 :
func.func @halved_up(%x: !t, %y: !t) -> !t {
  %0 = arith.constant dense<0.5> : !t
  %1 = arith.mulf %y, %0 : !t
  %2 = arith.mulf %1, %x : !t
  %3 = arith.constant dense<-0.70710678> : !t
  %4 = arith.mulf %x, %3 : !t
  %5 = math.erfc %4 : !t
  // expected-remark @below {{raised to act.gelu_mul}}
  %6 = arith.mulf %2, %5 : !t
  return %6 : !t
}
