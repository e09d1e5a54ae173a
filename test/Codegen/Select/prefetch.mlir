// Rows are prefetched where their invariants leave too few of them in flight.

// RUN: %select=chip=sm_90 %s | FileCheck %s

!x = tensor<?x?xbf16>
!w = tensor<?xbf16>
!x32 = tensor<?x?xf32>
!w32 = tensor<?xf32>

// CHECK-LABEL: @one_invariant
// CHECK:       <"rows" {{.*}} tile_rows = 2, registers = 64
func.func @one_invariant(%x: !x, %w: !w) -> !x {
  %y = act.rms_norm %x, %w : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: @two_invariants
// CHECK:       <"rows" when <max_columns = 4096> {{.*}} tile_rows = 2, stages = 2, registers = 72
func.func @two_invariants(%x: !x, %w: !w, %b: !w) -> !x {
  %y = act.layer_norm %x, %w, %b : (!x, !w, !w) -> !x
  return %y : !x
}

// Beside two rows of f32 they would spill.
// CHECK-LABEL: @wide
// CHECK:       <"rows" {{.*}} invariants = reread, stages = 2, registers = 80
func.func @wide(%x: !x32, %w: !w32, %b: !w32) -> !x32 {
  %y = act.layer_norm %x, %w, %b : (!x32, !w32, !w32) -> !x32
  return %y : !x32
}

// Where they are most of the loads, two rows share them.
// CHECK-LABEL: @residual
// CHECK:       <"paired_rows" when <max_columns = 3072> {{.*}} rows = 2, {{.*}} stages = 2
// CHECK-NEXT:  <"rows" {{.*}} tile_rows = 1, stages = 2, registers = 96
func.func @residual(%x: !x, %gate: tensor<1x?xf32>, %branch: !x, %w: !w32, %b: !w32) -> !x {
  %sum = act.modulate %x, %gate, %branch : (!x, tensor<1x?xf32>, !x) -> !x
  %y = act.layer_norm %sum, %w, %b : (!x, !w32, !w32) -> !x
  return %y : !x
}
