// RUN: act-opt %s --split-input-file --act-prepare-for-nvvm=chip=sm_90 --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK: gpu.module @kernels [#nvvm.target<{{.*}}chip = "sm_90"
gpu.module @kernels {
  func.func @instructions(%x: f32) -> f32 {
    // CHECK: llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"
    %0 = math.exp2 %x fastmath<afn> : f32
    // CHECK: llvm.call_intrinsic "llvm.sqrt"
    %1 = math.sqrt %0 : f32
    %one = arith.constant 1.0 : f32
    // CHECK: nvvm.rcp.approx.ftz.f
    %2 = arith.divf %one, %1 fastmath<afn> : f32
    // CHECK: arith.divf
    %3 = arith.divf %one, %2 : f32
    return %3 : f32
  }
}

// -----

gpu.module @kernels {
  func.func @library(%x: f32) -> f32 {
    // expected-error @+1 {{would become a libdevice call; run --act-legalize-math first}}
    %y = math.exp2 %x : f32
    return %y : f32
  }
}
