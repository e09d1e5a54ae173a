// A front end's module reaches linalg, and goes on from act's, in act-opt alone.

// RUN: act-opt %s --pass-pipeline='builtin.module(func.func(tosa-to-linalg), \
// RUN:   act-to-linalg-pipeline, transform-interpreter, \
// RUN:   one-shot-bufferize{bufferize-function-boundaries}, convert-linalg-to-loops)' \
// RUN:   | FileCheck %s --implicit-check-not='tensor<'

// CHECK:      scf.forall
// CHECK:        math.absf
// CHECK:      scf.forall
// CHECK:        math.exp

!t = tensor<8x8xf32>

module attributes {transform.with_named_sequence} {
  func.func @f(%x: !t) -> !t {
    %a = tosa.abs %x : (!t) -> !t
    %y = act.silu %a : !t
    return %y : !t
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %maps = transform.structured.match ops{["linalg.generic"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %tiled, %loops = transform.structured.tile_using_forall %maps tile_sizes [2, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
