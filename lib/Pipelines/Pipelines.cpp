//===- Pipelines.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The pass pipelines.
//
//===----------------------------------------------------------------------===//

#include "act/Pipelines/Pipelines.h"

#include "act/Codegen/Passes.h"
#include "act/Conversion/Passes.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::act;

static void addCleanup(OpPassManager &pm) {
  // The canonicalizer takes quadratic time to merge repeated constants.
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void act::buildToKernelsPipeline(OpPassManager &pm, CpuMath math) {
  pm.addPass(createKeepRegionsPass());
  // A function that nothing calls is not held to the limits.
  pm.addPass(createSymbolDCEPass());
  pm.addPass(createCheckLimitsPass());
  // The inliner must not simplify, or ops would be gone before their checks.
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addPass(createSymbolDCEPass());

  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createInsertLaunchChecksPass());
  addCleanup(functions);
  functions.addPass(createLowerAffinePass());
  functions.addPass(createMarkLiveRowsPass());
  functions.addPass(createNormalizeTensorOpsPass());
  functions.addPass(createConvertActToLinalgPass({/*keepsTiles=*/true}));
  functions.addPass(createConvertElementwiseToLinalgPass());
  // Math is settled op by op, before fusion, which then cannot change it.
  if (math == CpuMath::Library) {
    functions.addPass(createExpandPrimitivesPass());
  } else {
    functions.addPass(createApproximatePrimitivesPass());
    functions.addPass(createLegalizeMathPass());
  }
  functions.addPass(createFuseKernelsPass());
  pm.addPass(createBufferizeResultsPass());
  pm.addPass(createCSEPass());
}

static void addSelectTiling(OpPassManager &pm,
                            const GpuPipelineOptions &options) {
  pm.addPass(createSelectTilingPass(
      {options.blockSize, options.vectorBytes, options.unroll, options.tileRows,
       options.tileCols, options.variant, options.schedule, options.wave,
       options.chip}));
}

void act::buildToLinalgPipeline(OpPassManager &pm) {
  pm.addPass(createConvertActToLinalgPass());
  pm.addPass(createExpandPrimitivesPass());
  addCleanup(pm);
}

static void buildToLaunchesPipeline(OpPassManager &pm,
                                    const GpuPipelineOptions &options) {
  buildToKernelsPipeline(pm, CpuMath::Approximate);
  addSelectTiling(pm, options);
  pm.addPass(createTileToGpuPass());
  pm.addNestedPass<func::FuncOp>(createUploadConstantsPass());
}

void act::buildToGpuPipeline(OpPassManager &pm,
                             const GpuPipelineOptions &options) {
  buildToLaunchesPipeline(pm, options);
  addCleanup(pm);
  pm.addPass(createBranchOnRareCasesPass());
}

void act::buildToNvvmPipeline(OpPassManager &pm,
                              const NvvmPipelineOptions &options) {
  buildToGpuHostCodePipeline(pm, options);
  buildKernelsToNvvmPipeline(pm, options);
}

void act::buildToGpuHostCodePipeline(OpPassManager &pm,
                                     const GpuPipelineOptions &options) {
  buildToLaunchesPipeline(pm, options);
  addCleanup(pm.nest<func::FuncOp>());
}

static void finishGpuKernels(OpPassManager &pm) {
  addCleanup(pm.nest<gpu::GPUModuleOp>());
  pm.addNestedPass<gpu::GPUModuleOp>(createBranchOnRareCasesPass());
}

void act::buildKernelsToNvvmPipeline(OpPassManager &pm,
                                     const NvvmPipelineOptions &options) {
  finishGpuKernels(pm);
  pm.addPass(createPrepareForNvvmPass({options.chip}));
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createSCFToControlFlowPass());
  // Keeping a record by which to undo each rewrite takes a third of the time.
  ConvertGpuOpsToNVVMOpsOptions conversion;
  conversion.allowPatternRollback = false;
  kernels.addPass(createConvertGpuOpsToNVVMOps(conversion));
  kernels.addPass(createReconcileUnrealizedCastsPass());
}

void act::buildToCpuKernelsPipeline(OpPassManager &pm, CpuMath math,
                                    int64_t registerBytes) {
  buildToKernelsPipeline(pm, math);
  if (math == CpuMath::Approximate)
    pm.addPass(createLegalizeMathPass({/*hasFastExp2=*/false}));
  pm.addPass(createTileToCpuPass({registerBytes}));
  addCleanup(pm);
  pm.addPass(createBranchOnRareCasesPass());
}

void act::buildEmulationPipeline(OpPassManager &pm) {
  finishGpuKernels(pm);
  pm.addPass(createEmulateGpuPass());
  pm.addPass(createLegalizeMathPass({/*hasFastExp2=*/false}));
}

void act::buildHostToLLVMPipeline(OpPassManager &pm, CpuMath math) {
  if (math == CpuMath::Library) {
    pm.addPass(math::createMathExpandOpsPass({{"rsqrt", "fpowi"}}));
    pm.addPass(createConvertMathToLibmPass());
  }
  // The bf16 instructions of some CPUs flush subnormals, so none are used.
  pm.addPass(createExpandNarrowingPass());
  arith::ArithExpandOpsPassOptions expansion;
  expansion.includeBf16 = true;
  pm.addPass(arith::createArithExpandOpsPass(expansion));
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void act::buildOptionCheckPipeline(OpPassManager &pm,
                                   const NvvmPipelineOptions &options) {
  addSelectTiling(pm, options);
}

void act::registerPipelines() {
  PassPipelineRegistration<>(
      "act-to-linalg-pipeline",
      "Lower act ops to upstream dialects, for another compiler",
      buildToLinalgPipeline);
  PassPipelineRegistration<GpuPipelineOptions>(
      "act-to-gpu-pipeline", "Lower to gpu.func and gpu.launch_func",
      [](OpPassManager &pm, const GpuPipelineOptions &options) {
        buildToGpuPipeline(pm, options);
        pm.addPass(createDropAnnotationsPass());
      });
  PassPipelineRegistration<NvvmPipelineOptions>(
      "act-to-nvvm-pipeline", "Lower to NVVM inside a gpu.module",
      [](OpPassManager &pm, const NvvmPipelineOptions &options) {
        buildToNvvmPipeline(pm, options);
        pm.addPass(createDropAnnotationsPass());
      });
  PassPipelineRegistration<>(
      "act-to-cpu-pipeline", "Lower to the LLVM dialect, vectorised",
      [](OpPassManager &pm) {
        buildToCpuKernelsPipeline(pm, CpuMath::Approximate);
        buildHostToLLVMPipeline(pm, CpuMath::Approximate);
        pm.addPass(createDropAnnotationsPass());
      });
}
