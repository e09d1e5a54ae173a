// RUN: act-opt %s --convert-act-to-linalg | FileCheck %s

!packed = tensor<3x8xf16>
!part = tensor<3x4xf16>

// CHECK-LABEL: @halves
// CHECK:       tensor.extract_slice %arg0[0, 0] [3, 4] [1, 1]
// CHECK:       tensor.extract_slice %arg0[0, 4] [3, 4] [1, 1]
func.func @halves(%x: !packed) -> (!part, !part) {
  %a, %b = act.split %x layout(halves) : (!packed) -> (!part, !part)
  return %a, %b : !part, !part
}

// CHECK-LABEL: @interleaved_gradient
// CHECK:       tensor.insert_slice %arg0 into %{{.*}}[0, 0] [3, 4] [1, 2]
// CHECK:       tensor.insert_slice %arg1 into %{{.*}}[0, 1] [3, 4] [1, 2]
func.func @interleaved_gradient(%a: !part, %b: !part, %x: !packed) -> !packed {
  %d = act.split_vjp %a, %b, %x layout(interleaved) : (!part, !part, !packed) -> !packed
  return %d : !packed
}
