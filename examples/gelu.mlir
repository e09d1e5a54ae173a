// GELU and its gradient, for a bf16 matrix of any size.

func.func @gelu(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = act.gelu %x : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

func.func @gelu_vjp(%dy: tensor<?x?xbf16>, %x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %dx = act.gelu_vjp %dy, %x : tensor<?x?xbf16>
  return %dx : tensor<?x?xbf16>
}
