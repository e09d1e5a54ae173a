// RUN: act-opt %s --act-expand-narrowing | FileCheck %s

// CHECK-LABEL: @by_way_of_f32
// CHECK:       arith.truncf %arg0 : f64 to f32
// CHECK:       arith.ori
// CHECK:       arith.bitcast %{{.*}} : i16 to bf16
func.func @by_way_of_f32(%x: f64) -> bf16 {
  %y = arith.truncf %x : f64 to bf16
  return %y : bf16
}

// LLVM would select between bf16 values one lane at a time.
// CHECK-LABEL: @to_bf16
// CHECK:       arith.select %{{.*}} : vector<8xi1>, vector<8xi32>
// CHECK:       vector.deinterleave %{{.*}} : vector<16xi16>
func.func @to_bf16(%x: vector<8xf32>) -> vector<8xbf16> {
  %y = arith.truncf %x : vector<8xf32> to vector<8xbf16>
  return %y : vector<8xbf16>
}

// CHECK-LABEL: @native
// CHECK-NEXT:  arith.truncf %arg0 : f64 to f32
// CHECK-NEXT:  return
func.func @native(%x: f64) -> f32 {
  %y = arith.truncf %x : f64 to f32
  return %y : f32
}
