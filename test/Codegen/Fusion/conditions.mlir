// The statistics of a rescaled row are taken only where a row needs them.

// RUN: act-opt %s --convert-act-to-linalg --act-approximate-primitives \
// RUN:     --act-legalize-math --act-fuse-kernels \
// RUN:   | FileCheck %s --implicit-check-not=act.reduce

!x = tensor<?x?xbf16>

// CHECK-LABEL:   @rms_norm
// CHECK:         act.reduce row %{{[0-9]+}} from
// CHECK-COUNT-2: act.reduce row %{{[0-9]+}} when
func.func @rms_norm(%x: !x) -> !x {
  %y = act.rms_norm %x : !x
  return %y : !x
}

// CHECK-LABEL: @no_square_of_f16_overflows
// CHECK:       act.reduce row %{{[0-9]+}} from
func.func @no_square_of_f16_overflows(%x: tensor<?xf16>) -> tensor<?xf16> {
  %y = act.rms_norm %x : tensor<?xf16>
  return %y : tensor<?xf16>
}

// CHECK-LABEL:   @vjp_shares_the_statistics
// CHECK-COUNT-2: act.reduce row %{{[0-9]+}} from
// CHECK-COUNT-4: act.reduce row %{{[0-9]+}} when
// CHECK-COUNT-2: act.reduce row %{{[0-9]+}} from
func.func @vjp_shares_the_statistics(%dy: !x, %x: !x) -> (!x, !x) {
  %y = act.layer_norm %x : !x
  %dx = act.layer_norm_vjp %dy, %x : !x
  return %y, %dx : !x, !x
}
