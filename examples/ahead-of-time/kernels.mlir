!matrix = tensor<?x?xbf16>

func.func @swiglu(%gate: !matrix, %up: !matrix) -> !matrix {
  %y = act.silu_mul %gate, %up : !matrix
  return %y : !matrix
}
