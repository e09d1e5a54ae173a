// What only an unused result needs is not differentiated. A cotangent of zeros
// would make each gradient NaN at 0, where it is 2.

// RUN: act-opt %s --act-generate-vjp=func=dead --act-generate-vjp=func=generic \
// RUN:   --act-generate-vjp=func=operand -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// DEFINE: %{run} = act-run %t.mlir --device=cpu --input 1 --input 0 --entry
// RUN: %{run} dead_vjp | FileCheck %s --check-prefix=TWO
// RUN: %{run} generic_vjp | FileCheck %s --check-prefix=TWO
// RUN: %{run} operand_vjp | FileCheck %s --check-prefix=TWO
// TWO: tensor<f32> [2]

!t = tensor<f32>
#id = affine_map<() -> ()>

// CHECK-LABEL: func @dead_vjp
// CHECK-NOT:   arith.divf
// CHECK:       return
func.func @dead(%x: !t) -> !t {
  %unused = math.log %x : !t
  %y = arith.addf %x, %x : !t
  return %y : !t
}

// CHECK-LABEL: func @generic_vjp
// CHECK-NOT:   arith.divf
// CHECK:       return
func.func @generic(%x: !t) -> !t {
  %empty = tensor.empty() : !t
  %y:2 = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = []}
      ins(%x : !t) outs(%empty, %empty : !t, !t) {
  ^bb0(%a: f32, %out0: f32, %out1: f32):
    %twice = arith.addf %a, %a : f32
    %log = math.log %a : f32
    linalg.yield %log, %twice : f32, f32
  } -> (!t, !t)
  return %y#1 : !t
}

// CHECK-LABEL: func @operand_vjp
// CHECK-NOT:   arith.divf
// CHECK:       return
func.func @operand(%x: !t) -> !t {
  %log = math.log %x : !t
  %y:2 = act.map %x, %log like [0, 1] : (!t, !t) -> (!t, !t) {
  ^bb0(%a: f32, %b: f32):
    %twice = arith.addf %a, %a : f32
    act.yield %twice, %b : f32, f32
  }
  return %y#0 : !t
}
