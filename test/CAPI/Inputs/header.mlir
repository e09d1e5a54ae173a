!t = tensor<?x?xf16>
!row = tensor<1x?xf16>

func.func @"clamp.1"(%gate: !t, %up: !t, %limit: f32) -> !t {
  %y = act.silu_mul_clamp %gate, %up, %limit : (!t, !t, f32) -> !t
  return %y : !t
}

// The one before would have had this name in C.
func.func @clamp_1(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = act.silu %x : tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

func.func @load(%dy: !t, %x: !t, %scale: !row) -> (!t, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!t, !t, !row) -> (!t, !row)
  return %dx, %dscale : !t, !row
}

func.func @"*/\0A#error {0} \22é??/"() -> f32 {
  %one = arith.constant 1.0 : f32
  return %one : f32
}
