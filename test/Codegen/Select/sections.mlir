// RUN: act-opt %s --act-insert-launch-checks | %select=chip=sm_90 \
// RUN:   | FileCheck %s --implicit-check-not=tiny_rows

!x = tensor<?x?xbf16>
!w = tensor<?xbf16>

// A thread has one vector of each half of a head, and two of the whole. Its team shrinks with the
// head, so short heads need no variant of their own.
// CHECK-LABEL: @head
// CHECK:       <"narrow_rows" use <team = warp, {{.*}} section_vectors = [1, 2]>>
// CHECK:       <"rows" use <team = block, {{.*}} section_vectors = [1, 2]>>
func.func @head(%x: !x, %w: !w, %cos: !x, %sin: !x) -> !x {
  %n = act.rms_norm %x, %w : (!x, !w) -> !x
  %y = act.rope %n, %cos, %sin layout(halves) : (!x, !x, !x) -> !x
  return %y : !x
}

// The teams of a gradient all run at once, so their registers and their wave go together.
// CHECK-LABEL: @gradient
// CHECK:       wave <columns = 6144,
// CHECK-NEXT:  <"narrow_rows" {{.*}} registers = 168
func.func @gradient(%dy: !x, %x: !x, %w: !w, %cos: !x, %sin: !x) -> (!x, !w) {
  %dn = act.rope %dy, %cos, %sin layout(halves) : (!x, !x, !x) -> !x
  %dx, %dw = act.rms_norm_vjp %dn, %x, %w : (!x, !x, !w) -> (!x, !w)
  return %dx, %dw : !x, !w
}

!x64 = tensor<?x?xf64>
!w64 = tensor<?xf64>

// CHECK-LABEL: @heavy_gradient
// CHECK:       wave <columns = 4096,
// CHECK-NEXT:  <"narrow_rows" {{.*}} registers = 255
func.func @heavy_gradient(%dy: !x64, %x: !x64, %w: !w64, %cos: !x64, %sin: !x64) -> (!x64, !w64) {
  %dn = act.rope %dy, %cos, %sin layout(halves) : (!x64, !x64, !x64) -> !x64
  %dx, %dw = act.rms_norm_vjp %dn, %x, %w : (!x64, !x64, !w64) -> (!x64, !w64)
  return %dx, %dw : !x64, !w64
}
