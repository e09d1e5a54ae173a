// RUN: act-opt %s --act-legalize-math | FileCheck %s --check-prefixes=CHECK,FAST
// RUN: act-opt %s --act-legalize-math=fast-exp2=false | FileCheck %s --check-prefixes=CHECK,PLAIN

// CHECK-LABEL: @narrow_ops_compute_in_f32
// CHECK:       math.sqrt %{{.*}} : f32
// CHECK-NEXT:  arith.truncf %{{[0-9]+}} : f32 to bf16
func.func @narrow_ops_compute_in_f32(%x: bf16) -> bf16 {
  %y = math.sqrt %x : bf16
  return %y : bf16
}

// CHECK-LABEL: @trigonometry
// CHECK-NOT:   math.{{sin|cos|atan}}
func.func @trigonometry(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  %1 = math.cos %0 : f32
  %2 = math.atan %1 : f32
  return %2 : f32
}

// CHECK-LABEL: @fast_exp2
// FAST:        math.exp2 %arg0
// PLAIN-NOT:   math.exp2
func.func @fast_exp2(%x: f32) -> f32 {
  %y = math.exp2 %x fastmath<afn> : f32
  return %y : f32
}

// CHECK-LABEL: @the_default_rounding_needs_no_mode
// CHECK-NEXT:  arith.truncf %arg0 : f32 to bf16
func.func @the_default_rounding_needs_no_mode(%x: f32) -> bf16 {
  %y = arith.truncf %x to_nearest_even : f32 to bf16
  return %y : bf16
}
