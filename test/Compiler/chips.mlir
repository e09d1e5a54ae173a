// For each chip, the PTX's version and target have every instruction in it.

// REQUIRES: ptxas
// The sanitizers would take minutes over the same PTX.
// UNSUPPORTED: sanitizers
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python %S/Inputs/check_every_chip.py %s | FileCheck %s
// CHECK: sm_80 is checked

!h = tensor<8xf16>
!b = tensor<8xbf16>
!s = tensor<8xf32>
!d = tensor<8xf64>

func.func @conversions(%h: !h, %b: !b, %d: !d) -> (!h, !b, !h, !b, !d) {
  %0 = act.gelu %b : (!b) -> !h
  %1 = act.silu %h : (!h) -> !b
  %2 = arith.truncf %d : !d to !h
  %3 = arith.truncf %d : !d to !b
  %4 = arith.extf %b : !b to !d
  return %0, %1, %2, %3, %4 : !h, !b, !h, !b, !d
}

func.func @arithmetic(%h: !h, %b: !b, %s: !s, %d: !d) -> (!h, !b, !s, !d) {
  %negated = arith.negf %h : !h
  %0 = arith.maximumf %negated, %h : !h
  %product = arith.mulf %b, %b : !b
  %sum = arith.addf %product, %b : !b
  %size = math.absf %sum : !b
  %1 = arith.minimumf %size, %b : !b
  %2 = act.golu_vjp %s, %s : !s
  %exp = math.exp %d : !d
  %3 = arith.maximumf %exp, %d : !d
  return %0, %1, %2, %3 : !h, !b, !s, !d
}

func.func @float8(%x: !b, %scale: f32) -> (tensor<8xf8E4M3FN>, tensor<8xf8E5M2>) {
  %0 = act.quantize %x, %scale : (!b, f32) -> tensor<8xf8E4M3FN>
  %1 = act.quantize %x, %scale : (!b, f32) -> tensor<8xf8E5M2>
  return %0, %1 : tensor<8xf8E4M3FN>, tensor<8xf8E5M2>
}

func.func @rows_and_sums(%x: tensor<64x512xbf16>, %weight: tensor<512xbf16>) -> tensor<512xbf16> {
  %dweight = act.rms_norm_vjp %x, %x, %weight wrt [1]
      : (tensor<64x512xbf16>, tensor<64x512xbf16>, tensor<512xbf16>) -> tensor<512xbf16>
  return %dweight : tensor<512xbf16>
}
