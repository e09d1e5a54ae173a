// The reference of --check, whose math is left to a library, computes on fp8 too.

// RUN: act-run %s --device=cpu --input random:100 --check | FileCheck %s

// CHECK: result 0: largest error 0.000 ULP of f8E5M2
func.func @f(%x: tensor<?xf8E5M2>) -> tensor<?xf8E5M2> {
  %square = arith.mulf %x, %x : tensor<?xf8E5M2>
  %y = math.tanh %square : tensor<?xf8E5M2>
  return %y : tensor<?xf8E5M2>
}
