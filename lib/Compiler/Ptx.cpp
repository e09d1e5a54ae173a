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

/// Those of LLVM's usual passes that change what ptxas makes of a kernel. The
/// others would double the time, since a kernel is one function, mostly without
/// branches, and each pass walks all of it. The vectorizers would even put the
/// same step of all elements side by side, and run out of predicate registers.
static constexpr StringLiteral kPasses =
    "function(nvvm-intr-range,sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,reassociate,loop-mssa(loop-rotate,licm),"
    "loop(indvars,loop-deletion,loop-unroll-full),gvn,loop-unroll<O2>,"
    "aggressive-instcombine,constraint-elimination,bdce,speculative-execution,"
    "instcombine<no-verify-fixpoint>,simplifycfg),"
    "cgscc(function-attrs),globaldce";

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::PassBuilder builder(&machine);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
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
