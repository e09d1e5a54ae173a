// From sm_90 on, a kernel waits for its predecessor by itself, and only then loads.
// It never lets its successor start, which might read before it waits.

// RUN: act-compile %s --emit=ptx --options chip=sm_90 -o - | FileCheck %s \
// RUN:   --implicit-check-not=launch_dependents
// RUN: act-compile %s --emit=ptx --options chip=sm_89 -o - | FileCheck %s --check-prefix=OLDER \
// RUN:   --implicit-check-not=griddepcontrol

// CHECK:     .entry f_spread_v4
// CHECK-NOT: ld.global
// CHECK:     griddepcontrol.wait
// CHECK:     .entry f_flat
// CHECK-NOT: ld.global
// CHECK:     griddepcontrol.wait
// CHECK:     ld.global

// OLDER: ld.global
func.func @f(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = act.gelu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}
