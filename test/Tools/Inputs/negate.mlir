func.func @negate(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = arith.negf %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
