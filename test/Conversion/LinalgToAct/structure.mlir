// RUN: act-opt %s --convert-linalg-to-act --verify-diagnostics | FileCheck %s

!t = tensor<?x8xf32>
#same = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
#transposed = affine_map<(i, j) -> (j, i)>
#unary = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}

// Named ops are read as generics are, and an intermediate with another user stays.
// CHECK-LABEL: @named
// CHECK:       %[[EXP:.*]] = linalg.exp
// CHECK-NEXT:  %[[Y:.*]] = act.silu %arg0 :
// CHECK-NEXT:  return %[[Y]], %[[EXP]]
func.func @named(%x: !t, %init: !t) -> (!t, !t) {
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%init : !t) -> !t
  %0 = linalg.negf ins(%x : !t) outs(%init : !t) -> !t
  %1 = linalg.exp ins(%0 : !t) outs(%init : !t) -> !t
  %2 = linalg.elementwise kind=#linalg.elementwise_kind<add>
      ins(%ones, %1 : !t, !t) outs(%init : !t) -> !t
  // expected-remark @below {{raised to act.silu}}
  %3 = linalg.div ins(%x, %2 : !t, !t) outs(%init : !t) -> !t
  return %3, %1 : !t, !t
}

// What a body computes before and after an activation stays in linalg.
// CHECK-LABEL: @fused
// CHECK:       %[[H:.*]] = linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK:         arith.addf
// CHECK-NEXT:    linalg.yield
// CHECK:       %[[Y:.*]] = act.golu %[[H]] :
// CHECK:       linalg.generic {{.*}} ins(%arg0, %[[Y]] :
// CHECK-NEXT:  ^bb0(%[[X:.*]]: f32, %[[ELEMENT:.*]]: f32, %{{.*}}: f32):
// CHECK-NEXT:    arith.subf %[[ELEMENT]], %[[X]]
// CHECK-NEXT:    linalg.yield
func.func @fused(%x: !t, %bias: tensor<8xf32>) -> !t {
  // expected-remark @below {{raised to act.golu}}
  %y = linalg.generic {indexing_maps = [#same, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : !t, tensor<8xf32>) outs(%x : !t) {
  ^bb0(%in: f32, %b: f32, %out: f32):
    %h = arith.addf %in, %b : f32
    %0 = arith.negf %h : f32
    %1 = math.exp %0 : f32
    %2 = arith.negf %1 : f32
    %3 = math.exp %2 : f32
    %4 = arith.mulf %3, %h : f32
    %5 = arith.subf %4, %in : f32
    linalg.yield %5 : f32
  } -> !t
  return %y : !t
}

// No value here is the GELU itself.
// CHECK-LABEL: @geglu
// CHECK-NEXT:  act.gelu_mul %arg0, %arg1 :
func.func @geglu(%x: !t, %up: !t) -> !t {
  %half = arith.constant 0.5 : f32
  %slope = arith.constant -0.70710678 : f32
  %0 = linalg.generic #unary ins(%x : !t) outs(%x : !t) {
  ^bb0(%in: f32, %out: f32):
    %z = arith.mulf %in, %slope : f32
    %erfc = math.erfc %z : f32
    %cdf = arith.mulf %erfc, %half : f32
    linalg.yield %cdf : f32
  } -> !t
  %1 = linalg.mul ins(%up, %x : !t, !t) outs(%x : !t) -> !t
  // expected-remark @below {{raised to act.gelu_mul}}
  %2 = linalg.mul ins(%0, %1 : !t, !t) outs(%x : !t) -> !t
  return %2 : !t
}

// An activation of a broadcast value is computed before the broadcast. A scalar
// from outside is an operand.
// CHECK-LABEL: @broadcast
// CHECK:       %[[X:.*]] = tensor.expand_shape %arg0
// CHECK:       %[[Y:.*]] = act.silu %[[X]], %arg1 : (tensor<1x8xf32>, f32) -> tensor<1x8xf32>
// CHECK:       linalg.generic {{.*}} ins(%[[Y]] :
func.func @broadcast(%x: tensor<8xf32>, %alpha: f32, %init: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %wide = linalg.broadcast ins(%x : tensor<8xf32>) outs(%init : !t) dimensions = [0]
  // expected-remark @below {{raised to act.silu}}
  %y = linalg.generic #unary ins(%wide : !t) outs(%init : !t) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.mulf %in, %alpha : f32
    %1 = arith.negf %0 : f32
    %2 = math.exp %1 : f32
    %3 = arith.addf %2, %one : f32
    %4 = arith.divf %in, %3 : f32
    linalg.yield %4 : f32
  } -> !t
  return %y : !t
}

// The transpose of x is another value than x.
// CHECK-LABEL: @transposed
// CHECK-NOT:   act.
func.func @transposed(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %one = arith.constant 1.0 : f32
  %y = linalg.generic {indexing_maps = [#same, #transposed, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %other: f32, %out: f32):
    %0 = arith.negf %other : f32
    %1 = math.exp %0 : f32
    %2 = arith.addf %1, %one : f32
    %3 = arith.divf %in, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

// Rounding to 8 bits is quantisation, and is not dropped.
// CHECK-LABEL: @quantized
// CHECK-NOT:   act.
func.func @quantized(%x: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %y = linalg.generic #unary ins(%x : !t) outs(%x : !t) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    %1 = math.exp %0 : f32
    %narrow = arith.truncf %1 : f32 to f8E4M3FN
    %wide = arith.extf %narrow : f8E4M3FN to f32
    %2 = arith.addf %wide, %one : f32
    %3 = arith.divf %in, %2 : f32
    linalg.yield %3 : f32
  } -> !t
  return %y : !t
}
