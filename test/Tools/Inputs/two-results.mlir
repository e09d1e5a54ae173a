func.func @sum_and_product(%a: tensor<?xf32>, %b: tensor<?xf32>)
    -> (tensor<?xf32>, tensor<?xf32>) {
  %sum = arith.addf %a, %b : tensor<?xf32>
  %product = arith.mulf %a, %b : tensor<?xf32>
  return %sum, %product : tensor<?xf32>, tensor<?xf32>
}
