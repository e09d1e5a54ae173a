// RUN: act-opt %s --act-insert-launch-checks | FileCheck %s

!t = tensor<?xf32>

// The check stays although nothing uses the result.
// CHECK-LABEL: @extents
// CHECK:       cf.assert {{.*}} needs equal extents in dimension 0 of argument 0 and dimension 0 of argument 1
func.func @extents(%gate: !t, %up: !t) {
  %y = act.silu_mul %gate, %up : !t
  return
}

// CHECK-LABEL: @width
// CHECK:       cf.assert {{.*}}'act.split' {{.*}}even
func.func @width(%x: !t) {
  %a, %b = act.split %x layout(halves) : !t
  return
}

// CHECK-LABEL: @limit
// CHECK:       arith.cmpf oge, %arg1
// CHECK:       cf.assert {{.*}}limit
func.func @limit(%x: !t, %limit: f32) {
  %y = act.silu_mul_clamp %x, %x, %limit : (!t, !t, f32) -> !t
  return
}

// CHECK-LABEL: @broadcast
// CHECK-NOT:   cf.assert
func.func @broadcast(%x: !t, %scale: tensor<1xf32>) {
  %y = act.modulate %x, %scale : (!t, tensor<1xf32>) -> !t
  return
}

// CHECK-LABEL: @weight_of_rank_1
// CHECK:       cf.assert {{.*}} dimension 1 of argument 0 and dimension 0 of argument 1
func.func @weight_of_rank_1(%x: tensor<?x?xf32>, %weight: !t) {
  %y = act.rms_norm %x, %weight : (tensor<?x?xf32>, !t) -> tensor<?x?xf32>
  return
}

// CHECK-LABEL: @groups
// CHECK:       cf.assert {{.*}} a width that groups of 64 divide
// CHECK:       cf.assert {{.*}} the groups of dimension 0 of argument 0 and its result type
func.func @groups(%x: !t) {
  %q, %scales = act.quantize %x group(64) : (!t) -> (tensor<?xf8E5M2>, tensor<4xf32>)
  return
}

// CHECK-LABEL: @given_scale
// CHECK:       cf.assert {{.*}}'act.quantize' needs equal extents
func.func @given_scale(%x: !t, %scale: !t) {
  %q = act.quantize %x, %scale : (!t, !t) -> tensor<?xf8E5M2>
  return
}

// CHECK-LABEL: @experts
// CHECK:       cf.assert {{.*}}'act.live_rows' needs equal extents in dimension 0 of argument 0 and dimension 0 of argument 1
func.func @experts(%y: tensor<?x?xf32>, %counts: tensor<?xi32>) {
  %z = act.live_rows %y, %counts : tensor<?x?xf32>, tensor<?xi32>
  return
}
