// The tools and pipelines take a module with regions as it is.

// RUN: not act-compile %s -o /dev/null 2>&1 | FileCheck %s --check-prefix=WHOLE
// WHOLE: 'linalg.matmul' op cannot be compiled: {{.*}} --act-outline-regions

// RUN: act-opt %s --act-outline-regions -o %t.mlir
// RUN: act-compile %t.mlir --emit=header --prefix=k -o - \
// RUN:   | FileCheck %s --check-prefix=KEPT --implicit-check-not=_model
// RUN: act-opt %t.mlir --act-to-nvvm-pipeline | FileCheck %s --check-prefix=KEPT --implicit-check-not=model
// RUN: act-opt %t.mlir --act-to-gpu-pipeline | FileCheck %s --check-prefix=KEPT --implicit-check-not=model
// RUN: act-opt %t.mlir --act-to-cpu-pipeline | FileCheck %s --check-prefix=KEPT --implicit-check-not=model
// KEPT: region_0

// RUN: act-run %t.mlir --device=emulated --input random:4x4 --check | FileCheck %s --check-prefix=RUNS
// RUN: act-opt %t.mlir --act-generate-vjp=func=region_0 \
// RUN:   | act-run - --entry=region_0_vjp --device=cpu --input random:4x4 --input random:4x4 --check \
// RUN:   | FileCheck %s --check-prefix=RUNS
// RUNS: largest error {{[0-3]}}.{{[0-9]+}} ULP

// The host's part may be of any dialect, and larger than other source may be.
// RUN: sed '/^module {$/d; /^}$/d' %t.mlir > %t.large.mlir
// RUN: %python -c "print('\"other.op\"() {data = \"' + 'w' * (65 << 20) + '\"} : () -> ()')" >> %t.large.mlir
// RUN: act-compile %t.large.mlir --emit=ptx -o - | FileCheck %s --check-prefix=KEPT
// RUN: rm %t.large.mlir

// RUN: act-opt %t.mlir --act-declare-regions=prefix=act. | FileCheck %s --check-prefix=HOST
// HOST:      func.func private @act.region_0(tensor<4x4xf32>) -> tensor<4x4xf32>{{$}}
// HOST:      linalg.matmul
// HOST-NEXT: call @act.region_0

// RUN: not act-opt %t.mlir --act-declare-regions=prefix=old_ 2>&1 | FileCheck %s --check-prefix=TAKEN
// TAKEN: @region_0 cannot be declared as @old_region_0, which the module already has

!t = tensor<4x4xf32>

ml_program.global private mutable @old_region_0(dense<0> : tensor<i64>) : tensor<i64>

func.func @model(%x: !t) -> !t {
  %h = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %y = act.gelu %h : !t
  return %y : !t
}
