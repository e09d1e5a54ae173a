#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2 floordiv 32)>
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
}

