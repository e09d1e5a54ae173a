// A number is a scalar or a tensor of rank 0, rounded to the argument's type.

// DEFINE: %{run} = act-run %s --device=cpu
// RUN: %{run} --entry scale --input -1.5 --input -3 > %t
// RUN: %{run} --entry scale --input=-inf --input 1e0 >> %t
// RUN: %{run} --entry scale --input 1 --input nan >> %t
// RUN: %{run} --entry @narrow --input 1 --input 0.1 >> %t
// RUN: FileCheck %s < %t

// CHECK:      result 0: tensor<f32> [3]
// CHECK-NEXT: result 0: tensor<f32> [-inf]
// CHECK-NEXT: result 0: tensor<f32> [nan]
func.func @scale(%x: tensor<f32>, %scale: f32) -> tensor<f32> {
  %y = act.modulate %x, %scale : (tensor<f32>, f32) -> tensor<f32>
  return %y : tensor<f32>
}

// CHECK-NEXT: result 0: tensor<f32> [1.10009766]
func.func @narrow(%x: tensor<f32>, %scale: bf16) -> tensor<f32> {
  %y = act.modulate %x, %scale : (tensor<f32>, bf16) -> tensor<f32>
  return %y : tensor<f32>
}

// The reference sees the rounded scalar too.
// RUN: %{run} --entry narrow --input 1 --input 0.1 --check | FileCheck %s --check-prefix=ULP
// ULP: largest error 0.000 ULP of f32 at []

// An integer is never rounded.
// RUN: %{run} --entry integer --input 9007199254740991 | FileCheck %s --check-prefix=EXACT
// EXACT: tensor<i64> [9007199254740991]
// RUN: not %{run} --entry integer --input 9007199254740993 2>&1 | FileCheck %s --check-prefix=ROUNDED
// ROUNDED: expected an integer below 2^53 in magnitude
func.func @integer(%x: tensor<i64>) -> tensor<i64> {
  return %x : tensor<i64>
}
