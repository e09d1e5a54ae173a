// RUN: act-opt %s --act-tile-to-cpu | FileCheck %s --implicit-check-not=act.kernel
// RUN: act-opt %s --act-tile-to-cpu=register-bytes=64 | FileCheck %s --check-prefix=WIDE
// RUN: not act-opt %s --act-tile-to-cpu=register-bytes=24 2>&1 | FileCheck %s --check-prefix=BAD

// Each variant is called on all of its tasks, and both compute on vectors.

// CHECK:       call @negate_vector({{.*}}, %c0{{[_0-9]*}}, %[[TASKS:[0-9]+]])
// CHECK:       call @negate_strided({{.*}}, %c0{{[_0-9]*}}, %[[TASKS]])
// CHECK-LABEL: func private @negate_vector
// CHECK:       memref.prefetch
// CHECK:       vector.load
// CHECK:       arith.negf %{{.*}} : vector<32xf32>
// CHECK-LABEL: func private @negate_strided
// CHECK:       vector.from_elements
// CHECK:       arith.negf %{{.*}} : vector<{{[0-9]+}}xf32>

// Narrower steps take what the widest leave of a row.

// WIDE: arith.negf %{{.*}} : vector<64xf32>
// WIDE: arith.negf %{{.*}} : vector<16xf32>
// WIDE: arith.negf %{{.*}} : vector<8xf32>

// BAD: error: register-bytes is 24, but must be 16, 32 or 64

#id = affine_map<(i) -> (i)>
!m = memref<?xf32, strided<[?], offset: ?>>

func.func @negate(%x: !m, %y: !m) {
  act.kernel ins(%x : !m) outs(%y : !m) maps [#id, #id] {
  ^bb0(%in: f32):
    %negated = arith.negf %in : f32
    act.yield %negated : f32
  }
  return
}
