// An extent of a result comes from an operand that is not broadcast there.

// RUN: act-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s

// CHECK-NOT: act.modulate
// CHECK:     tensor.dim %arg1
func.func @f(%x: tensor<1xf32>, %scale: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %y = act.modulate %x, %scale : (tensor<1xf32>, tensor<?xf32>) -> tensor<?xf32>
  %n = tensor.dim %y, %c0 : tensor<?xf32>
  return %n : index
}
