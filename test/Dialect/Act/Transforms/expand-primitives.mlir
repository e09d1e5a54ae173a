// RUN: act-opt %s --act-expand-primitives | FileCheck %s --implicit-check-not=act.

// 1 + erf would cancel in the negative tail.
// CHECK-LABEL: @cdf
// CHECK:       math.erfc
func.func @cdf(%x: f64) -> f64 {
  %y = act.scalar.normal_cdf %x : f64
  return %y : f64
}

// In f32, the only erfc left is the one that the function came with.
// CHECK-LABEL: @single_cdf
// CHECK-NOT:   math.erfc
// CHECK:       math.exp
// CHECK-NOT:   math.erfc
// CHECK:       %[[OWN:.*]] = math.erfc
// CHECK-NEXT:  return %[[OWN]]
func.func @single_cdf(%x: f32) -> f32 {
  %y = act.scalar.normal_cdf %x : f32
  %z = math.erfc %y : f32
  return %z : f32
}

// CHECK-LABEL:   @exponentials
// CHECK-COUNT-3: math.exp %
func.func @exponentials(%x: f64) -> f64 {
  %0 = act.scalar.exp %x : f64
  %1 = act.scalar.sigmoid %0 : f64
  %2 = act.scalar.normal_pdf %1 : f64
  %3 = act.scalar.damp %x, %2 : f64
  return %3 : f64
}

// CHECK-LABEL: @quantize
// CHECK-DAG:   arith.constant 5.734400e+04
// CHECK-DAG:   arith.divf %arg0, %arg1
// CHECK:       arith.maximumf
// CHECK-NEXT:  arith.minimumf
// CHECK-NEXT:  arith.truncf {{.*}} : f32 to f8E5M2
func.func @quantize(%x: f32, %scale: f32) -> f8E5M2 {
  %q = act.scalar.quantize %x, %scale : f32 to f8E5M2
  return %q : f8E5M2
}

// CHECK-LABEL: @surrogate
// CHECK-NEXT:  return %arg0
func.func @surrogate(%x: f32, %other: f32) -> f32 {
  %y = act.scalar.surrogate %x, %other : f32
  return %y : f32
}
