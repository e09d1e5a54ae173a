// The modulation of a diffusion transformer, x * (1 + scale) + shift, with one
// row of scale and shift for all tokens of a sample.

!tokens = tensor<?x?x?xbf16>
!row = tensor<?x1x?xbf16>

func.func @modulate(%x: !tokens, %scale: !row, %shift: !row) -> !tokens {
  %y = act.modulate %x, %scale, %shift : (!tokens, !row, !row) -> !tokens
  return %y : !tokens
}

// The gradients of scale and shift are summed over the tokens.
func.func @modulate_vjp(%dy: !tokens, %x: !tokens, %scale: !row, %shift: !row)
    -> (!tokens, !row, !row) {
  %dx, %dscale, %dshift = act.modulate_vjp %dy, %x, %scale, %shift
      : (!tokens, !tokens, !row, !row) -> (!tokens, !row, !row)
  return %dx, %dscale, %dshift : !tokens, !row, !row
}
