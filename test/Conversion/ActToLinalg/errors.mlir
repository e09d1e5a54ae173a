// RUN: act-opt %s --split-input-file --convert-act-to-linalg --verify-diagnostics
// RUN: act-opt %s --split-input-file --act-to-gpu-pipeline --verify-diagnostics

!t = tensor<2xf32>

func.func @negative_limit(%x: !t) -> !t {
  %limit = arith.constant -1.0 : f32
  // expected-error @+1 {{limit must be neither negative nor NaN}}
  %y = act.silu_mul_clamp %x, %x, %limit : (!t, !t, f32) -> !t
  return %y : !t
}

// -----

!t = tensor<2xf32>

func.func @nan_in_limit(%x: !t) -> !t {
  %limit = arith.constant dense<[1.0, 0x7FC00000]> : !t
  // expected-error @+1 {{limit must be neither negative nor NaN}}
  %d = act.silu_mul_clamp_vjp %x, %x, %x, %limit wrt [0] : !t
  return %d : !t
}
