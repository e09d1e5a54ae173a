// RUN: act-opt %s --split-input-file --act-fuse-kernels --verify-diagnostics

// expected-error @+1 {{argument 0 of @unranked has type 'tensor<*xf32>', but a compiled function takes and returns only ranked tensors and scalars}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @+1 {{result 0 of @integer has type 'i32'}}
func.func @integer() -> i32 {
  %n = arith.constant 1 : i32
  return %n : i32
}

// -----

// expected-error @+1 {{@branches has branches, but a compiled function has one block}}
func.func @branches() {
  cf.br ^end
^end:
  return
}

// -----

func.func @concat(%x: tensor<4xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{'tensor.concat' op cannot be compiled: a function may hold act ops}}
  %y = tensor.concat dim(0) %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @difference(%x: tensor<4xf32>, %init: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{this linalg op cannot be compiled: it must be elementwise}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                       iterator_types = ["reduction"]}
      ins(%x : tensor<4xf32>) outs(%init : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.subf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}

// -----

func.func private @opaque(f32) -> f32

func.func @call_in_body(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    // expected-error @+1 {{'func.call' op cannot be part of a kernel}}
    %value = func.call @opaque(%in) : (f32) -> f32
    linalg.yield %value : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}
