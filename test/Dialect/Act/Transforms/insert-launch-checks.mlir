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
