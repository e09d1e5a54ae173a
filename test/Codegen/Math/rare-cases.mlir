// RUN: act-opt %s --act-legalize-math --cse --act-branch-on-rare-cases | FileCheck %s
// RUN: act-opt %s --act-to-cpu-pipeline | FileCheck %s --check-prefix=CPU
// RUN: act-compile %s --emit=ptx -o - \
// RUN:   | FileCheck %s --check-prefix=PTX --implicit-check-not=.local --implicit-check-not=.const

// A sine and a cosine share one branch, which holds all the 64-bit work.
// CHECK-NOT: {{[if]64}}
// CHECK:     scf.if
// CHECK:       arith.muli {{.*}} : i64
// CHECK:     } else {
// CHECK-NOT: {{scf.if|[if]64}}

// CPU:      %[[ANY:.*]] = "llvm.intr.vector.reduce.or"
// CPU-NEXT: %[[FROZEN:.*]] = llvm.freeze %[[ANY]]
// CPU-NEXT: llvm.cond_br %[[FROZEN]]

// PTX:      setp.{{.*}} 0f49800000
// PTX:      bra
// PTX:      cvt.rn.f64.s64
!t = tensor<?xf32>
func.func @f(%x: !t) -> (!t, !t) {
  %sin, %cos = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : !t) outs(%x, %x : !t, !t) {
  ^bb0(%angle: f32, %unused: f32, %also_unused: f32):
    %s = math.sin %angle : f32
    %c = math.cos %angle : f32
    linalg.yield %s, %c : f32, f32
  } -> (!t, !t)
  return %sin, %cos : !t, !t
}
