// RUN: act-opt %s --split-input-file --act-legalize-math --verify-diagnostics
// RUN: act-opt %s --split-input-file --act-to-nvvm-pipeline --verify-diagnostics

func.func @no_expansion(%x: f32) -> f32 {
  // expected-error @+1 {{'math.tan' op on 'f32' cannot be lowered: it would need a call to a math library}}
  %y = math.tan %x : f32
  return %y : f32
}

// -----

func.func @none_in_f64(%x: f64) -> f64 {
  // expected-error @+1 {{'math.sin' op on 'f64' cannot be lowered}}
  %y = math.sin %x : f64
  return %y : f64
}

// -----

func.func @remainder(%x: f32, %y: f32) -> f32 {
  // expected-error @+1 {{'arith.remf' op on 'f32' cannot be lowered}}
  %z = arith.remf %x, %y : f32
  return %z : f32
}
