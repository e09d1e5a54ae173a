// A norm in f32 asks for later rows while it works on its own. One that unpacks does not.

// RUN: act-compile %s --emit=ptx --options chip=sm_90 -o %t
// RUN: FileCheck %s --check-prefix=PLAIN < %t
// RUN: FileCheck %s --check-prefix=GRADIENT < %t
// RUN: FileCheck %s --check-prefix=UNPACKS < %t

!x = tensor<?x?xf32>
!weight = tensor<?xf32>

// PLAIN: .entry plain_rows_1x2(
// PLAIN: ld.global
// PLAIN-NOT: bar.sync
// PLAIN: prefetch.global.L2
// PLAIN: .entry plain_rows_1x4(
func.func @plain(%x: !x) -> !x {
  %y = act.layer_norm %x : !x
  return %y : !x
}

// GRADIENT: .entry gradient_looping_rows_1x2(
// GRADIENT: bar.sync
// GRADIENT-NOT: .entry
// GRADIENT: prefetch.global.L2
// GRADIENT-NOT: .entry
// GRADIENT: st.global
func.func @gradient(%dy: !x, %x: !x, %weight: !weight) -> (!x, !weight) {
  %dx, %dweight = act.rms_norm_vjp %dy, %x, %weight
      : (!x, !x, !weight) -> (!x, !weight)
  return %dx, %dweight : !x, !weight
}

// UNPACKS: .entry unpacks_rows_2x2(
// UNPACKS: ld.global
// UNPACKS-NOT: prefetch
// UNPACKS: .entry
func.func @unpacks(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = act.layer_norm %x : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
