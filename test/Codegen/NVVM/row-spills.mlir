// The usual kernels of these gradients are at the edge of their registers, and do not spill.

// REQUIRES: ptxas
// The sanitizers would take minutes over the same PTX.
// UNSUPPORTED: sanitizers

// DEFINE: %{assemble} = ptxas --gpu-name sm_90a --warn-on-spills --warning-as-error %t.ptx -o %t.cubin
// RUN: act-compile %s --emit=ptx --options chip=sm_90a -o %t.ptx
// RUN: %{assemble} --entry per_sample_rows
// RUN: %{assemble} --entry per_token_rows

!tokens = tensor<?x?x?xf32>
!row = tensor<?x1x?xf32>

func.func @per_sample(%dy: !tokens, %x: !tokens, %scale: !row, %shift: !row)
    -> (!tokens, !row, !row) {
  %n = act.layer_norm %x : !tokens
  %dn, %dscale, %dshift = act.modulate_vjp %dy, %n, %scale, %shift
      : (!tokens, !tokens, !row, !row) -> (!tokens, !row, !row)
  %dx = act.layer_norm_vjp %dn, %x : (!tokens, !tokens) -> !tokens
  return %dx, %dscale, %dshift : !tokens, !row, !row
}

!half = tensor<?x?x?xbf16>
func.func @per_token(%dy: !half, %x: !half, %scale: !tokens, %shift: !tokens)
    -> (!half, !tokens, !tokens) {
  %n = act.layer_norm %x : !half
  %dn, %dscale, %dshift = act.modulate_vjp %dy, %n, %scale, %shift
      : (!half, !half, !tokens, !tokens) -> (!half, !tokens, !tokens)
  %dx = act.layer_norm_vjp %dn, %x : (!half, !half) -> !half
  return %dx, %dscale, %dshift : !half, !tokens, !tokens
}
