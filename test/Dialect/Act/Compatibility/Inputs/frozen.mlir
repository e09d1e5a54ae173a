// Every op, as release 0.1 writes it. This file and its bytecode never change.

module {
  func.func @frozen(%arg0: tensor<2x?x64xbf16>, %arg1: tensor<2x1x64xf32>, %arg2: tensor<64xf16>, %arg3: f32, %arg4: tensor<2xi32>) {
    %0 = act.golu %arg0, %arg3, %arg3, %arg3 : (tensor<2x?x64xbf16>, f32, f32, f32) -> tensor<2x?x64xbf16>
    %1 = act.golu_vjp %arg0, %arg0 : tensor<2x?x64xbf16>
    %2 = act.gelu %arg0 approximate(tanh) : tensor<2x?x64xbf16>
    %3 = act.gelu_vjp %arg0, %arg0 approximate(tanh) : tensor<2x?x64xbf16>
    %4 = act.silu %arg0 : (tensor<2x?x64xbf16>) -> tensor<2x?x64xf64>
    %5 = act.silu_vjp %arg0, %arg0, %arg3 wrt [1] : (tensor<2x?x64xbf16>, tensor<2x?x64xbf16>, f32) -> f32
    %6 = act.silu_mul %arg0, %arg0 : tensor<2x?x64xbf16>
    %7:2 = act.silu_mul_vjp %arg0, %arg0, %arg0 : tensor<2x?x64xbf16>
    %8 = act.silu_mul_clamp %arg0, %arg0, %arg3 : (tensor<2x?x64xbf16>, tensor<2x?x64xbf16>, f32) -> tensor<2x?x64xbf16>
    %9:2 = act.silu_mul_clamp_vjp %arg2, %arg2, %arg2, %arg2, %arg2, %arg2 wrt [1, 0] : tensor<64xf16>
    %10 = act.modulate %arg0, %arg1 : (tensor<2x?x64xbf16>, tensor<2x1x64xf32>) -> tensor<2x?x64xbf16>
    %11:3 = act.modulate_vjp %arg2, %arg2, %arg2, %arg2 : tensor<64xf16>
    %12 = act.layer_norm %arg0, %arg2 epsilon(1.000000e-05) : (tensor<2x?x64xbf16>, tensor<64xf16>) -> tensor<2x?x64xbf16>
    %13 = act.layer_norm_vjp %arg0, %arg0 epsilon(1.000000e-05) : tensor<2x?x64xbf16>
    %14 = act.rms_norm %arg0 : tensor<2x?x64xbf16>
    %15 = act.rms_norm_vjp %arg2, %arg2, %arg2 wrt [1] : tensor<64xf16>
    %first, %second = act.split %arg2 layout(halves) : (tensor<64xf16>) -> (tensor<32xf16>, tensor<32xf16>)
    %16 = act.split_vjp %first, %second, %arg2 layout(interleaved) : (tensor<32xf16>, tensor<32xf16>, tensor<64xf16>) -> tensor<64xf16>
    %values, %scales = act.quantize %arg2 group(32) floor(5.000000e-01) power_of_two : (tensor<64xf16>) -> (tensor<64xf8E4M3FN>, tensor<2xf32>)
    %values_0, %scales_1 = act.quantize %arg2 per_token : (tensor<64xf16>) -> (tensor<64xf8E5M2>, tensor<1xf32>)
    %values_2 = act.quantize %arg2, %arg3 : (tensor<64xf16>, f32) -> tensor<64xf8E5M2>
    %17 = act.live_rows %arg0, %arg4 : tensor<2x?x64xbf16>, tensor<2xi32>
    %18 = act.map %arg2 like [0] : (tensor<64xf16>) -> tensor<64xf16> {
    ^bb0(%arg5: f32):
      %20 = act.scalar.exp %arg5 coarse : f32
      %21 = act.scalar.sigmoid %20 : f32
      %22 = act.scalar.normal_cdf %21 : f32
      %23 = act.scalar.normal_pdf %22 : f32
      %24 = act.scalar.damp %arg5, %23 : f32
      %25 = act.scalar.mean %24 : f32
      act.yield %25 : f32
    }
    %19 = act.scalar.quantize %arg3, %arg3 bounded : f32 to f8E4M3FN
    return
  }
  func.func private @since_version_1(%arg0: tensor<?xf16>) {
    %0 = act.gelu_mul %arg0, %arg0 approximate(tanh) : tensor<?xf16>
    %1:2 = act.gelu_mul_vjp %arg0, %arg0, %arg0 : tensor<?xf16>
    return
  }
}
