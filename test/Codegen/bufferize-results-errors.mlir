// RUN: act-opt %s --split-input-file --act-bufferize-results --verify-diagnostics

func.func @not_fused(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{storing operand 0 would take a copy; run --act-fuse-kernels first}}
  return %x : tensor<4xf32>
}

// -----

func.func @value_on_the_host(%x: tensor<i1>) {
  // expected-error @+1 {{'tensor.extract' op cannot be bufferized: it needs the value of a tensor on the host}}
  %holds = tensor.extract %x[] : tensor<i1>
  cf.assert %holds, "false"
  return
}
