// RUN: act-opt %s --act-expand-narrowing | FileCheck %s

// CHECK-LABEL: @by_way_of_f32
// CHECK:       arith.truncf %arg0 : f64 to f32
// CHECK:       arith.ori
// CHECK:       arith.truncf %{{.*}} : f32 to bf16
func.func @by_way_of_f32(%x: f64) -> bf16 {
  %y = arith.truncf %x : f64 to bf16
  return %y : bf16
}

// CHECK-LABEL: @native
// CHECK-NEXT:  arith.truncf %arg0 : f64 to f32
// CHECK-NEXT:  return
func.func @native(%x: f64) -> f32 {
  %y = arith.truncf %x : f64 to f32
  return %y : f32
}
