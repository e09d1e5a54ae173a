// RUN: act-opt %s --split-input-file --act-generate-vjp | FileCheck %s

!t = tensor<?xbf16>

// CHECK-LABEL: @keeps_clauses_vjp(
// CHECK-NEXT:  %[[DX:.*]] = act.gelu_vjp %arg0, %arg1 approximate(tanh)
// CHECK-NEXT:  return %[[DX]]
func.func @keeps_clauses(%x: !t) -> !t {
  %y = act.gelu %x approximate(tanh) : !t
  return %y : !t
}

// -----

!t = tensor<?xbf16>

// CHECK-LABEL: @recomputes_vjp(
// CHECK-NEXT:  %[[H:.*]] = act.silu %arg1
// CHECK-NEXT:  %[[DH:.*]] = act.gelu_vjp %arg0, %[[H]]
// CHECK-NEXT:  act.silu_vjp %[[DH]], %arg1
func.func @recomputes(%x: !t) -> !t {
  %h = act.silu %x : !t
  %y = act.gelu %h : !t
  return %y : !t
}

// -----

!t = tensor<?xbf16>

// CHECK-LABEL: @adds_uses_vjp(
// CHECK-DAG:   %[[A:.*]] = act.gelu_vjp %arg0, %arg2
// CHECK-DAG:   %[[B:.*]] = act.silu_vjp %arg1, %arg2
// CHECK:       arith.addf %[[B]], %[[A]]
func.func @adds_uses(%x: !t) -> (!t, !t) {
  %a = act.gelu %x : !t
  %b = act.silu %x : !t
  return %a, %b : !t, !t
}

// -----

!t = tensor<?xbf16>

// CHECK-LABEL: @upstream_op_vjp(
// CHECK-NEXT:  act.map %arg0, %arg1 like [1]
// CHECK:       math.cos
func.func @upstream_op(%x: !t) -> !t {
  %y = math.sin %x : !t
  return %y : !t
}

// -----

!t = tensor<?xbf16>

// CHECK-LABEL: @split_vjp(
// CHECK-NEXT:  act.split_vjp %arg0, %arg1, %arg2 layout(interleaved)
func.func @split(%x: !t) -> (!t, !t) {
  %a, %b = act.split %x layout(interleaved) : !t
  return %a, %b : !t, !t
}

// -----

!t = tensor<?xbf16>

// No gradient passes through the op that has no rule, nor to a scalar.
// CHECK-LABEL: @inactive_vjp(
// CHECK-SAME:  -> tensor<?xbf16> {
func.func @inactive(%x: !t, %s: f32) -> !t {
  %alpha = math.tan %s : f32
  %y = act.silu %x, %alpha : (!t, f32) -> !t
  return %y : !t
}

// -----

// An act.map takes no fp8, so such an input is widened first.
// CHECK-LABEL: @dequantize_vjp
// CHECK:       %[[WIDE:.*]] = linalg.generic {{.*}} ins(%arg2 :
// CHECK:       arith.extf
// CHECK:       act.map %arg0, %arg1, %[[WIDE]] like [1]
func.func @dequantize(%scales: tensor<4xf32>, %q: tensor<4xf8E4M3FN>) -> tensor<4xf32> {
  %y = linalg.map ins(%scales, %q : tensor<4xf32>, tensor<4xf8E4M3FN>) outs(%scales : tensor<4xf32>)
      (%scale: f32, %value: f8E4M3FN, %out: f32) {
    %wide = arith.extf %value : f8E4M3FN to f32
    %product = arith.mulf %scale, %wide : f32
    linalg.yield %product : f32
  }
  return %y : tensor<4xf32>
}
