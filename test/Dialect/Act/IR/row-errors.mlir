// RUN: act-opt %s --split-input-file --verify-diagnostics

func.func @no_row(%x: f32) {
  // expected-error @+1 {{works along the last dimension}}
  %y = act.softmax %x : f32
  return
}

// -----

func.func @odd_width(%x: tensor<3xf32>) {
  // expected-error @+1 {{even}}
  %y = act.rope %x, %x, %x : tensor<3xf32>
  return
}

// -----

func.func @one_for_each_row(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{2x1}}
  %y = act.logsumexp %x : tensor<2x4xf32>
  return
}

// -----

func.func @float_labels(%x: tensor<2x4xf32>, %labels: tensor<2x1xf32>) {
  // expected-error @+1 {{label must hold integers}}
  %y = act.cross_entropy %x, %labels : (tensor<2x4xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @smoothing(%x: tensor<2x4xf32>, %labels: tensor<2x1xi64>) {
  // expected-error @+1 {{from 0 to 1}}
  %y = act.cross_entropy %x, %labels smoothing(1.5)
      : (tensor<2x4xf32>, tensor<2x1xi64>) -> tensor<2x1xf32>
  return
}
