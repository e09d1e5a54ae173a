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

// CHECK-LABEL: @a_product_of_exponentials_needs_no_test
// CHECK-NOT:   arith.select
func.func @a_product_of_exponentials_needs_no_test(%x: f32) -> f32 {
  %inner = act.scalar.exp %x coarse : f32
  %outer = act.scalar.exp %inner coarse : f32
  %y = act.scalar.damp %inner, %outer : f32
  return %y : f32
}

// CHECK-LABEL: @a_uniform_rate_is_clamped_not_tested
// CHECK:       arith.maximumf %arg1,
// CHECK-NOT:   arith.select
func.func @a_uniform_rate_is_clamped_not_tested(%x: tensor<8xf32>, %rate: f32) -> tensor<8xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32):
    %z = arith.mulf %rate, %a fastmath<contract> : f32
    %e = act.scalar.exp %z coarse : f32
    %slope = act.scalar.damp %rate, %e : f32
    linalg.yield %slope : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @a_bounded_scale_takes_the_fast_reciprocal
// CHECK:       arith.divf %{{.*}}, %arg1 fastmath<afn>
func.func @a_bounded_scale_takes_the_fast_reciprocal(%x: f32, %scale: f32) -> f8E4M3FN {
  %q = act.scalar.quantize %x, %scale bounded : f32 to f8E4M3FN
  return %q : f8E4M3FN
}
