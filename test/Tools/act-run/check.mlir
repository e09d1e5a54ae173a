// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import numpy as np; np.save('x', np.asfortranarray([[1, 2, 257.0], [3, 4, 5]])); \
// RUN:   np.save('large', [1, 300.0]); np.save('special', [np.nan, np.inf, 2.0**-24])"
// DEFINE: %{check} = act-run %s --device=cpu --check

// 257 becomes 256 on the way, an error of 2^15 ULP of f32.
// RUN: %{check} --entry round_trip --input x.npy | FileCheck %s --check-prefix=PLACE
// PLACE: result 0: largest error 32768.000 ULP of f32 at [0, 2]: got 256, expected 257
func.func @round_trip(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %narrow = arith.truncf %x : tensor<?x?xf32> to tensor<?x?xbf16>
  %y = arith.extf %narrow : tensor<?x?xbf16> to tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// RUN: %{check} --entry round_trip --input random:0x3 | FileCheck %s --check-prefix=NONE
// NONE: result 0: no elements to check

// 300 squared overflows f16. That is right for the square, and wrong for the
// quotient, whose exact value is finite.
// RUN: %{check} --entry square --input large.npy | FileCheck %s --check-prefix=OVERFLOW
// OVERFLOW: result 0: largest error 0.000 ULP
// OVERFLOW: result 1: largest error inf ULP of f16 at [1]: got inf, expected 300

// NaN agrees with NaN, and an underflow is measured in the subnormals' spacing.
// RUN: %{check} --entry square --input special.npy | FileCheck %s --check-prefix=SPECIAL
// SPECIAL: result 0: largest error 0.000 ULP of f16 at [2]
// SPECIAL: result 1: largest error 1.000 ULP of f16 at [2]: got 0,
func.func @square(%x: tensor<?xf16>) -> (tensor<?xf16>, tensor<?xf16>) {
  %square = arith.mulf %x, %x : tensor<?xf16>
  %quotient = arith.divf %square, %x : tensor<?xf16>
  return %square, %quotient : tensor<?xf16>, tensor<?xf16>
}

// The reference widens a constant whose data is a resource.
// RUN: %{check} --entry resource | FileCheck %s --check-prefix=RESOURCE
// RESOURCE: largest error 0.000 ULP of f32 at [0]: got 1, expected 1{{$}}
func.func @resource() -> tensor<2xf32> {
  %weight = arith.constant dense_resource<one_two> : tensor<2xf32>
  return %weight : tensor<2xf32>
}

{-# dialect_resources: {builtin: {one_two: "0x040000000000803F00000040"}} #-}
