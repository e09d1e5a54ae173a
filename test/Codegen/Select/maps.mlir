// RUN: %select=chip=sm_90 %s | FileCheck %s

!v = tensor<?xbf16>
!m = tensor<?x?xbf16>

// Small launches give each thread less. One load a vector is too little in
// flight, so a thread takes two vectors. One loop needs no variant for rows.
// CHECK-LABEL: @one_input
// CHECK:       target #target variants [
// CHECK-NEXT:  <"spread_v4" when <max_points = 270336> use <team = threads, access = aligned, width = 4, block_size = 128, early_start = true>>
// CHECK-NEXT:  <"spread_v8" when <max_points = 4325376>
// CHECK-NEXT:  <"spread_v1" when <max_points = 16896>
// CHECK-NEXT:  <"flat" use <team = flat, access = aligned, width = 8, vectors = 2, {{.*}} early_start = true>>
// CHECK-NEXT:  <"rows_v4"
// CHECK-NOT:   transposed
// CHECK:       <"rows_v1" use <team = threads, access = strided, {{.*}} wide_indices = true
func.func @one_input(%x: !v) -> !v {
  %y = act.silu %x : !v
  return %y : !v
}

// With two loads, one vector is enough, in larger blocks. Narrower rows take fewer lanes to shift.
// CHECK-LABEL: @two_inputs
// CHECK:       <"flat" use <team = flat, access = aligned, width = 8, block_size = 256,
// CHECK-NEXT:  <"rows_v8"
// CHECK-NEXT:  <"rows_v4"
// CHECK-NEXT:  <"rows_v2"
// CHECK-NEXT:  <"shifted_32" when <min_columns = 1536> use <{{.*}} lanes = 32, {{.*}} async_copy = true
// CHECK-NEXT:  <"shifted_16" when <min_columns = 768>
// CHECK-NEXT:  <"shifted_8" when <min_columns = 32>
// CHECK-NEXT:  <"transposed_v8" {{.*}} tile_rows = 64, tile_cols = 64
// CHECK-NEXT:  <"transposed_v1" {{.*}} tile_rows = 32, tile_cols = 32
// CHECK-NEXT:  <"rows_v1"
func.func @two_inputs(%gate: !m, %up: !m) -> !m {
  %y = act.silu_mul %gate, %up : !m
  return %y : !m
}

// The halves of a row never make one row.
// CHECK-LABEL: @halves
// CHECK-NOT:   "flat"
// CHECK:       <"rows_v8"
func.func @halves(%x: !m) -> !m {
  %gate, %up = act.split %x layout(halves) : !m
  %y = act.silu_mul %gate, %up : !m
  return %y : !m
}

// The widest type decides how many elements an access takes.
// CHECK-LABEL: @widening
// CHECK:       <"flat" use <team = flat, access = aligned, width = 4,
func.func @widening(%x: !v) -> tensor<?xf32> {
  %y = act.silu %x : (!v) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @one_element
// CHECK:       variants [
// CHECK-NEXT:  <"rows_v1"
func.func @one_element(%x: tensor<f32>) -> tensor<f32> {
  %y = act.silu %x : tensor<f32>
  return %y : tensor<f32>
}

// A maximum has no order, so a thread may take two vectors of one group.
// CHECK-LABEL: @groups
// CHECK:       <"spread_groups" {{.*}} width = 8, lanes = 16,
// CHECK-NEXT:  <"groups" use <team = threads, access = aligned, width = 8, vectors = 2, lanes = 8,
// CHECK-NEXT:  <"groups_v1" use <team = threads, access = strided,
func.func @groups(%x: !m) -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>) {
  %q, %scales = act.quantize %x group(128) : (!m) -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>)
  return %q, %scales : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

// With three loads, one vector of half the width is enough too.
// CHECK-LABEL: @three_inputs
// CHECK:       <"rows_v4" use <team = threads, access = aligned, width = 4, block_size
// CHECK-NEXT:  <"rows_v2" use <{{.*}} vectors = 4,
func.func @three_inputs(%x: !m, %scale: !m, %shift: !m) -> !m {
  %y = act.modulate %x, %scale, %shift : !m
  return %y : !m
}
