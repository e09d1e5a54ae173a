// Every op prints as it is written, also after the generic form and bytecode.

// RUN: act-opt %s -o %t
// RUN: FileCheck %s < %t
// RUN: act-opt %s --mlir-print-op-generic | act-opt | diff %t -
// RUN: act-opt %s --emit-bytecode | act-opt | diff %t -

// CHECK-LABEL: @activations
func.func @activations(%x: tensor<?xf16>, %s: f32) {
  // CHECK: act.golu %arg0 : tensor<?xf16>
  %0 = act.golu %x : tensor<?xf16>
  // CHECK: act.golu %arg0, %arg1, %arg1, %arg1 : (tensor<?xf16>, f32, f32, f32) -> tensor<?xf16>
  %1 = act.golu %x, %s, %s, %s : (tensor<?xf16>, f32, f32, f32) -> tensor<?xf16>
  // CHECK: act.gelu %arg0 : tensor<?xf16>
  %2 = act.gelu %x : tensor<?xf16>
  // CHECK: act.gelu %arg0 approximate(tanh) : tensor<?xf16>
  %3 = act.gelu %x approximate(tanh) : tensor<?xf16>
  // CHECK: act.silu %arg0 : tensor<?xf16>
  %4 = act.silu %x : tensor<?xf16>
  // CHECK: act.silu %arg0, %arg1 : (tensor<?xf16>, f32) -> tensor<?xf16>
  %5 = act.silu %x, %s : (tensor<?xf16>, f32) -> tensor<?xf16>
  // CHECK: act.gelu_mul %arg0, %arg0 approximate(tanh) : tensor<?xf16>
  %geglu = act.gelu_mul %x, %x approximate(tanh) : tensor<?xf16>
  // CHECK: act.silu_mul %arg0, %arg0 : tensor<?xf16>
  %6 = act.silu_mul %x, %x : tensor<?xf16>
  // CHECK: act.silu_mul_clamp %arg0, %arg0, %arg1 : (tensor<?xf16>, tensor<?xf16>, f32) -> tensor<?xf16>
  %7 = act.silu_mul_clamp %x, %x, %s : (tensor<?xf16>, tensor<?xf16>, f32) -> tensor<?xf16>
  // CHECK: act.silu_mul_clamp %arg0, %arg0, %arg0, %arg0, %arg0 : tensor<?xf16>
  %8 = act.silu_mul_clamp %x, %x, %x, %x, %x : tensor<?xf16>
  // CHECK: act.modulate %arg0, %arg0 : tensor<?xf16>
  %9 = act.modulate %x, %x : tensor<?xf16>
  // CHECK: act.modulate %arg0, %arg0, %arg0 : tensor<?xf16>
  %10 = act.modulate %x, %x, %x : tensor<?xf16>
  return
}

// CHECK-LABEL: @gradients
func.func @gradients(%x: tensor<?xbf16>, %s: f32) {
  // CHECK: act.gelu_mul_vjp %arg0, %arg0, %arg0 : tensor<?xbf16>
  %geglu:2 = act.gelu_mul_vjp %x, %x, %x : tensor<?xbf16>
  // CHECK: act.golu_vjp %arg0, %arg0 : tensor<?xbf16>
  %0 = act.golu_vjp %x, %x : tensor<?xbf16>
  // CHECK: act.gelu_vjp %arg0, %arg0 approximate(tanh) : tensor<?xbf16>
  %1 = act.gelu_vjp %x, %x approximate(tanh) : tensor<?xbf16>
  // CHECK: act.gelu_vjp %arg0, %arg0 approximate(tanh) wrt [0] : tensor<?xbf16>
  %2 = act.gelu_vjp %x, %x wrt [0] approximate(tanh) : tensor<?xbf16>
  // CHECK: act.silu_vjp %arg0, %arg0, %arg1 wrt [1, 0] : (tensor<?xbf16>, tensor<?xbf16>, f32) -> (f32, tensor<?xbf16>)
  %3:2 = act.silu_vjp %x, %x, %s wrt [1, 0]
      : (tensor<?xbf16>, tensor<?xbf16>, f32) -> (f32, tensor<?xbf16>)
  // CHECK: :2 = act.silu_mul_vjp %arg0, %arg0, %arg0 : tensor<?xbf16>
  %4:2 = act.silu_mul_vjp %x, %x, %x : tensor<?xbf16>
  // CHECK: :2 = act.silu_mul_clamp_vjp %arg0, %arg0, %arg0, %arg1 : (
  %5:2 = act.silu_mul_clamp_vjp %x, %x, %x, %s
      : (tensor<?xbf16>, tensor<?xbf16>, tensor<?xbf16>, f32) -> (tensor<?xbf16>, tensor<?xbf16>)
  // CHECK: :2 = act.modulate_vjp %arg0, %arg0, %arg0, %arg0 wrt [0, 1] : tensor<?xbf16>
  %6:2 = act.modulate_vjp %x, %x, %x, %x wrt [0, 1] : tensor<?xbf16>
  return
}

