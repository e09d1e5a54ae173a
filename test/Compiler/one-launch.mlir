// A call, act ops and arith ops become one kernel.

// RUN: act-run %s --device=emulated --remarks --input random:4x64 --input random:1x64 2>&1 \
// RUN:   | FileCheck %s

// CHECK:     remark: launch
// CHECK-NOT: remark: launch

!t = tensor<?x?xbf16>
!row = tensor<1x?xbf16>

func.func private @square(%x: !t) -> !t {
  %y = arith.mulf %x, %x : !t
  return %y : !t
}

func.func @f(%x: !t, %scale: !row) -> !t {
  %0 = act.modulate %x, %scale : (!t, !row) -> !t
  %1 = act.gelu %0 : !t
  %2 = call @square(%1) : (!t) -> !t
  return %2 : !t
}
