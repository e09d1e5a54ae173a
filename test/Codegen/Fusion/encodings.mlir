// RUN: act-opt %s --convert-act-to-linalg=keep-tiles --act-approximate-primitives --act-fuse-kernels \
// RUN:     --mlir-print-local-scope | tee %t | FileCheck %s
// RUN: act-opt %t --act-bufferize-results | act-opt | FileCheck %s --check-prefix=BUFFERS

!x = tensor<200x64xf32>
!q = tensor<200x64xf4E2M1FN>
!s = tensor<200x2xf8E8M0FNU>
!t = tensor<1024xf8E8M0FNU>

// CHECK-LABEL: @as_they_are_stored
// CHECK-SAME:  -> (tensor<200x32xi8> {act.element = f4E2M1FN},
// CHECK:       %[[BOTH:.*]]:2 = act.kernel {{.*}} (d0, d1 floordiv 2)>, {{.*}} (d0, d1 floordiv 32)>]
// CHECK:       act.yield {{.*}} : f4E2M1FN, f8E8M0FNU
// CHECK-NOT:   act.kernel
// CHECK:       act.tile_scales %[[BOTH]]#1 layout(swizzled)

// BUFFERS-LABEL: @as_they_are_stored
// BUFFERS-SAME:  {act.element = f4E2M1FN, act.result}
// BUFFERS:       %[[VIEW:.*]] = act.tiled_view %arg2 layout(swizzled) [200, 2]
// BUFFERS:       act.kernel {{.*}} outs(%arg1, %[[VIEW]] :
func.func @as_they_are_stored(%x: !x) -> (!q, !t) {
  %q, %s = act.quantize %x group(32) : (!x) -> (!q, !s)
  %t = act.tile_scales %s layout(swizzled) : !s -> !t
  return %q, %t : !q, !t
}

// CHECK-LABEL: @given_scales_are_spelled_out
// CHECK-NOT:   act.tile_scales
// CHECK:       return
func.func @given_scales_are_spelled_out(%s: !s) -> !t {
  %t = act.tile_scales %s layout(swizzled) : !s -> !t
  return %t : !t
}
