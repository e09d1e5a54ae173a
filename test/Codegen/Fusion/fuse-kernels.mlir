// RUN: act-opt %s --convert-act-to-linalg --convert-elementwise-to-linalg \
// RUN:   --linalg-generalize-named-ops --act-expand-primitives --act-fuse-kernels \
// RUN:   | FileCheck %s --implicit-check-not=act.kernel --implicit-check-not=linalg.

!t = tensor<4x8xbf16>
!row = tensor<1x8xbf16>
!packed = tensor<4x16xbf16>

// CHECK-LABEL: @keeps_each_rounding
// CHECK:       act.kernel
// CHECK:       %[[SILU:.*]] = arith.truncf %{{.*}} : f32 to bf16
// CHECK:       arith.mulf %[[SILU]], %{{.*}} : bf16
func.func @keeps_each_rounding(%gate: !t, %up: !t) -> !t {
  %silu = act.silu %gate : !t
  %y = arith.mulf %silu, %up : !t
  return %y : !t
}

// CHECK-LABEL: @unknown_activation
// CHECK:       act.kernel
func.func @unknown_activation(%x: !t) -> !t {
  %exp = math.exp %x : !t
  %softplus = math.log1p %exp : !t
  %tanh = math.tanh %softplus : !t
  %mish = arith.mulf %x, %tanh : !t
  return %mish : !t
}

// CHECK-LABEL: @independent_results
// CHECK:       :2 = act.kernel
func.func @independent_results(%x: !t) -> (!t, !t) {
  %a = act.gelu %x : !t
  %b = act.silu %x : !t
  return %a, %b : !t, !t
}

// CHECK-LABEL:   @slices_move_to_arguments
// CHECK-COUNT-2: act.extract_view %arg0
// CHECK:         act.kernel
func.func @slices_move_to_arguments(%x: !packed) -> !t {
  %h = act.gelu %x : !packed
  %gate, %up = act.split %h layout(halves) : (!packed) -> (!t, !t)
  %y = act.silu_mul %gate, %up : !t
  return %y : !t
}

// CHECK-LABEL: @packed_gradient
// CHECK:       :2 = act.kernel
func.func @packed_gradient(%dy: !t, %x: !packed) -> !packed {
  %gate, %up = act.split %x layout(interleaved) : (!packed) -> (!t, !t)
  %d:2 = act.silu_mul_vjp %dy, %gate, %up : !t
  %dx = act.split_vjp %d#0, %d#1, %x layout(interleaved) : (!t, !t, !packed) -> !packed
  return %dx : !packed
}

// One pass gives dx and the sum. The second kernel only rounds the sum.
// CHECK-LABEL: @sum_beside_a_map
// CHECK:       %[[BOTH:.*]]:2 = act.kernel
// CHECK:       act.reduce output
// CHECK:       act.kernel ins(%[[BOTH]]#{{[01]}} : tensor<8xf32>)
func.func @sum_beside_a_map(%dy: !t, %x: !t, %scale: !row) -> (!t, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!t, !t, !row) -> (!t, !row)
  return %dx, %dscale : !t, !row
}
