// RUN: act-opt %s --split-input-file --verify-diagnostics

func.func @operands(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{expects the operands (x) or (x, weight) or (x, weight, bias), but has 4}}
  %y = act.layer_norm %x, %x, %x, %x : tensor<4x8xf32>
  return
}

// -----

func.func @no_rows(%x: tensor<f32>) {
  // expected-error @+1 {{works along the last dimension, but x has type 'tensor<f32>'}}
  %y = act.rms_norm %x : tensor<f32>
  return
}

// -----

func.func @no_rows_in_vjp(%x: f32) {
  // expected-error @+1 {{works along the last dimension, but x has type 'f32'}}
  %dx = act.layer_norm_vjp %x, %x wrt [0] : f32
  return
}

// -----

func.func @width(%x: tensor<4x8xf32>, %w: tensor<4xf32>) {
  // expected-error @+1 {{weight has extent 4 in dimension 1 but x has extent 8}}
  %y = act.rms_norm %x, %w : (tensor<4x8xf32>, tensor<4xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @rank(%x: tensor<8xf32>, %w: tensor<4x8xf32>) {
  // expected-error @+1 {{weight has rank 2 but x has rank 1}}
  %y = act.rms_norm %x, %w : (tensor<8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @negative_epsilon(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' failed to satisfy constraint: 64-bit float attribute that is finite and not negative}}
  %y = act.layer_norm %x epsilon(-1.0) : tensor<4x8xf32>
  return
}

// -----

func.func @nan_epsilon(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{that is finite and not negative}}
  %y = act.layer_norm %x epsilon(0x7FF8000000000000) : tensor<4x8xf32>
  return
}

// -----

func.func @mean_outside_map(%x: f32) {
  // expected-error @+1 {{expects parent op 'act.map'}}
  %y = act.scalar.mean %x : f32
  return
}

// -----

func.func @mean_without_rows(%x: f32) {
  // expected-error @+1 {{has rank 0, and so no row for 'act.scalar.mean'}}
  %y = act.map %x like [0] : (f32) -> f32 {
  ^bb0(%element: f32):
    %mean = act.scalar.mean %element : f32
    act.yield %mean : f32
  }
  return
}
