func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = act.rms_norm %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
