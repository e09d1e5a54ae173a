// A shuffle becomes a call that names the lane to read from.

// RUN: act-opt %s --act-emulate-gpu | FileCheck %s --implicit-check-not=gpu.shuffle

gpu.module @kernels {
  // CHECK: func.func @shuffles(%[[BITS:[^:]*]]: i32, %[[OFFSET:[^:]*]]: i32
  gpu.func @shuffles(%bits: i32, %offset: i32) kernel {
    %width = arith.constant 32 : i32
    // CHECK: %[[LANE:.*]] = arith.xori %[[OFFSET]],
    // CHECK: %[[OTHER:.*]] = call @act.emulator.shuffle(%[[BITS]], %[[LANE]])
    %other, %0 = gpu.shuffle xor %bits, %offset, %width : i32
    // CHECK: call @act.emulator.shuffle(%[[OTHER]], %[[OFFSET]])
    %chosen, %1 = gpu.shuffle idx %other, %offset, %width : i32
    gpu.return
  }
}
