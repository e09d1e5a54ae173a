// RUN: act-opt %s --convert-act-to-linalg | FileCheck %s

!x = tensor<?x?x8xbf16>
!row = tensor<?x1x8xbf16>

// CHECK-LABEL: @summed_in_f32_then_rounded
// CHECK:       ["parallel", "reduction", "parallel"]
// CHECK:       arith.addf {{.*}} : f32
// CHECK:       arith.truncf {{.*}} : f32 to bf16
func.func @summed_in_f32_then_rounded(%dy: !x, %x: !x, %scale: !row) -> !row {
  %d = act.modulate_vjp %dy, %x, %scale wrt [1] : (!x, !x, !row) -> !row
  return %d : !row
}

// CHECK-LABEL: @scalar_sums_everything
// CHECK:       ["reduction", "reduction", "reduction"]
// CHECK:       tensor.extract
func.func @scalar_sums_everything(%dy: !x, %x: !x, %alpha: f32) -> f32 {
  %d = act.silu_vjp %dy, %x, %alpha wrt [1] : (!x, !x, f32) -> f32
  return %d : f32
}

// CHECK-LABEL: @left_out_by_wrt
// CHECK-NOT:   reduction
func.func @left_out_by_wrt(%dy: !x, %x: !x, %scale: !row) -> !x {
  %d = act.modulate_vjp %dy, %x, %scale wrt [0] : (!x, !x, !row) -> !x
  return %d : !x
}

// CHECK-LABEL: @terms_of_16_bit_inputs_are_coarse
// CHECK:       act.scalar.sigmoid %{{.*}} coarse
func.func @terms_of_16_bit_inputs_are_coarse(%dy: !x, %x: !x, %alpha: f32) -> f32 {
  %d = act.silu_vjp %dy, %x, %alpha wrt [1] : (!x, !x, f32) -> f32
  return %d : f32
}

// CHECK-LABEL: @but_not_the_normal_distribution
// CHECK:       act.scalar.normal_cdf %{{[^ ]*}} : f32
func.func @but_not_the_normal_distribution(%dy: !x, %x: !x, %up: !row) -> !row {
  %d = act.gelu_mul_vjp %dy, %x, %up wrt [1] : (!x, !x, !row) -> !row
  return %d : !row
}

// CHECK-LABEL: @shared_factors_follow_the_sum
// CHECK-SAME:  %[[ALPHA:[^:]*]]: f32, %[[BETA:[^:]*]]: f32,
// CHECK-NOT:   %[[ALPHA]]
// CHECK:       "reduction"
// CHECK:       act.scalar.damp %[[BETA]],
// CHECK-NEXT:  arith.mulf %{{.*}}, %[[ALPHA]]
func.func @shared_factors_follow_the_sum(%alpha: f32, %beta: f32, %gamma: f32, %dy: !x, %x: !x) -> f32 {
  %d = act.golu_vjp %dy, %x, %alpha, %beta, %gamma wrt [3] : (!x, !x, f32, f32, f32) -> f32
  return %d : f32
}

// CHECK-LABEL: @an_f32_input_keeps_whole_terms
// CHECK-SAME:  %[[ALPHA:[^:]*]]: f32, %{{[^:]*}}: f32,
// CHECK-NOT:   coarse
// CHECK:       arith.mulf %{{.*}}, %[[ALPHA]]
// CHECK:       "reduction"
func.func @an_f32_input_keeps_whole_terms(%alpha: f32, %beta: f32, %dy: !x, %x: tensor<?x?x8xf32>) -> f32 {
  %d = act.golu_vjp %dy, %x, %alpha, %beta, %beta wrt [2] : (!x, tensor<?x?x8xf32>, f32, f32, f32) -> f32
  return %d : f32
}
