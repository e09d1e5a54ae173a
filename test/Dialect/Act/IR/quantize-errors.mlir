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

func.func @not_quantized(%x: tensor<4x128xf32>) {
  // expected-error @+1 {{must be ranked tensor of f8E4M3FN, f8E5M2, f4E2M1FN or i8 values}}
  %q:2 = act.quantize %x per_token
      : (tensor<4x128xf32>) -> (tensor<4x128xi16>, tensor<4x1xf32>)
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
  // expected-error @+1 {{has groups of 0, but they must be of a power of two from 16 up}}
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

// -----

func.func @no_outer_scale(%x: tensor<4x32xf32>) {
  // expected-error @+1 {{needs a scale operand, which its scales of f8E4M3FN are relative to}}
  %q:2 = act.quantize %x group(16) : (tensor<4x32xf32>)
      -> (tensor<4x32xf4E2M1FN>, tensor<4x2xf8E4M3FN>)
  return
}

// -----

func.func @needless_outer_scale(%x: tensor<4x32xf32>, %s: f32) {
  // expected-error @+1 {{only those of f8E4M3FN go with a scale operand}}
  %q:2 = act.quantize %x, %s group(16) : (tensor<4x32xf32>, f32)
      -> (tensor<4x32xf4E2M1FN>, tensor<4x2xf8E8M0FNU>)
  return
}

// -----

func.func @varying_outer_scale(%x: tensor<4x32xf32>) {
  // expected-error @+1 {{needs a scale that is the same along a row}}
  %q:2 = act.quantize %x, %x group(16) : (tensor<4x32xf32>, tensor<4x32xf32>)
      -> (tensor<4x32xf4E2M1FN>, tensor<4x2xf8E4M3FN>)
  return
}

// -----

func.func @power_of_two(%x: tensor<4x32xf32>, %s: f32) {
  // expected-error @+1 {{cannot round scales of f8E4M3FN to 'power_of_two'}}
  %q:2 = act.quantize %x, %s group(16) power_of_two : (tensor<4x32xf32>, f32)
      -> (tensor<4x32xf4E2M1FN>, tensor<4x2xf8E4M3FN>)
  return
}

// -----

func.func @down(%x: tensor<4x32xf32>) {
  // expected-error @+1 {{rounds only scales of f8E8M0FNU down}}
  %q:2 = act.quantize %x group(16) power_of_two(down) : (tensor<4x32xf32>)
      -> (tensor<4x32xf4E2M1FN>, tensor<4x2xf32>)
  return
}

// -----

func.func @layout(%s: tensor<4x4xf8E4M3FN>) {
  // expected-error @+1 {{has scales of 'f8E4M3FN', but the layout 'packed' is for f8E8M0FNU}}
  %t = act.tile_scales %s layout(packed)
      : tensor<4x4xf8E4M3FN> -> tensor<4x1x4xf8E4M3FN>
  return
}

// -----

func.func @one_row(%s: tensor<4xf8E4M3FN>) {
  // expected-error @+1 {{needs scales with rows and columns}}
  %t = act.tile_scales %s layout(swizzled)
      : tensor<4xf8E4M3FN> -> tensor<512xf8E4M3FN>
  return
}

// -----

func.func @padding(%s: tensor<129x5xf8E4M3FN>) {
  // expected-error @+1 {{but its scales need 'tensor<2048xf8E4M3FN>'}}
  %t = act.tile_scales %s layout(swizzled)
      : tensor<129x5xf8E4M3FN> -> tensor<645xf8E4M3FN>
  return
}
