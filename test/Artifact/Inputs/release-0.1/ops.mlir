module {
  func.func @maps_activations(%arg0: tensor<?x?x?xbf16>, %arg1: tensor<?x?x?xbf16>, %arg2: f32) -> (tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>) {
    %0 = act.gelu %arg0 : tensor<?x?x?xbf16>
    %1 = act.gelu_vjp %arg1, %arg0 approximate(tanh) : tensor<?x?x?xbf16>
    %2 = act.silu %arg0, %arg2 : (tensor<?x?x?xbf16>, f32) -> tensor<?x?x?xbf16>
    %3 = act.silu_vjp %arg1, %arg0 : tensor<?x?x?xbf16>
    %4 = act.golu %arg0, %arg2, %arg2, %arg2 : (tensor<?x?x?xbf16>, f32, f32, f32) -> tensor<?x?x?xbf16>
    %5 = act.golu_vjp %arg1, %arg0 : tensor<?x?x?xbf16>
    return %0, %1, %2, %3, %4, %5 : tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>, tensor<?x?x?xbf16>
  }
  func.func @maps_gates(%arg0: tensor<?x?x?xf16>, %arg1: tensor<?x?x?xf16>, %arg2: tensor<?x?x?xf16>, %arg3: f32) -> (tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>) {
    %0 = act.silu_mul %arg0, %arg1 : tensor<?x?x?xf16>
    %1:2 = act.silu_mul_vjp %arg2, %arg0, %arg1 : tensor<?x?x?xf16>
    %2 = act.gelu_mul %arg0, %arg1 approximate(tanh) : tensor<?x?x?xf16>
    %3:2 = act.gelu_mul_vjp %arg2, %arg0, %arg1 : tensor<?x?x?xf16>
    %4 = act.silu_mul_clamp %arg0, %arg1, %arg3 : (tensor<?x?x?xf16>, tensor<?x?x?xf16>, f32) -> tensor<?x?x?xf16>
    %5 = act.silu_mul_clamp_vjp %arg2, %arg0, %arg1, %arg3 wrt [0] : (tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, f32) -> tensor<?x?x?xf16>
    return %0, %1#0, %1#1, %2, %3#0, %3#1, %4, %5 : tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>, tensor<?x?x?xf16>
  }
  func.func @maps_primitives(%arg0: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %0:4 = act.map %arg0 like [0, 0, 0, 0] : (tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    ^bb0(%arg1: f32):
      %1 = act.scalar.exp %arg1 : f32
      %2 = act.scalar.sigmoid %arg1 : f32
      %3 = act.scalar.normal_cdf %arg1 : f32
      %4 = act.scalar.normal_pdf %arg1 : f32
      %5 = act.scalar.damp %arg1, %4 : f32
      act.yield %1, %2, %3, %5 : f32, f32, f32, f32
    }
    return %0#0, %0#1, %0#2, %0#3 : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  func.func @maps_wide(%arg0: tensor<?xf64>) -> tensor<?xf64> {
    %0 = act.gelu %arg0 : tensor<?xf64>
    return %0 : tensor<?xf64>
  }
  func.func @bits_split(%arg0: tensor<?x128xbf16>) -> tensor<?x128xbf16> {
    %first, %second = act.split %arg0 layout(halves) : (tensor<?x128xbf16>) -> (tensor<?x64xbf16>, tensor<?x64xbf16>)
    %0 = act.split_vjp %second, %first, %arg0 layout(interleaved) : (tensor<?x64xbf16>, tensor<?x64xbf16>, tensor<?x128xbf16>) -> tensor<?x128xbf16>
    return %0 : tensor<?x128xbf16>
  }
  func.func @bits_groups(%arg0: tensor<?x?x?xbf16>, %arg1: tensor<?xi32>) -> (tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf32>) {
    %values, %scales = act.quantize %arg0 group(32) floor(5.000000e-01) power_of_two : (tensor<?x?x?xbf16>) -> (tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf32>)
    %0 = act.live_rows %values, %arg1 : tensor<?x?x?xf8E4M3FN>, tensor<?xi32>
    %1 = act.live_rows %scales, %arg1 : tensor<?x?x?xf32>, tensor<?xi32>
    return %0, %1 : tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf32>
  }
  func.func @bits_tokens(%arg0: tensor<?x128xbf16>, %arg1: f32) -> (tensor<?x128xf8E5M2>, tensor<?x1xf32>, tensor<?x128xf8E4M3FN>) {
    %values, %scales = act.quantize %arg0 per_token : (tensor<?x128xbf16>) -> (tensor<?x128xf8E5M2>, tensor<?x1xf32>)
    %values_0 = act.quantize %arg0, %arg1 : (tensor<?x128xbf16>, f32) -> tensor<?x128xf8E4M3FN>
    return %values, %scales, %values_0 : tensor<?x128xf8E5M2>, tensor<?x1xf32>, tensor<?x128xf8E4M3FN>
  }
  func.func @bits_element(%arg0: tensor<?xf32>, %arg1: f32) -> tensor<?xf8E4M3FN> {
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?xf32>
    %0 = tensor.empty(%dim) : tensor<?xf8E4M3FN>
    %mapped = linalg.map ins(%arg0 : tensor<?xf32>) outs(%0 : tensor<?xf8E4M3FN>)
      (%in: f32, %init: f8E4M3FN) {
        %1 = act.scalar.quantize %in, %arg1 : f32 to f8E4M3FN
        linalg.yield %1 : f8E4M3FN
      }
    return %mapped : tensor<?xf8E4M3FN>
  }
  func.func @sums_modulate(%arg0: tensor<?x?x?xbf16>, %arg1: tensor<?x1x?xf32>, %arg2: tensor<?x1x?xf32>, %arg3: tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?x?x?xbf16>, tensor<?x1x?xf32>, tensor<?x1x?xf32>) {
    %0 = act.modulate %arg0, %arg1, %arg2 : (tensor<?x?x?xbf16>, tensor<?x1x?xf32>, tensor<?x1x?xf32>) -> tensor<?x?x?xf32>
    %1:3 = act.modulate_vjp %arg3, %arg0, %arg1, %arg2 : (tensor<?x?x?xf32>, tensor<?x?x?xbf16>, tensor<?x1x?xf32>, tensor<?x1x?xf32>) -> (tensor<?x?x?xbf16>, tensor<?x1x?xf32>, tensor<?x1x?xf32>)
    return %0, %1#0, %1#1, %1#2 : tensor<?x?x?xf32>, tensor<?x?x?xbf16>, tensor<?x1x?xf32>, tensor<?x1x?xf32>
  }
  func.func @sums_layer_norm(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?xf32>, %arg2: tensor<?xf32>, %arg3: tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %0 = act.layer_norm %arg0, %arg1, %arg2 epsilon(1.000000e-05) : (tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?x?x?xf32>
    %1:3 = act.layer_norm_vjp %arg3, %arg0, %arg1, %arg2 epsilon(1.000000e-05) : (tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>) -> (tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>)
    return %0, %1#0, %1#1, %1#2 : tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  func.func @sums_rms_norm(%arg0: tensor<?x128xbf16>, %arg1: tensor<?x128xbf16>) -> (tensor<?x128xbf16>, tensor<?x128xbf16>, tensor<?x128xbf16>) {
    %0 = act.rms_norm %arg0 : tensor<?x128xbf16>
    %1 = act.rms_norm_vjp %arg1, %arg0 : tensor<?x128xbf16>
    %2 = act.map %arg0 like [0] : (tensor<?x128xbf16>) -> tensor<?x128xbf16> {
    ^bb0(%arg2: f32):
      %3 = act.scalar.mean %arg2 : f32
      %4 = arith.subf %arg2, %3 : f32
      act.yield %4 : f32
    }
    return %0, %1, %2 : tensor<?x128xbf16>, tensor<?x128xbf16>, tensor<?x128xbf16>
  }
}

