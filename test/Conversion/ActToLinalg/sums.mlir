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
