// RUN: act-opt %s --convert-act-to-linalg | FileCheck %s

!x = tensor<?x256xbf16>
!q = tensor<?x256xf8E4M3FN>

// CHECK-LABEL: @groups_are_rows
// CHECK:       tensor.expand_shape {{.*}} into tensor<?x2x128xbf16>
// CHECK:       math.absf
// CHECK:       ["parallel", "parallel", "reduction"]
// CHECK:       arith.maximumf
// CHECK:       arith.constant 4.480000e+02
// CHECK-NEXT:  arith.divf
// CHECK:       act.scalar.quantize {{.*}} bounded : f32 to f8E4M3FN
// CHECK:       tensor.collapse_shape
func.func @groups_are_rows(%x: !x) -> (!q, tensor<?x2xf32>) {
  %q, %scales = act.quantize %x group(128) : (!x) -> (!q, tensor<?x2xf32>)
  return %q, %scales : !q, tensor<?x2xf32>
}

// CHECK-LABEL: @per_token
// CHECK:       ["parallel", "reduction"]
// CHECK:       tensor.expand_shape {{.*}} into tensor<?x1xf32>
// CHECK-NEXT:  tensor.cast
func.func @per_token(%x: !x) -> (!q, tensor<?x?xf32>) {
  %q, %scales = act.quantize %x per_token : (!x) -> (!q, tensor<?x?xf32>)
  return %q, %scales : !q, tensor<?x?xf32>
}

// CHECK-LABEL: @given_is_not_bounded
// CHECK-NOT:   reduction
// CHECK:       act.scalar.quantize %{{[a-z0-9_]+}}, %{{[a-z0-9_]+}} : f32
func.func @given_is_not_bounded(%x: !x, %scale: f32) -> !q {
  %q = act.quantize %x, %scale : (!x, f32) -> !q
  return %q : !q
}

// CHECK-LABEL: @all_rows_are_computed
// CHECK-NEXT:  return %arg0
func.func @all_rows_are_computed(%y: !q, %counts: tensor<?xi32>) -> !q {
  %z = act.live_rows %y, %counts : !q, tensor<?xi32>
  return %z : !q
}
