// RUN: act-opt %s --act-normalize-tensor-ops --convert-act-to-linalg \
// RUN:     --convert-elementwise-to-linalg --act-approximate-primitives \
// RUN:     --act-legalize-math --act-fuse-kernels --remarks -o %t 2> %t.remarks
// RUN: FileCheck %s --implicit-check-not=act.kernel < %t
// RUN: FileCheck %s --check-prefix=WHY --implicit-check-not="of its own" < %t.remarks
// RUN: act-opt %t --act-bufferize-results --act-select-tiling \
// RUN:   | FileCheck %s --check-prefix=JOINT

!q = tensor<?x8x128xf16>
!k = tensor<?x2x128xf16>
!table = tensor<128xf16>

// The halves are written side by side, and the norm reads the whole head.
// CHECK-LABEL: @norm_and_rope
// CHECK:       act.kernel {{.*}} sections
func.func @norm_and_rope(%q: !q, %cos: !table, %sin: !table) -> !q {
  %n = act.rms_norm %q : !q
  %y = act.rope %n, %cos, %sin : (!q, !table, !table) -> !q
  return %y : !q
}

// CHECK-LABEL:   @q_and_k
// CHECK:         act.kernel ins
// CHECK:         act.kernel concurrent ins
// JOINT-LABEL:   @q_and_k
// JOINT-COUNT-2: <"joint" use <{{.*}}joint = true>>
func.func @q_and_k(%q: !q, %k: !k, %cos: !table, %sin: !table) -> (!q, !k) {
  %0 = act.rope %q, %cos, %sin : (!q, !table, !table) -> !q
  %1 = act.rope %k, %cos, %sin : (!k, !table, !table) -> !k
  return %0, %1 : !q, !k
}

// CHECK-LABEL:   @straddling
// CHECK-COUNT-2: act.kernel
func.func @straddling(%x: tensor<4x6xf32>, %row: tensor<1x6xf32>) -> tensor<13xf32> {
  // WHY: this is stored by a kernel of its own, because it is read in parts that straddle
  %y = act.modulate %x, %row : (tensor<4x6xf32>, tensor<1x6xf32>) -> tensor<4x6xf32>
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %some = tensor.extract_slice %flat[2] [13] [1] : tensor<24xf32> to tensor<13xf32>
  return %some : tensor<13xf32>
}

// A table with gaps is packed first, so that its many readers can take vectors.
// CHECK-LABEL:   @sparse_table
// CHECK-COUNT-2: act.kernel
func.func @sparse_table(%q: !q, %table: tensor<1x1x256xf16>) -> !q {
  // WHY: this is stored by a kernel of its own, because its elements have gaps
  %even = tensor.extract_slice %table[0, 0, 0] [1, 1, 128] [1, 1, 2]
      : tensor<1x1x256xf16> to tensor<1x1x128xf16>
  %y = act.modulate %q, %even : (!q, tensor<1x1x128xf16>) -> !q
  return %y : !q
}

// What a statistic reads once is no table, although the row's columns do not move it.
// CHECK-LABEL: @sparse_terms
// CHECK:       act.kernel
func.func @sparse_terms(%x: tensor<4x256xf16>, %y: tensor<4x96xf16>) -> tensor<4x96xf16> {
  %odd = tensor.extract_slice %x[0, 1] [4, 128] [1, 2] : tensor<4x256xf16> to tensor<4x128xf16>
  %zeros = arith.constant dense<0.0> : tensor<4xf16>
  %sum = linalg.reduce { arith.addf } ins(%odd : tensor<4x128xf16>) outs(%zeros : tensor<4xf16>)
      dimensions = [1]
  %scale = tensor.expand_shape %sum [[0, 1]] output_shape [4, 1] : tensor<4xf16> into tensor<4x1xf16>
  %z = act.modulate %y, %scale : (tensor<4x96xf16>, tensor<4x1xf16>) -> tensor<4x96xf16>
  return %z : tensor<4x96xf16>
}

// Rows that span all heads share only a table, which is not worth their registers.
// CHECK-LABEL: @norms_over_all_heads
// CHECK:       act.kernel ins
// CHECK:       act.kernel concurrent ins
// JOINT-LABEL: @norms_over_all_heads
// JOINT:       <"reread_rows" use <{{.*}}registers = 255
!flat = tensor<2x1024xf16>
!heads = tensor<2x8x128xf16>
func.func @norms_over_all_heads(%q: !flat, %k: !flat, %cos: tensor<2x1x128xf16>) -> (!heads, !heads) {
  %0 = act.rms_norm %q : !flat
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [2, 8, 128] : !flat into !heads
  %2 = act.rope %1, %cos, %cos : (!heads, tensor<2x1x128xf16>, tensor<2x1x128xf16>) -> !heads
  %3 = act.rms_norm %k : !flat
  %4 = tensor.expand_shape %3 [[0], [1, 2]] output_shape [2, 8, 128] : !flat into !heads
  %5 = act.rope %4, %cos, %cos : (!heads, tensor<2x1x128xf16>, tensor<2x1x128xf16>) -> !heads
  return %2, %5 : !heads, !heads
}
