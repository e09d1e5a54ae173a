// Blackwell rounds to fp4 in one instruction, and other chips in software.

// DEFINE: %{compile} = act-compile %s --emit=ptx -o -
// RUN: %{compile} --options chip=sm_100a | FileCheck %s --check-prefixes=CHECK,CHIP
// RUN: %{compile} --options chip=sm_100f | FileCheck %s --check-prefixes=CHECK,CHIP
// RUN: %{compile} --options chip=sm_120a | FileCheck %s --check-prefixes=CHECK,CHIP
// RUN: %{compile} --options chip=sm_100 | FileCheck %s --implicit-check-not=e2m1

// CHECK-LABEL: .entry gate_wide_groups(
// CHECK:       cvt.rn.satfinite.e4m3x2.f32
// CHIP:        cvt.rn.satfinite.e2m1x2.f32
// CHECK:       st.global.{{b64|v2.b32}}

!x = tensor<?x?xbf16>
!head = tensor<?x?x128xbf16>

func.func @gate(%gate: !x, %up: !x, %scale: f32)
    -> (tensor<?x?xf4E2M1FN>, tensor<?xf8E4M3FN>) {
  %y = act.silu_mul %gate, %up : !x
  %q, %s = act.quantize %y, %scale group(16)
      : (!x, f32) -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>)
  %t = act.tile_scales %s layout(swizzled) : tensor<?x?xf8E4M3FN> -> tensor<?xf8E4M3FN>
  return %q, %t : tensor<?x?xf4E2M1FN>, tensor<?xf8E4M3FN>
}

func.func @norm(%x: !x, %residual: !x, %weight: tensor<?xbf16>)
    -> (!x, tensor<?x?xf4E2M1FN>, tensor<?xf8E8M0FNU>) {
  %sum = arith.addf %x, %residual : !x
  %y = act.rms_norm %sum, %weight : (!x, tensor<?xbf16>) -> !x
  %q, %s = act.quantize %y group(32)
      : (!x) -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>)
  %t = act.tile_scales %s layout(swizzled) : tensor<?x?xf8E8M0FNU> -> tensor<?xf8E8M0FNU>
  return %sum, %q, %t : !x, tensor<?x?xf4E2M1FN>, tensor<?xf8E8M0FNU>
}

func.func @rope(%x: !head, %cos: tensor<?x1x128xbf16>, %sin: tensor<?x1x128xbf16>)
    -> (tensor<?x?x128xf8E4M3FN>, tensor<?x?x1x4xf8E8M0FNU>) {
  %y = act.rope %x, %cos, %sin layout(halves)
      : (!head, tensor<?x1x128xbf16>, tensor<?x1x128xbf16>) -> !head
  %q, %s = act.quantize %y group(32)
      : (!head) -> (tensor<?x?x128xf8E4M3FN>, tensor<?x?x4xf8E8M0FNU>)
  %t = act.tile_scales %s layout(packed)
      : tensor<?x?x4xf8E8M0FNU> -> tensor<?x?x1x4xf8E8M0FNU>
  return %q, %t : tensor<?x?x128xf8E4M3FN>, tensor<?x?x1x4xf8E8M0FNU>
}
