// RUN: act-opt %s --act-expand-narrowing | FileCheck %s

// A float that is not in the table of formats is left alone.
// CHECK:      arith.truncf %arg0 : f32 to f8E4M3FNUZ
// CHECK-NEXT: arith.extf
func.func @f(%x: f32) -> f32 {
  %narrow = arith.truncf %x : f32 to f8E4M3FNUZ
  %wide = arith.extf %narrow : f8E4M3FNUZ to f32
  return %wide : f32
}
