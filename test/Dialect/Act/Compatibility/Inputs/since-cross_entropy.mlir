#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2 floordiv 32)>
#map2 = affine_map<(d0) -> (d0)>
module {
  func.func @kernel(%arg0: memref<2x?x64xf32>, %arg1: memref<2xi32>, %arg2: memref<2x?x2xf32>) {
    act.kernel ins(%arg0 : memref<2x?x64xf32>) counts(%arg1 : memref<2xi32>) outs(%arg2 : memref<2x?x2xf32>) maps [#map, #map1] {
    ^bb0(%arg3: f32):
      %0 = act.reduce group(32) %arg3 from 0.000000e+00 : f32 {
      ^bb0(%arg4: f32, %arg5: f32):
        %1 = arith.maximumf %arg4, %arg5 : f32
        act.yield %1 : f32
      }
      act.yield %0 : f32
    }
    return
  }
  func.func @rows(%arg0: tensor<?x8xf16>, %arg1: tensor<?x1xf16>, %arg2: tensor<?x1xi64>) {
    %0 = act.softmax %arg0 : tensor<?x8xf16>
    %1 = act.softmax_vjp %arg0, %arg0 : tensor<?x8xf16>
    %2 = act.log_softmax %arg0 : tensor<?x8xf16>
    %3 = act.log_softmax_vjp %arg0, %arg0 : tensor<?x8xf16>
    %4 = act.logsumexp %arg0 : (tensor<?x8xf16>) -> tensor<?x1xf32>
    %5 = act.logsumexp_vjp %arg1, %arg0 : (tensor<?x1xf16>, tensor<?x8xf16>) -> tensor<?x8xf16>
    %6 = act.cross_entropy %arg0, %arg2 ignore_index(0) smoothing(5.000000e-01) : (tensor<?x8xf16>, tensor<?x1xi64>) -> tensor<?x1xf32>
    %7 = act.cross_entropy_vjp %arg1, %arg0, %arg2 wrt [0] : (tensor<?x1xf16>, tensor<?x8xf16>, tensor<?x1xi64>) -> tensor<?x8xf16>
    %8 = act.rope %arg0, %arg0, %arg0 layout(interleaved) : tensor<?x8xf16>
    %9 = act.rope_vjp %arg0, %arg0, %arg0, %arg0 wrt [0] : tensor<?x8xf16>
    return
  }
  func.func @scalars_of_rows(%arg0: tensor<?x8xf32>) {
    %0 = act.map %arg0 like [0] : (tensor<?x8xf32>) -> tensor<?x8xf32> {
    ^bb0(%arg1: f32):
      %1 = act.scalar.sum %arg1 : f32
      %2 = act.scalar.peak %arg1 : f32
      %3 = act.scalar.sum_exp %arg1 : f32
      %4 = act.scalar.log_sum_exp %arg1 : f32
      %5 = act.scalar.rescale %arg1, %1 : f32
      %6 = act.scalar.turn %arg1 layout(halves) : f32
      %7 = act.scalar.column
      %8 = act.scalar.width
      act.yield %6 : f32
    }
    return
  }
  func.func @views(%arg0: tensor<?x8xf32>, %arg1: index) {
    %0 = act.extract_view %arg0 from [0, 1] along [0, 1, 1] [%arg1, 2, 3] [1, 4, 1] : tensor<?x8xf32> to tensor<?x2x3xf32>
    %1 = act.insert_view %0 into %arg0 from [0, 0] along [0, 1, 1] [%arg1, 2, 3] [1, 3, 1] : tensor<?x2x3xf32> into tensor<?x8xf32>
    return
  }
  func.func @kernel_index(%arg0: memref<?xi64>) {
    act.kernel outs(%arg0 : memref<?xi64>) maps [#map2] {
      %0 = act.index 0
      %1 = arith.index_cast %0 : index to i64
      act.yield %1 : i64
    }
    return
  }
}

