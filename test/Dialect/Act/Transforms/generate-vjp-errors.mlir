// RUN: act-opt %s --split-input-file --act-generate-vjp --verify-diagnostics

func.func @scalar_rule(%x: tensor<4xf16>) -> tensor<4xbf16> {
  // expected-error @+1 {{'arith.bitcast' op has no derivative rule}}
  %y = arith.bitcast %x : tensor<4xf16> to tensor<4xbf16>
  return %y : tensor<4xbf16>
}

// -----

!t = tensor<4x4xf32>

func.func @not_elementwise(%x: !t) -> !t {
  // expected-error @+1 {{'linalg.matmul' op has no derivative rule}}
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

func.func @captured(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'scf.execute_region' op has no derivative rule}}
  %y = scf.execute_region -> tensor<4xf32> {
    scf.yield %x : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

// expected-error @+1 {{@scalars has no float tensor argument; name arguments with wrt=}}
func.func @scalars(%x: f32) -> f32 {
  return %x : f32
}

// -----

// expected-error @+1 {{@declared needs a body of one block to be differentiated}}
func.func private @declared(tensor<4xf32>) -> tensor<4xf32>

// -----

// expected-error @+1 {{a result of type 'index' has no cotangent}}
func.func @integer_result(%x: tensor<4xf32>, %n: index) -> index {
  return %n : index
}

// -----

func.func @quantize(%x: tensor<32xf32>) -> tensor<1xf32> {
  // expected-error @+1 {{'act.quantize' op has no derivative rule}}
  %q, %scales = act.quantize %x group(32)
      : (tensor<32xf32>) -> (tensor<32xf8E5M2>, tensor<1xf32>)
  return %scales : tensor<1xf32>
}

// -----

func.func @live_rows(%x: tensor<2x4xf32>, %counts: tensor<2xi32>) -> tensor<2x4xf32> {
  // expected-error @+1 {{'act.live_rows' op has no derivative rule}}
  %y = act.live_rows %x, %counts : tensor<2x4xf32>, tensor<2xi32>
  return %y : tensor<2x4xf32>
}

// -----

// expected-error @+1 {{@never_returns must end in 'func.return'}}
func.func @never_returns(%x: tensor<4xf32>) -> tensor<4xf32> {
  ub.unreachable
}

// -----

func.func @through_complex(%x: tensor<f32>) -> f32 {
  %a = tensor.extract %x[] : tensor<f32>
  %z = complex.create %a, %a : complex<f32>
  // expected-error @+1 {{'complex.abs' op has no derivative rule}}
  %y = complex.abs %z : complex<f32>
  return %y : f32
}

// -----

func.func @through_a_vector(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = act.map %x like [0] : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    // expected-error @+1 {{'vector.broadcast' op has no derivative rule}}
    %both = vector.broadcast %a : f32 to vector<2xf32>
    %first = vector.extract %both[0] : f32 from vector<2xf32>
    act.yield %first : f32
  }
  return %y : tensor<4xf32>
}

// -----

func.func @complex_capture(%x: tensor<4xf32>, %z: complex<f32>) -> tensor<4xf32> {
  // expected-error @+1 {{'linalg.generic' op has no derivative rule}}
  %y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %out: f32) {
    %real = complex.re %z : complex<f32>
    %product = arith.mulf %a, %real : f32
    linalg.yield %product : f32
  }
  return %y : tensor<4xf32>
}
