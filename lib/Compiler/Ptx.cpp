//===- Ptx.cpp ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Translates kernels in the NVVM dialect to PTX.
//
//===----------------------------------------------------------------------===//

#include "Ptx.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::act;

/// Runs LLVM's usual passes without its vectorizers. They would put the same
/// step of all elements side by side, and so run out of predicate registers.
static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
}

FailureOr<NvptxModule> act::translateToNvptx(gpu::GPUModuleOp module) {
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> ir = translateModuleToLLVMIR(module, *context);
  if (!ir)
    return failure();
  auto target = cast<NVVM::NVVMTargetAttr>(module.getTargetsAttr()[0]);
  ir->setTargetTriple(llvm::Triple(target.getTriple()));
  return NvptxModule{std::move(context), std::move(ir), target.getChip().str(),
                     target.getFeatures().str()};
}

actrt::Result<std::string> act::compileToPtx(NvptxModule module) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });

  llvm::Module &ir = *module.ir;
  const llvm::Triple &triple = ir.getTargetTriple();
  std::string message;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, message);
  if (!target)
    return actrt::Error{message};
  llvm::TargetOptions options;
  // Keeps ptxas too from fusing a product and a sum that round separately.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::unique_ptr<llvm::TargetMachine> machine(target->createTargetMachine(
      triple, module.chip, module.features, options, std::nullopt));

  ir.setDataLayout(machine->createDataLayout());
  optimize(ir, *machine);
  for (const llvm::Function &function : ir)
    if (function.isDeclaration() && !function.isIntrinsic())
      return actrt::Error{"a kernel calls '" + function.getName().str() +
                          "', which no driver provides"};

  SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return actrt::Error{"this build of LLVM cannot write PTX"};
  passes.run(ir);
  return std::string(ptx);
}
