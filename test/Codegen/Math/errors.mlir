// RUN: act-opt %s --act-legalize-math --verify-diagnostics
// RUN: act-opt %s --act-to-nvvm-pipeline --verify-diagnostics

func.func @remainder(%x: f32, %y: f32) -> f32 {
  // expected-error @+1 {{'arith.remf' op on 'f32' cannot be lowered: it would need a call to a math library}}
  %z = arith.remf %x, %y : f32
  return %z : f32
}
