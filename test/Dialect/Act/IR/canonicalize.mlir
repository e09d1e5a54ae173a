// RUN: act-opt %s --canonicalize | FileCheck %s

!t = tensor<?xf16>

// CHECK-LABEL: @defaults_are_dropped
// CHECK-NEXT:  act.golu %arg0 :
// CHECK-NEXT:  act.modulate %arg0, %arg0 :
// CHECK-NEXT:  act.silu_vjp %arg0, %arg0 :
func.func @defaults_are_dropped(%x: !t) -> (!t, !t, !t) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %0 = act.golu %x, %one, %one, %one : (!t, f32, f32, f32) -> !t
  %1 = act.modulate %x, %x, %zero : (!t, !t, f32) -> !t
  %2 = act.silu_vjp %x, %x, %one : (!t, !t, f32) -> !t
  return %0, %1, %2 : !t, !t, !t
}

// CHECK-LABEL: @defaults_go_together
// CHECK:       act.golu %arg0, %{{.*}}, %{{.*}}, %arg1 :
func.func @defaults_go_together(%x: !t, %gamma: f32) -> !t {
  %one = arith.constant 1.0 : f32
  %y = act.golu %x, %one, %one, %gamma : (!t, f32, f32, f32) -> !t
  return %y : !t
}

// CHECK-LABEL: @default_with_a_gradient_stays
// CHECK:       act.silu_vjp %arg0, %arg0, %{{.*}} wrt [1]
func.func @default_with_a_gradient_stays(%x: !t) -> f32 {
  %one = arith.constant 1.0 : f32
  %d = act.silu_vjp %x, %x, %one wrt [1] : (!t, !t, f32) -> f32
  return %d : f32
}

// CHECK-LABEL: @unused_gradients_are_not_computed
// CHECK-NEXT:  %[[D:.*]]:2 = act.modulate_vjp {{.*}} wrt [0, 2]
// CHECK-NEXT:  return %[[D]]#1, %[[D]]#0
func.func @unused_gradients_are_not_computed(%x: !t) -> (!t, !t) {
  %dx, %dscale, %dshift = act.modulate_vjp %x, %x, %x, %x : !t
  return %dshift, %dx : !t, !t
}

// CHECK-LABEL: @unused_ops_go
// CHECK-NEXT:  return
func.func @unused_ops_go(%x: !t) {
  %y = act.gelu %x : !t
  %dx = act.gelu_vjp %y, %x : !t
  return
}

// CHECK-LABEL: @split_undoes_packing
// CHECK-NEXT:  return %arg0, %arg1
func.func @split_undoes_packing(%a: !t, %b: !t, %like: !t) -> (!t, !t) {
  %packed = act.split_vjp %a, %b, %like layout(halves) : !t
  %parts:2 = act.split %packed layout(halves) : !t
  return %parts#0, %parts#1 : !t, !t
}

// CHECK-LABEL: @split_of_another_layout_stays
// CHECK:       act.split %
func.func @split_of_another_layout_stays(%a: !t, %b: !t, %like: !t) -> (!t, !t) {
  %packed = act.split_vjp %a, %b, %like layout(halves) : !t
  %parts:2 = act.split %packed layout(interleaved) : !t
  return %parts#0, %parts#1 : !t, !t
}

// CHECK-LABEL: @unit_weight
// CHECK-NEXT:  act.rms_norm %arg0 epsilon(5.000000e-01) : tensor<?xf32>
func.func @unit_weight(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %y = act.rms_norm %x, %one epsilon(0.5) : (tensor<?xf32>, f32) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
