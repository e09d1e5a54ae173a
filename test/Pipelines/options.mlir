// Each option changes the kernel.

// RUN: act-opt %s --act-to-gpu-pipeline=block-size=96 | FileCheck %s --check-prefix=BLOCK
// BLOCK: threads in (%c96, %c1, %c1)

// RUN: act-opt %s --act-to-gpu-pipeline=vector-bytes=8 \
// RUN:   | FileCheck %s --check-prefix=VECTOR --implicit-check-not='vector<8xbf16>'
// VECTOR: vector<4xbf16>

// RUN: act-opt %s --act-to-gpu-pipeline=unroll=1 | grep -c vector.load > %t.1
// RUN: act-opt %s --act-to-gpu-pipeline=unroll=3 | grep -c vector.load > %t.3
// RUN: not cmp %t.1 %t.3

// RUN: act-opt %s --act-to-gpu-pipeline="tile-rows=8 tile-cols=64" -o %t.tile
// RUN: act-opt %s --act-to-gpu-pipeline="tile-rows=16 tile-cols=64" -o %t.rows
// RUN: act-opt %s --act-to-gpu-pipeline="tile-rows=8 tile-cols=128" -o %t.cols
// RUN: not cmp %t.tile %t.rows
// RUN: not cmp %t.tile %t.cols

// RUN: act-opt %s --act-to-nvvm-pipeline=chip=sm_90 | FileCheck %s --check-prefix=CHIP
// CHIP: chip = "sm_90"

func.func @f(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = act.silu %x : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
