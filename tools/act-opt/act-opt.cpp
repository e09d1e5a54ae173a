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
#include "Common/OutputFiles.h"
#include "act/Codegen/Passes.h"
#include "act/Registration.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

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

/// Upstream's driver empties its output first, and removes it after an error,
/// even if it is the input.
static LogicalResult optimizeToFile(StringRef inputPath, StringRef outputPath,
                                    DialectRegistry &registry) {
  auto report = [](const actrt::Status &status) {
    if (!status.ok())
      llvm::errs() << status.error().message << '\n';
    return success(status.ok());
  };
  actrt::Error error;
  auto input = openInputFile(inputPath, &error.message);
  if (!input)
    return report(error);
  act::tool::OutputFiles output;
  std::string contents;
  llvm::raw_string_ostream stream(contents);
  if (failed(report(output.add(outputPath))) ||
      failed(MlirOptMain(stream, std::move(input), registry,
                         MlirOptMainConfig::createFromCLOptions())))
    return failure();
  return report(
      output.write([&](size_t, llvm::raw_ostream &os) { os << contents; }));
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
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "act optimizer driver\n", registry);
  if (output == "-")
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM init(argc, argv);
  return asMainReturnCode(optimizeToFile(input, output, registry));
}
