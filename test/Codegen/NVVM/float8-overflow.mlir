// The instruction that rounds to fp8 saturates, and arith.truncf does not.

// RUN: act-compile %s --emit=ptx --options chip=sm_90 -o - \
// RUN:   | FileCheck %s --implicit-check-not=satfinite

// CHECK: .target sm_90
func.func @f(%x: tensor<?xf32>) -> tensor<?xf8E5M2> {
  %y = arith.truncf %x : tensor<?xf32> to tensor<?xf8E5M2>
  return %y : tensor<?xf8E5M2>
}
