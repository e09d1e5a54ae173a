// RUN: act-opt %s --convert-act-to-linalg --act-expand-primitives --act-fuse-kernels \
// RUN:   --act-bufferize-results \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy \
// RUN:       --implicit-check-not=tensor

!t = tensor<?xf16>

// CHECK-LABEL: @caller_owns_the_result(
// CHECK-SAME:  %arg1: memref<?xf16, strided<[?], offset: ?>> {act.result}) {
// CHECK:       cf.assert {{.*}}dimension 0 of result 0 has the wrong extent
// CHECK:       act.kernel {{.*}} outs(%arg1 :
func.func @caller_owns_the_result(%x: !t) -> !t {
  %y = act.gelu %x : !t
  return %y : !t
}

// CHECK-LABEL: @slices_are_views(
// CHECK:       %[[GATE:.*]] = act.extract_view %arg0
// CHECK:       act.kernel ins(%[[GATE]],
func.func @slices_are_views(%x: !t) -> !t {
  %gate, %up = act.split %x layout(halves) : !t
  %y = act.silu_mul %gate, %up : !t
  return %y : !t
}

// CHECK-LABEL:   @packs_in_place(
// CHECK-COUNT-2: act.extract_view %arg3
func.func @packs_in_place(%a: !t, %b: !t, %like: !t) -> !t {
  %packed = act.split_vjp %a, %b, %like layout(halves) : !t
  return %packed : !t
}
