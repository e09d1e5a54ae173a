// SwiGLU on a packed projection, whose rows hold the gate and then the up half.
// The split is a view, so this is one kernel. With --in-place=0:0, act-run
// writes the result over the gate.

func.func @swiglu(%packed: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %gate, %up = act.split %packed layout(halves)
      : (tensor<?x?xbf16>) -> (tensor<?x?xbf16>, tensor<?x?xbf16>)
  %y = act.silu_mul %gate, %up : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
