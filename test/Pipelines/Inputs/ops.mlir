// A function for each kind of kernel: a map, a packed gradient, and a sum.

!t = tensor<?x?xbf16>
!row = tensor<1x?xbf16>

func.func @values(%packed: !t, %limit: f32) -> !t {
  %gate, %up = act.split %packed layout(halves) : !t
  %0 = act.gelu %gate : !t
  %1 = act.golu %up : !t
  %2 = act.silu_mul_clamp %0, %1, %limit : (!t, !t, f32) -> !t
  return %2 : !t
}

func.func @gradients(%dy: !t, %packed: !t) -> !t {
  %gate, %up = act.split %packed layout(interleaved) : !t
  %d:2 = act.silu_mul_vjp %dy, %gate, %up : !t
  %dx = act.split_vjp %d#0, %d#1, %packed layout(interleaved) : !t
  return %dx : !t
}

func.func @sums(%dy: !t, %x: !t, %scale: !row) -> (!t, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!t, !t, !row) -> (!t, !row)
  return %dx, %dscale : !t, !row
}
