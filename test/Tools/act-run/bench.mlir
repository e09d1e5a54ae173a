// The limit moves the bytes that the function must. No time is compared here.

// DEFINE: %{bench} = act-run --device=cpu --bench

// RUN: %{bench} %inputs/negate.mlir --input random:8x64 | FileCheck %s
// RUN: act-run --device=emulated --bench %inputs/negate.mlir --input random:8x64 | FileCheck %s
// CHECK:      device: {{.+}}
// CHECK-NEXT: moved: 4096 bytes
// CHECK-NEXT: workspace: 0 bytes
// CHECK-NEXT: time: {{[0-9.]+}} us, {{[0-9.]+}} GB/s
// CHECK-NEXT: limit: {{[0-9.]+}} us, {{[0-9.]+}} GB/s (1 read and 1 write of tensor<512xf32>)
// CHECK-NEXT: ratio: {{[0-9.]+$}}

// RUN: %{bench} %examples/swiglu.mlir --input random:8x128 | FileCheck %s --check-prefix=PACKED
// PACKED: (2 reads and 1 write of tensor<512xbf16>)

// Broadcast rows count once, and add to the length.
// RUN: %{bench} %examples/modulate.mlir --entry modulate --input random:2x16x32 \
// RUN:   --input random:2x1x32 --input random:2x1x32 | FileCheck %s --check-prefix=ROWS
// ROWS: moved: 4352 bytes
// ROWS: (1 read and 1 write of tensor<1088xbf16>)

// RUN: %{bench} %s --entry unread --input random:64 --input random:64 \
// RUN:   | FileCheck %s --check-prefix=UNREAD
// UNREAD: moved: 512 bytes
func.func @unread(%x: tensor<64xf32>, %unread: tensor<64xf32>) -> tensor<64xf32> {
  %y = act.silu %x : tensor<64xf32>
  return %y : tensor<64xf32>
}

// With only a sum to write, the copy splits the same total three ways.
// RUN: %{bench} %s --entry sum --input random:16x16 --input random:16x16 --input random:1x16 \
// RUN:   | FileCheck %s --check-prefix=SUM
// SUM: moved: 2112 bytes
// SUM: (2 reads and 1 write of tensor<176xf32>)
func.func @sum(%dy: tensor<16x16xf32>, %x: tensor<16x16xf32>, %scale: tensor<1x16xf32>)
    -> tensor<1x16xf32> {
  %dscale = act.modulate_vjp %dy, %x, %scale wrt [1]
      : (tensor<16x16xf32>, tensor<16x16xf32>, tensor<1x16xf32>) -> tensor<1x16xf32>
  return %dscale : tensor<1x16xf32>
}

// RUN: %{bench} --tune %inputs/negate.mlir --input random:0x8 | FileCheck %s --check-prefix=NONE
// NONE: nothing to time
