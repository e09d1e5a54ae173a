// RUN: %select=chip=sm_90a %s | FileCheck %s
// RUN: %select=chip=sm_80 %s | FileCheck %s --check-prefix=OLDER \
// RUN:   --implicit-check-not=cluster --implicit-check-not=early_start

!x = tensor<?x?xbf16>
!w = tensor<?xbf16>

// Few rows get a block each, or a cluster.
// CHECK-LABEL: @norm
// CHECK:       wave <columns = 8192,
// CHECK-NEXT:  <"spread_clusters" when <min_columns = 16385, max_rows = 33> {{.*}} cluster_size = 8
// CHECK-NEXT:  <"spread_rows" when <min_columns = 513, max_rows = 264>
// CHECK-NEXT:  <"spread_shifted_rows"
// Narrow rows share a block.
// CHECK-NEXT:  <"tiny_rows" use <team = warp,
// CHECK-NEXT:  <"narrow_rows" use <team = warp,
// A row waits in registers, then in shared memory, then in that of a cluster.
// CHECK-NEXT:  <"rows" {{.*}} vectors = 2, rows = 2,
// CHECK-NEXT:  <"wide_rows" {{.*}} vectors = 4,
// CHECK-NEXT:  <"staged_rows" {{.*}} storage = shared, {{.*}} async_copy = true
// CHECK-NEXT:  <"wide_staged_rows" {{.*}} vectors = 8,
// CHECK-NEXT:  <"cluster_rows" {{.*}} cluster_size = 8, {{.*}} storage = shared
// A weight that must be shifted serves several rows.
// CHECK:       <"shifted_rows" use <team = block, access = shifted, {{.*}} tile_rows = 8, {{.*}} stages = 2
// CHECK:       <"shifted_cluster_rows"
// Whatever is longer is read again, and if the rows are few by a cluster each.
// CHECK-NEXT:  <"long_cluster_rows" when <max_rows = 66> {{.*}} cluster_size = 8, {{.*}} storage = reread
// CHECK-NEXT:  <"long_rows" {{.*}} storage = reread
// CHECK-NEXT:  <"shifted_long_rows" {{.*}} storage = reread
// CHECK-NEXT:  <"long_rows_v1" use <team = block, access = strided, {{.*}} storage = reread

// Less shared memory holds fewer threads' rows.
// OLDER-LABEL: @norm
// OLDER:       <"staged_rows"
// OLDER:       <"shifted_wide_rows" {{.*}} max_block_size = {{[23][0-9][0-9]}},
// OLDER:       <"long_rows"
func.func @norm(%x: !x, %w: !w) -> !x {
  %y = act.rms_norm %x, %w : (!x, !w) -> !x
  return %y : !x
}

// With sums, no variant has tile_rows: the wave cuts the rows alike for all of them and for all chips.
// CHECK-LABEL: @gradient
// CHECK:       wave <columns = 6144, longest = 16384>
// CHECK-NEXT:  <"spread_direct_rows" {{.*}} direct_sums = true
// CHECK-NOT:   tile_rows
// CHECK:       <"half_warp_rows" use <team = block, {{.*}} lanes = 16,
// CHECK-NEXT:  <"rows" {{.*}} stages = 2, registers = 168
// CHECK-NOT:   tile_rows
// CHECK:       <"finish" use <team = parts,

// OLDER-LABEL: @gradient
// OLDER:       wave <columns = 6144, longest = 16384>
// OLDER:       <"wide_rows"
func.func @gradient(%dy: !x, %x: !x, %w: !w) -> (!x, !w) {
  %dx, %dw = act.rms_norm_vjp %dy, %x, %w : (!x, !x, !w) -> (!x, !w)
  return %dx, %dw : !x, !w
}
