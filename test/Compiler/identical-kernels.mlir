// Functions that compute the same share their kernels.

// RUN: act-compile %s --emit=ptx -o - \
// RUN:   | FileCheck %s --implicit-check-not=".entry same_"
// CHECK: .entry first_flat
// CHECK: .entry other_flat

// RUN: act-opt %s --act-to-cpu-pipeline \
// RUN:   | FileCheck %s --check-prefix=CPU --implicit-check-not=@same_vector
// CPU: llvm.func @same(
// CPU: llvm.call @first_vector
// CPU: llvm.func @other(
// CPU: llvm.call @other_vector

func.func @first(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = act.gelu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}

func.func @same(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = act.gelu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}

func.func @other(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = act.gelu %x approximate(tanh) : tensor<?xbf16>
  return %y : tensor<?xbf16>
}
