module {
  func.func @block_formats(%arg0: tensor<?x64xbf16>, %arg1: f32, %arg2: memref<?xf8E8M0FNU>, %arg3: index) {
    %values, %scales = act.quantize %arg0 group(32) power_of_two(down) : (tensor<?x64xbf16>) -> (tensor<?x64xf4E2M1FN>, tensor<?x2xf8E8M0FNU>)
    %values_0, %scales_1 = act.quantize %arg0, %arg1 group(16) : (tensor<?x64xbf16>, f32) -> (tensor<?x64xf4E2M1FN>, tensor<?x4xf8E4M3FN>)
    %0 = act.tile_scales %scales layout(packed) : tensor<?x2xf8E8M0FNU> -> tensor<?x1x4xf8E8M0FNU>
    %1 = act.tiled_view %arg2 layout(swizzled) [%arg3, 2] : memref<?xf8E8M0FNU> to memref<?x2xf8E8M0FNU>
    %2 = act.scalar.quantize %arg1 : f32 to i8
    return
  }
}

