// RUN: act-opt %s --act-tile-to-cpu | FileCheck %s --implicit-check-not=linalg

// CHECK-DAG: arith.negf %{{.*}} : vector<{{[0-9]+}}xf32>
// CHECK-DAG: arith.negf %{{.*}} : f32

#id = affine_map<(i) -> (i)>
!m = memref<?xf32, strided<[?], offset: ?>>

func.func @negate(%x: !m, %y: !m) {
  linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : !m) outs(%y : !m) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}
