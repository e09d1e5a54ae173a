// Upstream tiling and fusion put a matmul and the activations after it in one
// loop nest, with no whole tensor between them.

// RUN: act-opt %s --act-to-linalg-pipeline \
// RUN:   | mlir-opt --transform-preload-library=transform-library-paths=%S/Inputs/tile-and-fuse.mlir \
// RUN:       --transform-interpreter --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=linalg.matmul --implicit-check-not=linalg.generic

!t = tensor<64x128xf32>

// CHECK: scf.for
// CHECK:   scf.for
// CHECK:     %[[H:.*]] = linalg.matmul {{.*}} -> tensor<16x32xf32>
// CHECK:     %[[Y:.*]] = linalg.generic {{.*}} ins(%[[H]] : tensor<16x32xf32>)
// CHECK:     linalg.generic {{.*}} ins(%[[Y]], {{.*}} : tensor<16x32xf32>, tensor<1x32xf32>)
// CHECK:     scf.yield
func.func @f(%a: tensor<64x8xf32>, %b: tensor<8x128xf32>, %c: !t, %scale: tensor<1x128xf32>) -> !t {
  %h = linalg.matmul ins(%a, %b : tensor<64x8xf32>, tensor<8x128xf32>) outs(%c : !t) -> !t
  %y = act.gelu %h : !t
  %z = act.modulate %y, %scale : (!t, tensor<1x128xf32>) -> !t
  return %z : !t
}
