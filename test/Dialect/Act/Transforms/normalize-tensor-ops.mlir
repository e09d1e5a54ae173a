// RUN: act-opt %s --act-normalize-tensor-ops | FileCheck %s

!x = tensor<4x8xf32>
#all = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @terms_leave_a_reduction
// CHECK:       %[[SQUARES:.*]] = linalg.generic {{.*}}["parallel", "parallel"]
// CHECK:       arith.mulf
// CHECK:       ["parallel", "reduction"]} ins(%[[SQUARES]] :
// CHECK-NEXT:  ^bb0
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  linalg.yield
func.func @terms_leave_a_reduction(%x: !x) -> tensor<4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%zeros : tensor<4xf32>) {
  ^bb0(%element: f32, %total: f32):
    %square = arith.mulf %element, %element : f32
    %sum = arith.addf %total, %square : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @concat
// CHECK:       %[[FIRST:.*]] = tensor.insert_slice %arg0 into %{{.*}}[0, 0] [4, 8]
// CHECK:       tensor.insert_slice %arg1 into %[[FIRST]][0, 8] [4, 8]
func.func @concat(%a: !x, %b: !x) -> tensor<4x16xf32> {
  %y = tensor.concat dim(1) %a, %b : (!x, !x) -> tensor<4x16xf32>
  return %y : tensor<4x16xf32>
}

// CHECK-LABEL: @softmax
// CHECK:       act.softmax
func.func @softmax(%x: !x) -> !x {
  %y = linalg.softmax dimension(1) ins(%x : !x) outs(%x : !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @region_in_a_reduction
// CHECK:       ["parallel", "reduction"]} ins(%arg0 :
// CHECK:       scf.if
func.func @region_in_a_reduction(%x: !x, %start: tensor<4xf32>, %first: i1) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [#all, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%start : tensor<4xf32>) {
  ^bb0(%element: f32, %total: f32):
    %term = scf.if %first -> f32 {
      scf.yield %element : f32
    } else {
      scf.yield %total : f32
    }
    %sum = arith.addf %total, %term : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @side_effect_in_a_reduction
// CHECK:       cf.assert
func.func @side_effect_in_a_reduction(%x: !x, %start: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [#all, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%start : tensor<4xf32>) {
  ^bb0(%element: f32, %total: f32):
    %number = arith.cmpf ord, %element, %element : f32
    cf.assert %number, "NaN"
    %sum = arith.addf %total, %element : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}
