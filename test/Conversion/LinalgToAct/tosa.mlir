// RUN: mlir-opt %s --pass-pipeline='builtin.module(func.func(tosa-to-linalg, tosa-to-arith))' \
// RUN:   | act-opt --convert-linalg-to-act | FileCheck %s --implicit-check-not=linalg.

!t = tensor<4x8xf16>
!one = tensor<1x1xf16>
!shift = tensor<1xi8>

// CHECK-LABEL: @swiglu
// CHECK:       act.silu_mul %arg0, %arg1 :
func.func @swiglu(%x: !t, %up: !t) -> !t {
  %shift = "tosa.const"() <{values = dense<0> : !shift}> : () -> !shift
  %0 = tosa.sigmoid %x : (!t) -> !t
  %1 = tosa.mul %0, %x, %shift : (!t, !t, !shift) -> !t
  %2 = tosa.mul %1, %up, %shift : (!t, !t, !shift) -> !t
  return %2 : !t
}

// CHECK-LABEL: @gelu
// CHECK:       act.gelu %arg0 :
func.func @gelu(%x: !t) -> !t {
  %shift = "tosa.const"() <{values = dense<0> : !shift}> : () -> !shift
  %half = "tosa.const"() <{values = dense<0.5> : !one}> : () -> !one
  %one = "tosa.const"() <{values = dense<1.0> : !one}> : () -> !one
  %0 = tosa.add %one, %one : (!one, !one) -> !one
  %1 = tosa.rsqrt %0 : (!one) -> !one
  %2 = tosa.mul %x, %1, %shift : (!t, !one, !shift) -> !t
  %3 = tosa.erf %2 : (!t) -> !t
  %4 = tosa.add %3, %one : (!t, !one) -> !t
  %5 = tosa.mul %4, %half, %shift : (!t, !one, !shift) -> !t
  %6 = tosa.mul %x, %5, %shift : (!t, !t, !shift) -> !t
  return %6 : !t
}
