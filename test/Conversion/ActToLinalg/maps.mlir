// RUN: act-opt %s --convert-act-to-linalg --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @rounds_once
// CHECK:       linalg.generic
// CHECK:       arith.extf %{{.*}} : bf16 to f32
// CHECK-NOT:   arith.truncf
// CHECK:       act.scalar.sigmoid %{{.*}} coarse : f32
// CHECK:       arith.truncf %{{.*}} : f32 to bf16
// CHECK-NEXT:  linalg.yield
func.func @rounds_once(%gate: tensor<?xbf16>, %up: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = act.silu_mul %gate, %up : tensor<?xbf16>
  return %y : tensor<?xbf16>
}

// CHECK-LABEL: @f64_result_widens
// CHECK:       act.scalar.normal_cdf %{{[0-9]+}} : f64
func.func @f64_result_widens(%x: tensor<4xf16>) -> tensor<4xf64> {
  %y = act.gelu %x : (tensor<4xf16>) -> tensor<4xf64>
  return %y : tensor<4xf64>
}

// CHECK-LABEL: @f64_scalar_does_not_widen
// CHECK:       act.scalar.sigmoid %{{[0-9]+}} : f32
func.func @f64_scalar_does_not_widen(%x: tensor<4xf32>, %alpha: f64) -> tensor<4xf32> {
  %y = act.silu %x, %alpha : (tensor<4xf32>, f64) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @broadcasts_are_indexing_maps
// CHECK:       linalg.generic {{.*}} -> (d0, d1)>, {{.*}} -> (0, d1)>, {{.*}} -> ()>, {{.*}} -> (d0, d1)>]
func.func @broadcasts_are_indexing_maps(%x: tensor<?x8xf32>, %scale: tensor<1x8xf32>,
                                        %shift: tensor<f32>) -> tensor<?x8xf32> {
  %y = act.modulate %x, %scale, %shift
      : (tensor<?x8xf32>, tensor<1x8xf32>, tensor<f32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @scalars_have_rank_0
// CHECK:       linalg.generic {{.*}} iterator_types = []
// CHECK:       tensor.extract
func.func @scalars_have_rank_0(%x: f32) -> f32 {
  %y = act.silu %x : f32
  return %y : f32
}

// CHECK-LABEL: @region_is_the_body
// CHECK:       linalg.generic
// CHECK:       math.cos %{{.*}} : f32
func.func @region_is_the_body(%x: tensor<4xf16>) -> tensor<4xf16> {
  %y = act.map %x like [0] : (tensor<4xf16>) -> tensor<4xf16> {
  ^bb0(%element: f32):
    %cos = math.cos %element : f32
    act.yield %cos : f32
  }
  return %y : tensor<4xf16>
}

// CHECK-LABEL: @other_ops_are_left_alone
// CHECK-NEXT:  math.tan %arg0 : tensor<4xf32>
// CHECK-NEXT:  arith.addf %arg0, %arg0 : tensor<4xf32>
// CHECK-NEXT:  return
func.func @other_ops_are_left_alone(%x: tensor<4xf32>) -> tensor<4xf32> {
  %unused = math.tan %x : tensor<4xf32>
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
