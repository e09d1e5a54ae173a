// RUN: %select %s | FileCheck %s

!x = tensor<?x?xbf16>
!row = tensor<1x?xbf16>

// Every variant sums 16 rows side by side. A sum of one part is stored at once.
// CHECK-LABEL: @columns
// CHECK:       <"spread_tiles" {{.*}} lanes = 8, block_size = 128, {{.*}} direct_sums = true
// CHECK-NEXT:  <"tiles_v8" use <team = tile, access = aligned, width = 8, rows = 2, lanes = 16, block_size = 256, tile_cols = 128>>
// CHECK-NEXT:  <"tiles_v4" {{.*}} lanes = 16, block_size = 256, tile_cols = 128
// CHECK-NEXT:  <"shifted_tiles" {{.*}} lanes = 16, block_size = 256, tile_cols = 128
// CHECK-NEXT:  <"tiles_v1" {{.*}} lanes = 16, block_size = 256, tile_cols = 128
// CHECK:       <"finish" use <team = parts, {{.*}} block_size = 256
func.func @columns(%dy: !x, %x: !x, %scale: !row) -> (!x, !row) {
  %dx, %dscale = act.modulate_vjp %dy, %x, %scale : (!x, !x, !row) -> (!x, !row)
  return %dx, %dscale : !x, !row
}

// A sum over everything may run along either loop. A long formula leaves no registers for the next
// rows, so they wait in shared memory.
// CHECK-LABEL: @learned
// CHECK:       <"turned_tiles_0" {{.*}} last_loop = 0
// CHECK:       <"tiles_v8" {{.*}} async_copy = true, stages = 2, registers = 80
// CHECK:       <"finish" use <team = parts, {{.*}} block_size = 1024
func.func @learned(%dy: !x, %x: !x, %a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>)
    -> (!x, tensor<f32>, tensor<f32>, tensor<f32>) {
  %d:4 = act.golu_vjp %dy, %x, %a, %b, %c : (!x, !x, tensor<f32>, tensor<f32>, tensor<f32>)
      -> (!x, tensor<f32>, tensor<f32>, tensor<f32>)
  return %d#0, %d#1, %d#2, %d#3 : !x, tensor<f32>, tensor<f32>, tensor<f32>
}
