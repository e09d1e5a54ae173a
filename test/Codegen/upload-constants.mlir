// RUN: act-opt %s --act-to-gpu-pipeline | FileCheck %s
// RUN: act-opt %s --act-to-nvvm-pipeline -o %t
// RUN: FileCheck %s < %t
// RUN: act-opt %t --act-upload-constants | diff %t -

// Upstream's passes make calls of the copy.
// RUN: mlir-opt %t --gpu-module-to-binary=format=isa --convert-scf-to-cf --gpu-async-region \
// RUN:     --expand-strided-metadata --lower-affine --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM
// LLVM: call ptr @mgpuMemAlloc(
// LLVM: call void @mgpuMemcpy({{.*}}@f_constant
// LLVM: call void @mgpuLaunchKernel(

// Act's runtime gets a constant, and needs no workspace for it.
// RUN: act-compile %s -o - | FileCheck %s --check-prefix=ARTIFACT
// ARTIFACT-DAG: "temporaries": []
// ARTIFACT-DAG: 0000803f00000040

// Nothing but the copy uses the host's memory.
// CHECK:     %[[HOST:.*]] = memref.get_global @f_constant
// CHECK:     %[[COPY:.*]] = gpu.alloc
// CHECK:     gpu.memcpy %[[COPY]], %[[HOST]]
// CHECK-NOT: %[[HOST]]{{[ ,]}}
// CHECK:     gpu.dealloc %[[COPY]]
func.func @f(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %scale = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %y = act.modulate %x, %scale : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
