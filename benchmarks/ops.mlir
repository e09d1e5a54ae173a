// Typical functions in bf16, for `act-run --bench` and for a profiler.

!t = tensor<?x?xbf16>
!tokens = tensor<?x?x?xbf16>
!row = tensor<?x1x?xbf16>
!fp8 = tensor<?x?xf8E4M3FN>
!scales = tensor<?x?xf32>

func.func @gelu(%x: !t) -> !t {
  %y = act.gelu %x : !t
  return %y : !t
}

func.func @gelu_vjp(%dy: !t, %x: !t) -> !t {
  %dx = act.gelu_vjp %dy, %x : !t
  return %dx : !t
}

func.func @gelu_tanh(%x: !t) -> !t {
  %y = act.gelu %x approximate(tanh) : !t
  return %y : !t
}

func.func @gelu_tanh_vjp(%dy: !t, %x: !t) -> !t {
  %dx = act.gelu_vjp %dy, %x approximate(tanh) : !t
  return %dx : !t
}

func.func @silu(%x: !t) -> !t {
  %y = act.silu %x : !t
  return %y : !t
}

func.func @silu_vjp(%dy: !t, %x: !t) -> !t {
  %dx = act.silu_vjp %dy, %x : !t
  return %dx : !t
}

func.func @golu(%x: !t) -> !t {
  %y = act.golu %x : !t
  return %y : !t
}

func.func @golu_vjp(%dy: !t, %x: !t) -> !t {
  %dx = act.golu_vjp %dy, %x : !t
  return %dx : !t
}

func.func @golu_scalars(%x: !t, %alpha: f32, %beta: f32, %gamma: f32) -> !t {
  %y = act.golu %x, %alpha, %beta, %gamma : (!t, f32, f32, f32) -> !t
  return %y : !t
}

func.func @golu_scalars_vjp(%dy: !t, %x: !t, %alpha: f32, %beta: f32, %gamma: f32) -> !t {
  %dx = act.golu_vjp %dy, %x, %alpha, %beta, %gamma : (!t, !t, f32, f32, f32) -> !t
  return %dx : !t
}

func.func @silu_mul(%gate: !t, %up: !t) -> !t {
  %y = act.silu_mul %gate, %up : !t
  return %y : !t
}

func.func @silu_mul_vjp(%dy: !t, %gate: !t, %up: !t) -> (!t, !t) {
  %dgate, %dup = act.silu_mul_vjp %dy, %gate, %up : !t
  return %dgate, %dup : !t, !t
}

func.func @gelu_mul(%gate: !t, %up: !t) -> !t {
  %y = act.gelu_mul %gate, %up : !t
  return %y : !t
}

func.func @gelu_mul_vjp(%dy: !t, %gate: !t, %up: !t) -> (!t, !t) {
  %dgate, %dup = act.gelu_mul_vjp %dy, %gate, %up : !t
  return %dgate, %dup : !t, !t
}

func.func @silu_mul_clamp(%gate: !t, %up: !t, %limit: f32, %alpha: f32, %offset: f32) -> !t {
  %y = act.silu_mul_clamp %gate, %up, %limit, %alpha, %offset
      : (!t, !t, f32, f32, f32) -> !t
  return %y : !t
}

func.func @silu_mul_clamp_vjp(%dy: !t, %gate: !t, %up: !t, %limit: f32, %alpha: f32,
                              %offset: f32) -> (!t, !t) {
  %dgate, %dup = act.silu_mul_clamp_vjp %dy, %gate, %up, %limit, %alpha, %offset
      : (!t, !t, !t, f32, f32, f32) -> (!t, !t)
  return %dgate, %dup : !t, !t
}

func.func @halves(%packed: !t) -> !t {
  %gate, %up = act.split %packed layout(halves) : !t
  %y = act.silu_mul %gate, %up : !t
  return %y : !t
}

func.func @halves_vjp(%dy: !t, %packed: !t) -> !t {
  %gate, %up = act.split %packed layout(halves) : !t
  %dgate, %dup = act.silu_mul_vjp %dy, %gate, %up : !t
  %dpacked = act.split_vjp %dgate, %dup, %packed layout(halves) : !t
  return %dpacked : !t
}

func.func @interleaved(%packed: !t) -> !t {
  %gate, %up = act.split %packed layout(interleaved) : !t
  %y = act.silu_mul %gate, %up : !t
  return %y : !t
}

func.func @interleaved_vjp(%dy: !t, %packed: !t) -> !t {
  %gate, %up = act.split %packed layout(interleaved) : !t
  %dgate, %dup = act.silu_mul_vjp %dy, %gate, %up : !t
  %dpacked = act.split_vjp %dgate, %dup, %packed layout(interleaved) : !t
  return %dpacked : !t
}

func.func @modulate_full(%x: !t, %scale: !t, %shift: !t) -> !t {
  %y = act.modulate %x, %scale, %shift : !t
  return %y : !t
}

func.func @modulate_full_vjp(%dy: !t, %x: !t, %scale: !t, %shift: !t) -> (!t, !t, !t) {
  %dx, %dscale, %dshift = act.modulate_vjp %dy, %x, %scale, %shift : !t
  return %dx, %dscale, %dshift : !t, !t, !t
}

func.func @modulate(%x: !tokens, %scale: !row, %shift: !row) -> !tokens {
  %y = act.modulate %x, %scale, %shift : (!tokens, !row, !row) -> !tokens
  return %y : !tokens
}

func.func @modulate_vjp(%dy: !tokens, %x: !tokens, %scale: !row, %shift: !row)
    -> (!tokens, !row, !row) {
  %dx, %dscale, %dshift = act.modulate_vjp %dy, %x, %scale, %shift
      : (!tokens, !tokens, !row, !row) -> (!tokens, !row, !row)
  return %dx, %dscale, %dshift : !tokens, !row, !row
}

func.func @silu_alpha_vjp(%dy: !t, %x: !t, %alpha: f32) -> (!t, f32) {
  %dx, %dalpha = act.silu_vjp %dy, %x, %alpha wrt [0, 1] : (!t, !t, f32) -> (!t, f32)
  return %dx, %dalpha : !t, f32
}

func.func @halves_quant(%packed: !t) -> (!fp8, !scales) {
  %y = func.call @halves(%packed) : (!t) -> !t
  %q, %s = act.quantize %y group(128) : (!t) -> (!fp8, !scales)
  return %q, %s : !fp8, !scales
}

func.func @halves_quant_token(%packed: !t) -> (!fp8, tensor<?x1xf32>) {
  %y = func.call @halves(%packed) : (!t) -> !t
  %q, %s = act.quantize %y per_token : (!t) -> (!fp8, tensor<?x1xf32>)
  return %q, %s : !fp8, tensor<?x1xf32>
}

func.func @norm_modulate(%x: !tokens, %scale: !row, %shift: !row) -> !tokens {
  %n = act.layer_norm %x epsilon(1.0e-6) : !tokens
  %y = act.modulate %n, %scale, %shift : (!tokens, !row, !row) -> !tokens
  return %y : !tokens
}

func.func @norm_modulate_vjp(%dy: !tokens, %x: !tokens, %scale: !row, %shift: !row)
    -> (!tokens, !row, !row) {
  %n = act.layer_norm %x epsilon(1.0e-6) : !tokens
  %dn, %dscale, %dshift = act.modulate_vjp %dy, %n, %scale, %shift
      : (!tokens, !tokens, !row, !row) -> (!tokens, !row, !row)
  %dx = act.layer_norm_vjp %dn, %x epsilon(1.0e-6) : !tokens
  return %dx, %dscale, %dshift : !tokens, !row, !row
}
