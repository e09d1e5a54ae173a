// The generated functions compile, and give the derivatives worked out below.

// RUN: act-opt %s --act-generate-vjp=func=silu --act-generate-vjp="func=silu_vjp wrt=1" \
// RUN:   --act-generate-vjp="func=broadcast wrt=1" --act-generate-vjp="func=splat wrt=1" \
// RUN:   --act-generate-vjp="func=unused wrt=1" --act-generate-vjp=func=surrogate -o %t.mlir
// RUN: %python -c "import numpy; numpy.save('%t.npy', [[1.0, 2.0], [3.0, 4.0]])"
// DEFINE: %{run} = act-run %t.mlir --device=cpu -o %t.out.npy --entry
// DEFINE: %{print} = %python -c "import numpy; print(*numpy.load('%t.out.npy').ravel())"

// RUN: %{run} silu_vjp_vjp --input 1 --input 1 --input 0 && %{print} | FileCheck %s --check-prefix=AT0
// RUN: %{run} silu_vjp_vjp --input 1 --input 1 --input 1 && %{print} | FileCheck %s --check-prefix=AT1
// AT0: {{^}}0.5{{$}}
// AT1: {{^}}0.3023661
func.func @silu(%x: tensor<f64>) -> tensor<f64> {
  %y = act.silu %x : tensor<f64>
  return %y : tensor<f64>
}

!t = tensor<2x2xf32>

// With dy = x, the gradient is the sum of the squares of each column.
// RUN: %{run} broadcast_vjp --input %t.npy --input %t.npy --input random:2
// RUN: %{print} | FileCheck %s --check-prefix=BROADCAST
// BROADCAST: {{^}}10.0 20.0{{$}}
func.func @broadcast(%x: !t, %row: tensor<2xf32>) -> !t {
  %empty = tensor.empty() : !t
  %rows = linalg.broadcast ins(%row : tensor<2xf32>) outs(%empty : !t) dimensions = [0]
  %y = arith.mulf %x, %rows : !t
  return %y : !t
}

// RUN: %{run} splat_vjp --input %t.npy --input %t.npy --input 5
// RUN: %{print} | FileCheck %s --check-prefix=SPLAT
// SPLAT: {{^}}30.0{{$}}
func.func @splat(%x: !t, %s: f32) -> !t {
  %all = tensor.splat %s : !t
  %y = arith.mulf %x, %all : !t
  return %y : !t
}

// RUN: %{run} unused_vjp --input %t.npy --input %t.npy --input random:3
// RUN: %{print} | FileCheck %s --check-prefix=UNUSED
// UNUSED: {{^}}0.0 0.0 0.0{{$}}
func.func @unused(%x: !t, %other: tensor<?xf32>) -> !t {
  return %x : !t
}

// The value is the floor's, and the gradient the square's.
// RUN: %{run} surrogate --input 2.5 && %{print} | FileCheck %s --check-prefix=VALUE
// RUN: %{run} surrogate_vjp --input 1 --input 2.5 && %{print} | FileCheck %s --check-prefix=SLOPE
// VALUE: {{^}}2.0{{$}}
// SLOPE: {{^}}5.0{{$}}
func.func @surrogate(%x: tensor<f32>) -> tensor<f32> {
  %y = linalg.map ins(%x : tensor<f32>) outs(%x : tensor<f32>) (%in: f32, %out: f32) {
    %floor = math.floor %in : f32
    %square = arith.mulf %in, %in : f32
    %both = act.scalar.surrogate %floor, %square : f32
    linalg.yield %both : f32
  }
  return %y : tensor<f32>
}
