//===- act-opt.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The optimizer driver: `mlir-opt` with the act dialect, its passes, and the
// upstream passes that its pipelines use or lead to.
//
//===----------------------------------------------------------------------===//

#include "Common/Mains.h"
#include "act/Codegen/Passes.h"
#include "act/Registration.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

static void registerUpstreamPasses() {
  registerTransformsPasses();
  arith::registerArithExpandOpsPass();
  memref::registerExpandStridedMetadataPass();
  memref::registerResolveRankedShapeTypeResultDimsPass();
  registerConvertElementwiseToLinalgPass();
  registerConvertGpuOpsToNVVMOps();
  registerConvertToLLVMPass();
  registerGpuModuleToBinaryPass();
  registerLinalgElementwiseOpFusionPass();
  registerLinalgGeneralizeNamedOpsPass();
  registerLowerAffinePass();
  registerReconcileUnrealizedCastsPass();
  registerSCFToControlFlowPass();
}

int act::tool::optMain(int argc, char **argv) {
  registerUpstreamPasses();
  act::registerPasses();

  DialectRegistry registry;
  act::registerDialects(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);

  llvm::cl::opt<bool> remarks(
      "remarks", llvm::cl::desc("Say what was fused and how it was tiled"),
      llvm::cl::callback([](const bool &isSet) {
        if (isSet)
          llvm::cl::getRegisteredOptions()["remarks-filter"]->addOccurrence(
              0, "remarks-filter", act::kRemarkCategory);
      }));
  return asMainReturnCode(
      MlirOptMain(argc, argv, "act optimizer driver\n", registry));
}