// CHECK-LABEL: @types
func.func @types(%x: tensor<?x77x8xbf16>, %row: tensor<?x1x8xf32>, %one: tensor<f64>, %s: f32) {
  // CHECK: act.gelu %arg0 : tensor<?x77x8xbf16>
  %0 = act.gelu %x : (tensor<?x77x8xbf16>) -> tensor<?x77x8xbf16>
  // CHECK: act.gelu %arg0 : (tensor<?x77x8xbf16>) -> tensor<?x77x8xf32>
  %1 = act.gelu %x approximate(none) : (tensor<?x77x8xbf16>) -> tensor<?x77x8xf32>
  // CHECK: : (tensor<?x77x8xbf16>, tensor<?x1x8xf32>, tensor<f64>) -> tensor<?x77x8xf16>
  %2 = act.modulate %x, %row, %one
      : (tensor<?x77x8xbf16>, tensor<?x1x8xf32>, tensor<f64>) -> tensor<?x77x8xf16>
  // CHECK: act.silu %arg3 {note} : f32
  %3 = act.silu %s {note} : f32
  return
}

// CHECK-LABEL: @split
func.func @split(%x: tensor<?x8xf32>, %any: tensor<?xf32>) {
  // CHECK: act.split %arg0 layout(halves) : (tensor<?x8xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>)
  %a, %b = act.split %x layout(halves) : (tensor<?x8xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>)
  // CHECK: act.split %arg1 layout(interleaved) : tensor<?xf32>
  %c, %d = act.split %any layout(interleaved) : tensor<?xf32>
  // CHECK: act.split_vjp {{.*}}, %arg0 layout(halves) : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  %0 = act.split_vjp %a, %b, %x layout(halves)
      : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  // CHECK: act.split_vjp {{.*}}, %arg1 layout(interleaved) wrt [0] : tensor<?xf32>
  %1 = act.split_vjp %c, %d, %any layout(interleaved) wrt [0] : tensor<?xf32>
  return
}

// CHECK-LABEL: @map
func.func @map(%x: tensor<?xbf16>, %mask: tensor<?xi1>) {
  // CHECK: act.map %arg0, %arg1 like [0] : (tensor<?xbf16>, tensor<?xi1>) -> tensor<?xbf16> {
  %0 = act.map %x, %mask like [0] : (tensor<?xbf16>, tensor<?xi1>) -> tensor<?xbf16> {
  ^bb0(%element: f32, %bit: i1):
    // CHECK: act.yield %{{.*}} : f32
    act.yield %element : f32
  }
  return
}

// CHECK-LABEL: @primitives
func.func @primitives(%x: f32, %y: f64) {
  // CHECK: act.scalar.exp %arg0 coarse : f32
  %0 = act.scalar.exp %x coarse : f32
  // CHECK: act.scalar.sigmoid %arg1 : f64
  %1 = act.scalar.sigmoid %y : f64
  // CHECK: act.scalar.normal_cdf %arg0 : f32
  %2 = act.scalar.normal_cdf %x : f32
  // CHECK: act.scalar.normal_pdf %arg0 : f32
  %3 = act.scalar.normal_pdf %x : f32
  // CHECK: act.scalar.damp %arg0, %arg0 : f32
  %4 = act.scalar.damp %x, %x : f32
  // CHECK: act.scalar.surrogate %arg0, %{{.*}} : f32
  %5 = act.scalar.surrogate %x, %4 : f32
  return
}

// CHECK-LABEL: @norms
func.func @norms(%x: tensor<?x8xf16>, %w: tensor<8xf32>) {
  // CHECK: act.rms_norm %arg0 : tensor<?x8xf16>
  %0 = act.rms_norm %x epsilon(1.0e-6) : tensor<?x8xf16>
  // CHECK: act.layer_norm %arg0, %arg1 epsilon(1.000000e-05) : (
  %1 = act.layer_norm %x, %w epsilon(1.0e-5)
      : (tensor<?x8xf16>, tensor<8xf32>) -> tensor<?x8xf16>
  // CHECK: act.layer_norm_vjp %arg0, %arg0, %arg0, %arg0 epsilon(0.000000e+00) wrt [2] : tensor<?x8xf16>
  %2 = act.layer_norm_vjp %x, %x, %x, %x epsilon(0.0) wrt [2] : tensor<?x8xf16>
  return
}

