// Where regions begin and end.

// RUN: act-opt %s --split-input-file --act-outline-regions 2> /dev/null | FileCheck %s

!t = tensor<4x4xf32>

// A path through the host cuts a stretch. Equal stretches share a function.
// CHECK:       func.func private @region_0(%[[X:.*]]: tensor<4x4xf32>) -> tensor<4x4xf32> attributes {act.region}
// CHECK-NEXT:    act.gelu %[[X]]
// CHECK:       func.func private @region_1
// CHECK-NEXT:    arith.addf
// CHECK-NEXT:    act.silu
// CHECK-NOT:   act.region
// CHECK-LABEL: @residual
// CHECK-NEXT:    %[[A:.*]] = call @region_0(%arg0)
// CHECK-NEXT:    %[[H:.*]] = linalg.matmul ins(%[[A]]
// CHECK-NEXT:    call @region_1(%[[A]], %[[H]])
// CHECK-LABEL: @again
// CHECK-NEXT:    call @region_0
func.func @residual(%x: !t, %w: !t) -> !t {
  %a = act.gelu %x : !t
  %h = linalg.matmul ins(%a, %w : !t, !t) outs(%w : !t) -> !t
  %s = arith.addf %a, %h : !t
  %y = act.silu %s : !t
  return %y : !t
}
func.func @again(%x: !t) -> !t {
  %a = act.gelu %x : !t
  return %a : !t
}

// -----

!t = tensor<4x4xf32>

// The host's use of an early result waits for the whole region.
// CHECK-LABEL: @early_user
// CHECK-NEXT:    %[[R:.*]]:2 = call @region_0(%arg0)
// CHECK-NEXT:    linalg.matmul ins(%[[R]]#0
func.func @early_user(%x: !t) -> (!t, !t) {
  %a = act.gelu %x : !t
  %h = linalg.matmul ins(%a, %x : !t, !t) outs(%x : !t) -> !t
  %b = math.exp %a : !t
  return %h, %b : !t, !t
}

// What only one region needs joins it, however early it could be computed.
// CHECK-LABEL: @early_operand
// CHECK-NEXT:    linalg.matmul
// CHECK-NEXT:    call @region_1
// CHECK-NEXT:    return
func.func @early_operand(%x: !t, %s: !t) -> !t {
  %scale = math.exp %s : !t
  %h = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %y = arith.mulf %h, %scale : !t
  return %y : !t
}

// So it does if it has a sibling.
// CHECK-LABEL: @early_siblings
// CHECK-COUNT-2: call
// CHECK-NOT:     call
func.func @early_siblings(%x: !t, %s: !t) -> !t {
  %first = math.sin %s : !t
  %second = math.cos %s : !t
  %h = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %a = arith.mulf %h, %first : !t
  %g = linalg.matmul ins(%a, %x : !t, !t) outs(%x : !t) -> !t
  %y = arith.mulf %g, %second : !t
  return %y : !t
}

// Readers of one tensor are one region, unless the host would have to wait.
// CHECK-LABEL: @siblings
// CHECK-NEXT:    :2 = call
// CHECK-NEXT:    linalg.matmul
// CHECK-NEXT:    call
func.func @siblings(%x: !t) -> (!t, !t) {
  %a = math.sin %x : !t
  %b = math.cos %x : !t
  %h = linalg.matmul ins(%a, %b : !t, !t) outs(%x : !t) -> !t
  %c = math.exp %x : !t
  return %h, %c : !t, !t
}

// -----

// Views and splats are copied in, a last transpose is stored at once, and the
// weights stay outside.
// CHECK:       @region_0(%[[X:.*]]: tensor<4x4xf32>, %[[B:.*]]: tensor<2xf32>) -> tensor<2x4xf32>
// CHECK-DAG:     tensor.extract_slice %[[X]]
// CHECK-DAG:     linalg.broadcast ins(%[[B]]
// CHECK-DAG:     dense<5.0
// CHECK:         linalg.transpose
// CHECK-LABEL: @views
// CHECK-NEXT:    dense<[1.0
// CHECK-NEXT:    %[[HALF:.*]] = tensor.extract_slice
// CHECK-NEXT:    %[[Y:.*]] = call @region_0
// CHECK-NEXT:    return %[[Y]], %[[HALF]]
!half = tensor<4x2xf32>
func.func @views(%x: tensor<4x4xf32>) -> (tensor<2x4xf32>, !half) {
  %bias = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %five = arith.constant dense<5.0> : !half
  %half = tensor.extract_slice %x[0, 2] [4, 2] [1, 1] : tensor<4x4xf32> to !half
  %e = tensor.empty() : !half
  %b = linalg.broadcast ins(%bias : tensor<2xf32>) outs(%e : !half) dimensions = [0]
  %s = math.fma %half, %five, %b : !half
  %f = tensor.empty() : tensor<2x4xf32>
  %y = linalg.transpose ins(%s : !half) outs(%f : tensor<2x4xf32>) permutation = [1, 0]
  return %y, %half : tensor<2x4xf32>, !half
}

// -----

!t = tensor<4x4xf32>

// CHECK-LABEL: @control_flow
// CHECK:         scf.for
// CHECK-NEXT:      linalg.matmul
// CHECK-NEXT:      func.call @region_0
// CHECK-NEXT:      scf.if
// CHECK-NEXT:        func.call @region_1
// CHECK:         ^bb1:
// CHECK-NEXT:      call @region_1
func.func @control_flow(%x: !t, %n: index, %c: i1) -> !t {
  %two = arith.constant dense<2.0> : !t
  %r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> !t {
    %h = linalg.matmul ins(%a, %x : !t, !t) outs(%x : !t) -> !t
    %m = arith.mulf %h, %two : !t
    %y = scf.if %c -> !t {
      %g = act.gelu %m : !t
      scf.yield %g : !t
    } else {
      scf.yield %m : !t
    }
    scf.yield %y : !t
  }
  cf.br ^last
^last:
  %z = act.gelu %r : !t
  return %z : !t
}

// -----

!t = tensor<4xi32>
func.func private @check(!t)

// What follows a side effect stays behind it.
// CHECK-LABEL: @guarded
// CHECK-NEXT:    call @region_0
// CHECK-NEXT:    call @check
// CHECK-NEXT:    call @region_1
func.func @guarded(%x: !t) -> !t {
  %d = arith.muli %x, %x : !t
  call @check(%d) : (!t) -> ()
  %q = arith.divsi %x, %d : !t
  return %q : !t
}

// -----

!t = tensor<?xf32>

// The extent of an intermediate comes from elsewhere, so it is no result. A
// size is an i64, and any other i64 keeps all its bits as a tensor.
// CHECK:       @region_0(%{{.*}}: tensor<?xf32>, %{{.*}}: tensor<i64>, %{{.*}}: i64) -> tensor<?xf32>
// CHECK-LABEL: @scalars
// CHECK:         tensor.dim %arg0
// CHECK:         cf.assert
// CHECK:         call @region_0
func.func @scalars(%x: !t, %seed: i64, %flag: i1) -> !t {
  %c0 = arith.constant 0 : index
  %a = act.gelu %x : !t
  %n = tensor.dim %a, %c0 : !t
  %some = arith.cmpi ne, %n, %c0 : index
  cf.assert %some, "empty"
  %e = tensor.empty(%n) : !t
  %y = linalg.map ins(%a : !t) outs(%e : !t) (%in: f32, %out: f32) {
    %f = arith.sitofp %seed : i64 to f32
    %s = arith.select %flag, %in, %f : f32
    linalg.yield %s : f32
  }
  return %y : !t
}
