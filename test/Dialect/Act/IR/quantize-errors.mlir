// RUN: act-opt %s --split-input-file --verify-diagnostics

func.func @no_mode(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{needs exactly one of a scale operand, 'per_token' and 'group'}}
  %q:2 = act.quantize %x
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @two_modes(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{needs exactly one of}}
  %q:2 = act.quantize %x per_token group(128)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @not_fp8(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{must be ranked tensor of f8E4M3FN type or f8E5M2 type values}}
  %q:2 = act.quantize %x per_token
      : (tensor<4x128xf32>) -> (tensor<4x128xi8>, tensor<4x1xf32>)
  return
}

// -----

func.func @values(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{has values of type 'tensor<4x64xf8E5M2>', but they must have the shape of x, 'tensor<4x128xf32>'}}
  %q:2 = act.quantize %x per_token
      : (tensor<4x128xf32>) -> (tensor<4x64xf8E5M2>, tensor<4x1xf32>)
  return
}

// -----

func.func @no_rows(%x: tensor<f32>) {
  // expected-error @+1 {{computes scales along the last dimension, but x has rank 0}}
  %q:2 = act.quantize %x per_token
      : (tensor<f32>) -> (tensor<f8E5M2>, tensor<f32>)
  return
}

// -----

func.func @group(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{has groups of 0, but they must be of 32, 64 or 128}}
  %q:2 = act.quantize %x group(0)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @width(%x: tensor<360xf32>) {
  // expected-error @+1 {{cannot divide the width 360 into groups of 128}}
  %q:2 = act.quantize %x group(128)
      : (tensor<360xf32>) -> (tensor<360xf8E5M2>, tensor<2xf32>)
  return
}

// -----

func.func @scales(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{has scales of type 'tensor<4x1xf32>', but x needs 'tensor<4x4xf32>'}}
  %q:2 = act.quantize %x group(32)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @no_scales(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{needs a second result, of type 'tensor<4x1xf32>', for the scales}}
  %q = act.quantize %x per_token : (tensor<4x128xf32>) -> tensor<4x128xf8E4M3FN>
  return
}

// -----

func.func @zero_floor(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{has the floor 0.000000e+00, but needs a positive and finite one}}
  %q:2 = act.quantize %x per_token floor(0.0)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @subnormal_scale(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{of at least 5.266215e-36}}
  %q:2 = act.quantize %x per_token floor(1.0e-36)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @infinite_floor(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{needs a positive and finite one}}
  %q:2 = act.quantize %x per_token floor(0x7F800000)
      : (tensor<4x128xf32>) -> (tensor<4x128xf8E4M3FN>, tensor<4x1xf32>)
  return
}

// -----

func.func @given_with_floor(%x: tensor<4x128xf32>, %scale: f32) {
  // expected-error @+1 {{computes no scales when one is given}}
  %q = act.quantize %x, %scale floor(1.0)
      : (tensor<4x128xf32>, f32) -> tensor<4x128xf8E4M3FN>
  return
}

// -----

func.func @given_extent(%x: tensor<4x128xf32>, %scale: tensor<4x2xf32>) {
  // expected-error @+1 {{scale has extent 2 in dimension 1 but x has extent 128}}
  %q = act.quantize %x, %scale
      : (tensor<4x128xf32>, tensor<4x2xf32>) -> tensor<4x128xf8E4M3FN>
  return
}

// -----

func.func @given_is_larger(%x: tensor<1xf32>, %scale: tensor<4xf32>) {
  // expected-error @+1 {{scale of type 'tensor<4xf32>' does not broadcast to x of type 'tensor<1xf32>'}}
  %q = act.quantize %x, %scale
      : (tensor<1xf32>, tensor<4xf32>) -> tensor<1xf8E5M2>
  return
}
