// Small manifests that have, between them, every kind of entry.

func.func @scalar(%x: tensor<?xbf16>, %limit: f32) -> tensor<?xbf16> {
  %y = act.silu_mul_clamp %x, %x, %limit
      : (tensor<?xbf16>, tensor<?xbf16>, f32) -> tensor<?xbf16>
  return %y : tensor<?xbf16>
}

func.func @constant(%x: tensor<2xf64>) -> tensor<2xf64> {
  %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %y = arith.addf %x, %c : tensor<2xf64>
  return %y : tensor<2xf64>
}

func.func @parts(%x: tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>) {
  %a, %b = act.split %x layout(halves) : tensor<?xf64>
  return %b, %a : tensor<?xf64>, tensor<?xf64>
}

func.func @packed(%a: tensor<?xf64>, %x: tensor<?xf64>) -> tensor<?xf64> {
  %dx = act.split_vjp %a, %a, %x layout(interleaved) : tensor<?xf64>
  return %dx : tensor<?xf64>
}

func.func @sum(%x: tensor<?x?xf64>, %scale: tensor<1x?xf64>) -> tensor<1x?xf64> {
  %dscale = act.modulate_vjp %x, %x, %scale wrt [1]
      : (tensor<?x?xf64>, tensor<?x?xf64>, tensor<1x?xf64>) -> tensor<1x?xf64>
  return %dscale : tensor<1x?xf64>
}

func.func @row(%x: tensor<?xf64>) -> tensor<?xf64> {
  %y = act.rms_norm %x epsilon(1.0e-6) : tensor<?xf64>
  return %y : tensor<?xf64>
}