// CHECK-LABEL: @quantize
func.func @quantize(%x: tensor<2x?x64xbf16>, %scale: f32, %counts: tensor<2xi32>) {
  // CHECK: act.quantize %arg0 group(32) floor(5.000000e-01) power_of_two : (
  %0:2 = act.quantize %x group(32) floor(0.5) power_of_two
      : (tensor<2x?x64xbf16>) -> (tensor<2x?x64xf8E4M3FN>, tensor<2x?x2xf32>)
  // CHECK: act.quantize %arg0 per_token : (
  %1:2 = act.quantize %x per_token
      : (tensor<2x?x64xbf16>) -> (tensor<2x?x64xf8E5M2>, tensor<2x?x1xf32>)
  // CHECK: act.quantize %arg0, %arg1 : (
  %2 = act.quantize %x, %scale : (tensor<2x?x64xbf16>, f32) -> tensor<2x?x64xf8E5M2>
  // CHECK: act.live_rows %{{.*}}, %arg2 : tensor<2x?x64xf8E5M2>, tensor<2xi32>
  %3 = act.live_rows %2, %counts : tensor<2x?x64xf8E5M2>, tensor<2xi32>
  // CHECK: act.scalar.quantize %arg1, %arg1 bounded : f32 to f8E4M3FN
  %4 = act.scalar.quantize %scale, %scale bounded : f32 to f8E4M3FN
  return
}

// CHECK-LABEL: @block_formats
func.func @block_formats(%x: tensor<?x64xbf16>, %scale: f32, %buffer: memref<?xf8E8M0FNU>,
                         %rows: index) {
  // CHECK: act.quantize %arg0 group(32) power_of_two(down) : (
  %0:2 = act.quantize %x group(32) power_of_two(down)
      : (tensor<?x64xbf16>) -> (tensor<?x64xf4E2M1FN>, tensor<?x2xf8E8M0FNU>)
  // CHECK: act.quantize %arg0, %arg1 group(16) : (
  %1:2 = act.quantize %x, %scale group(16)
      : (tensor<?x64xbf16>, f32) -> (tensor<?x64xf4E2M1FN>, tensor<?x4xf8E4M3FN>)
  // CHECK: act.tile_scales %{{.*}} layout(packed) : tensor<?x2xf8E8M0FNU> -> tensor<?x1x4xf8E8M0FNU>
  %2 = act.tile_scales %0#1 layout(packed) : tensor<?x2xf8E8M0FNU> -> tensor<?x1x4xf8E8M0FNU>
  // CHECK: act.tiled_view %arg2 layout(swizzled) [%arg3, 2] : memref<?xf8E8M0FNU> to
  %3 = act.tiled_view %buffer layout(swizzled) [%rows, 2]
      : memref<?xf8E8M0FNU> to memref<?x2xf8E8M0FNU>
  // CHECK: act.scalar.quantize %arg1 : f32 to i8
  %4 = act.scalar.quantize %scale : f32 to i8
  return
}

// CHECK-LABEL: @kernel
func.func @kernel(%x: memref<2x?x64xf32>, %counts: memref<2xi32>, %y: memref<2x?x2xf32>) {
  // CHECK: act.kernel ins(%arg0 : {{.*}}) counts(%arg1 : memref<2xi32>) outs(%arg2 : {{.*}}) maps [
  act.kernel ins(%x : memref<2x?x64xf32>) counts(%counts : memref<2xi32>)
      outs(%y : memref<2x?x2xf32>)
      maps [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i, j, k floordiv 32)>] {
  ^bb0(%element: f32):
    // CHECK: act.reduce group(32) %arg3 from 0.000000e+00 : f32 {
    %max = act.reduce group(32) %element from 0.0 : f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.maximumf %a, %b : f32
      act.yield %c : f32
    }
    act.yield %max : f32
  }
  return
}

