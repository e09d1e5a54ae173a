// Upstream passes may inline, merge, hoist and erase act ops.

// RUN: act-opt %s --inline --cse --loop-invariant-code-motion | FileCheck %s

func.func private @activate(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = act.gelu %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @loop
// CHECK:       %[[Y:.*]] = act.gelu %arg0
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    %[[NEXT:.*]] = act.modulate %{{.*}}, %[[Y]], %[[Y]]
// CHECK-NEXT:    scf.yield %[[NEXT]]
func.func @loop(%x: tensor<?xf32>, %from: index, %to: index, %step: index) -> tensor<?xf32> {
  %result = scf.for %i = %from to %to step %step iter_args(%h = %x) -> tensor<?xf32> {
    %called = func.call @activate(%x) : (tensor<?xf32>) -> tensor<?xf32>
    %same = act.gelu %x : tensor<?xf32>
    %unused = act.layer_norm_vjp %h, %h : tensor<?xf32>
    %next = act.modulate %h, %called, %same : tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %result : tensor<?xf32>
}
