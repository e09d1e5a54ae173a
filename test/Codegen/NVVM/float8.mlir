// From sm_89 on, one instruction rounds to fp8. Before, integer arithmetic does.

// DEFINE: %{compile} = act-compile %s --emit=ptx
// RUN: %{compile} --options chip=sm_80 -o - \
// RUN:   | FileCheck %s --check-prefix=SOFTWARE --implicit-check-not=e4m3 --implicit-check-not=e5m2
// RUN: %{compile} --options chip=sm_89 -o - | FileCheck %s
// RUN: %{compile} --options chip=sm_90 -o - | FileCheck %s

// SOFTWARE: .target sm_80
// CHECK-DAG: cvt.rn.satfinite.e4m3x2.f32
// CHECK-DAG: cvt.rn.satfinite.e5m2x2.f32

!x = tensor<?xbf16>

func.func @f(%x: !x, %scale: f32) -> (tensor<?xf8E4M3FN>, tensor<?xf8E5M2>) {
  %q = act.quantize %x, %scale : (!x, f32) -> tensor<?xf8E4M3FN>
  %r = act.quantize %x, %scale : (!x, f32) -> tensor<?xf8E5M2>
  return %q, %r : tensor<?xf8E4M3FN>, tensor<?xf8E5M2>
}