// CHECK-LABEL: @rows
func.func @rows(%x: tensor<?x8xf16>, %one: tensor<?x1xf16>, %labels: tensor<?x1xi64>) {
  // CHECK: act.softmax %arg0 : tensor<?x8xf16>
  %0 = act.softmax %x : tensor<?x8xf16>
  // CHECK: act.softmax_vjp %arg0, %arg0 : tensor<?x8xf16>
  %1 = act.softmax_vjp %x, %x : tensor<?x8xf16>
  // CHECK: act.log_softmax %arg0 : tensor<?x8xf16>
  %2 = act.log_softmax %x : tensor<?x8xf16>
  // CHECK: act.log_softmax_vjp %arg0, %arg0 : tensor<?x8xf16>
  %3 = act.log_softmax_vjp %x, %x : tensor<?x8xf16>
  // CHECK: act.logsumexp %arg0 : (tensor<?x8xf16>) -> tensor<?x1xf32>
  %4 = act.logsumexp %x : (tensor<?x8xf16>) -> tensor<?x1xf32>
  // CHECK: act.logsumexp_vjp %arg1, %arg0 : (
  %5 = act.logsumexp_vjp %one, %x : (tensor<?x1xf16>, tensor<?x8xf16>) -> tensor<?x8xf16>
  // CHECK: act.cross_entropy %arg0, %arg2 ignore_index(0) smoothing(5.000000e-01) : (
  %6 = act.cross_entropy %x, %labels ignore_index(0) smoothing(0.5)
      : (tensor<?x8xf16>, tensor<?x1xi64>) -> tensor<?x1xf32>
  // CHECK: act.cross_entropy_vjp %arg1, %arg0, %arg2 wrt [0] : (
  %7 = act.cross_entropy_vjp %one, %x, %labels wrt [0]
      : (tensor<?x1xf16>, tensor<?x8xf16>, tensor<?x1xi64>) -> tensor<?x8xf16>
  // CHECK: act.rope %arg0, %arg0, %arg0 layout(interleaved) : tensor<?x8xf16>
  %8 = act.rope %x, %x, %x layout(interleaved) : tensor<?x8xf16>
  // CHECK: act.rope_vjp %arg0, %arg0, %arg0, %arg0 wrt [0] : tensor<?x8xf16>
  %9 = act.rope_vjp %x, %x, %x, %x wrt [0] : tensor<?x8xf16>
  return
}

// CHECK-LABEL: @scalars_of_rows
func.func @scalars_of_rows(%x: tensor<?x8xf32>) {
  %y = act.map %x like [0] : (tensor<?x8xf32>) -> tensor<?x8xf32> {
  ^bb0(%element: f32):
    // CHECK: act.scalar.sum %arg1 : f32
    %0 = act.scalar.sum %element : f32
    // CHECK: act.scalar.peak %arg1 : f32
    %1 = act.scalar.peak %element : f32
    // CHECK: act.scalar.sum_exp %arg1 : f32
    %2 = act.scalar.sum_exp %element : f32
    // CHECK: act.scalar.log_sum_exp %arg1 : f32
    %3 = act.scalar.log_sum_exp %element : f32
    // CHECK: act.scalar.rescale %arg1, %{{.*}} : f32
    %4 = act.scalar.rescale %element, %0 : f32
    // CHECK: act.scalar.turn %arg1 layout(halves) : f32
    %5 = act.scalar.turn %element layout(halves) : f32
    // CHECK: act.scalar.column
    %6 = act.scalar.column
    // CHECK: act.scalar.width
    %7 = act.scalar.width
    act.yield %5 : f32
  }
  return
}

// CHECK-LABEL: @views
func.func @views(%x: tensor<?x8xf32>, %n: index) {
  // CHECK: act.extract_view %arg0 from [0, 1] along [0, 1, 1] [%arg1, 2, 3] [1, 4, 1] : tensor<?x8xf32> to
  %0 = act.extract_view %x from [0, 1] along [0, 1, 1] [%n, 2, 3] [1, 4, 1]
      : tensor<?x8xf32> to tensor<?x2x3xf32>
  // CHECK: act.insert_view %{{.*}} into %arg0 from [0, 0] along [0, 1, 1] [%arg1, 2, 3] [1, 3, 1]
  %1 = act.insert_view %0 into %x from [0, 0] along [0, 1, 1] [%n, 2, 3] [1, 3, 1]
      : tensor<?x2x3xf32> into tensor<?x8xf32>
  return
}

// CHECK-LABEL: @kernel_index
func.func @kernel_index(%y: memref<?xi64>) {
  act.kernel outs(%y : memref<?xi64>) maps [affine_map<(i) -> (i)>] {
    // CHECK: act.index 0
    %i = act.index 0
    %n = arith.index_cast %i : index to i64
    act.yield %n : i64
  }
  return
}
