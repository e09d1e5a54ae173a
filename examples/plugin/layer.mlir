// A linear layer with a residual, and its activation.

func.func @layer(%x: tensor<8x64xf32>, %w: tensor<64x32xf32>, %bias: tensor<8x32xf32>,
                 %residual: tensor<8x32xf32>) -> tensor<8x32xf32> {
  %h = linalg.matmul ins(%x, %w : tensor<8x64xf32>, tensor<64x32xf32>)
                     outs(%bias : tensor<8x32xf32>) -> tensor<8x32xf32>
  %sum = arith.addf %h, %residual : tensor<8x32xf32>
  %y = act.silu %sum : tensor<8x32xf32>
  return %y : tensor<8x32xf32>
}
