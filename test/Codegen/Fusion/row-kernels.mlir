// RUN: act-opt %s --act-mark-live-rows --act-to-linalg-pipeline --linalg-generalize-named-ops \
// RUN:   --act-fuse-kernels --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=act.kernel

!x = tensor<4x8x256xf32>
!q = tensor<4x8x256xf8E4M3FN>
!scales = tensor<4x8x2xf32>

// CHECK-LABEL: @norm
// CHECK: act.kernel
// CHECK: act.reduce row
func.func @norm(%x: !x) -> !x {
  %y = act.rms_norm %x : !x
  return %y : !x
}

// CHECK-LABEL: @norms_of_two_shapes
// CHECK: act.kernel
// CHECK: act.reduce row
// CHECK: act.kernel
// CHECK: act.reduce row
func.func @norms_of_two_shapes(%x: !x, %s: !scales) -> (!x, !scales) {
  %y = act.rms_norm %x : !x
  %z = act.rms_norm %s : !scales
  return %y, %z : !x, !scales
}

// CHECK-LABEL: @groups_are_quotients
// CHECK-NOT: _shape
// CHECK: act.kernel
// CHECK: act.reduce group(128)
// CHECK-NOT: _shape
// CHECK: return
func.func @groups_are_quotients(%x: !x) -> !q {
  %q, %scales = act.quantize %x group(128) : (!x) -> (!q, !scales)
  return %q : !q
}

// CHECK-LABEL: @live_statistics
// CHECK: act.kernel {{.*}} counts(%arg1
// CHECK: act.reduce row
func.func @live_statistics(%x: !x, %counts: tensor<4xi32>) -> !x {
  %y = act.rms_norm %x : !x
  %live = act.live_rows %y, %counts : !x, tensor<4xi32>
  return %live : !x
}

// CHECK-LABEL: @statistics_that_all_rows_need
// CHECK: act.kernel ins(%arg0 : tensor<4x8x256xf32>) outs(
// CHECK: act.reduce row
// CHECK: act.kernel {{.*}} counts(%arg1
func.func @statistics_that_all_rows_need(%x: !x, %counts: tensor<4xi32>) -> (!x, !x) {
  %y = act.rms_norm %x : !x
  %live = act.live_rows %y, %counts : !x, tensor<4xi32>
  return %y, %live : !x, !x
}

// Each row's result is stored, and not the statistics that it is made of.
// CHECK-LABEL: @sum_of_row_results
// CHECK: %[[ROWS:.*]] = act.kernel {{.*}} outs(%{{[^,]*}} : tensor<64x1xf32>)
// CHECK: act.kernel ins(%[[ROWS]] : tensor<64x1xf32>)
// CHECK: act.kernel
func.func @sum_of_row_results(%x: tensor<64x256xf32>) -> tensor<f32> {
  %z = act.logsumexp %x : (tensor<64x256xf32>) -> tensor<64x1xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%z : tensor<64x1xf32>)
      outs(%zero : tensor<f32>) dimensions = [0, 1]
  return %sum : tensor<f32>
}
