// RUN: act-opt %s --act-approximate-primitives \
// RUN:   | FileCheck %s --implicit-check-not=act.scalar --implicit-check-not='<contract>'

// CHECK-LABEL: @coarse_takes_the_fast_instruction
// CHECK:       math.exp2 %{{.*}} fastmath<afn>
func.func @coarse_takes_the_fast_instruction(%x: f32) -> f32 {
  %y = act.scalar.sigmoid %x coarse : f32
  return %y : f32
}

// CHECK-LABEL: @full_precision_does_not
// CHECK-NOT:   math.exp2
func.func @full_precision_does_not(%x: f32) -> f32 {
  %0 = act.scalar.exp %x : f32
  %1 = act.scalar.sigmoid %0 : f32
  %2 = act.scalar.normal_cdf %1 : f32
  %3 = act.scalar.normal_pdf %2 : f32
  %4 = act.scalar.damp %x, %3 : f32
  return %4 : f32
}

// CHECK-LABEL: @formulas_contract
// CHECK:       math.fma %arg0, %arg1, %arg2
func.func @formulas_contract(%a: f32, %b: f32, %c: f32) -> f32 {
  %product = arith.mulf %a, %b fastmath<contract> : f32
  %sum = arith.addf %product, %c fastmath<contract> : f32
  return %sum : f32
}

// CHECK-LABEL: @plain_arithmetic_does_not
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  arith.addf
func.func @plain_arithmetic_does_not(%a: f32, %b: f32, %c: f32) -> f32 {
  %product = arith.mulf %a, %b : f32
  %sum = arith.addf %product, %c : f32
  return %sum : f32
}
