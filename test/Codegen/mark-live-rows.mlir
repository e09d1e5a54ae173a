// RUN: act-opt %s --split-input-file --act-mark-live-rows --verify-diagnostics | FileCheck %s

!x = tensor<?x?x?xbf16>

// CHECK-LABEL: @only_that_result
// CHECK-SAME: -> (tensor<?x?x?xbf16>, tensor<?x?x?xbf16> {act.live_rows = 1 : i64})
func.func @only_that_result(%x: !x, %counts: tensor<?xi32>) -> (!x, !x) {
  %live = act.live_rows %x, %counts : !x, tensor<?xi32>
  return %x, %live : !x, !x
}

// CHECK-LABEL: @cast_counts
// CHECK-SAME: {act.live_rows = 0 : i64}
func.func @cast_counts(%counts: tensor<8xi32>, %x: !x) -> !x {
  %cast = tensor.cast %counts : tensor<8xi32> to tensor<?xi32>
  %live = act.live_rows %x, %cast : !x, tensor<?xi32>
  return %live : !x
}

// -----

func.func @computed_counts(%x: tensor<2x4x8xf32>, %counts: tensor<2xi32>) -> tensor<2x4x8xf32> {
  %twice = arith.addi %counts, %counts : tensor<2xi32>
  // expected-error @+1 {{its counts must be an argument of the function}}
  %live = act.live_rows %x, %twice : tensor<2x4x8xf32>, tensor<2xi32>
  return %live : tensor<2x4x8xf32>
}

// -----

func.func @rank_2(%x: tensor<2x4xf32>, %counts: tensor<2xi32>) -> tensor<2x4xf32> {
  // expected-error @+1 {{it has rank 2, but needs a dimension for the rows' elements}}
  %live = act.live_rows %x, %counts : tensor<2x4xf32>, tensor<2xi32>
  return %live : tensor<2x4xf32>
}

// -----

func.func @used_further(%x: tensor<2x4x8xf32>, %counts: tensor<2xi32>) -> tensor<2x4x8xf32> {
  // expected-error @+1 {{its result may only be returned}}
  %live = act.live_rows %x, %counts : tensor<2x4x8xf32>, tensor<2xi32>
  %y = act.gelu %live : tensor<2x4x8xf32>
  return %y : tensor<2x4x8xf32>
}
