//===- HostObject.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles a kernel to an object file for this machine.
//
//===----------------------------------------------------------------------===//

#include "HostObject.h"

#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::act;

static actrt::Error toError(llvm::Error error) {
  return {"cannot compile for this machine: " +
          llvm::toString(std::move(error))};
}

const llvm::orc::JITTargetMachineBuilder &act::getHost() {
  // Never destroyed, because a thread may compile while the process exits.
  static const auto &host = *[] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto *builder = new llvm::orc::JITTargetMachineBuilder(
        llvm::Triple(llvm::sys::getProcessTriple()));
    builder->setCPU(llvm::sys::getHostCPUName().str());
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      builder->getFeatures().AddFeature(feature.first(), feature.second);
    // These flush subnormals, and LLVM uses them even to move a bf16.
    if (builder->getTargetTriple().isX86())
      builder->addFeatures({"-avx512bf16", "-avxneconvert"});
    builder->setRelocationModel(llvm::Reloc::PIC_);
    builder->setCodeModel(llvm::CodeModel::Small);
    builder->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return builder;
  }();
  return host;
}

int64_t act::getHostRegisterBytes() {
  auto has = [](StringRef feature) {
    return llvm::is_contained(getHost().getFeatures().getFeatures(), feature);
  };
  if (has("+avx512f"))
    return 64;
  return has("+avx") ? 32 : 16;
}

std::string act::getPackedName(StringRef kernel) {
  return (kernel + ".packed").str();
}

/// Returns a module with `kernel` and just the symbols that it uses.
static OwningOpRef<ModuleOp> extractKernel(ModuleOp all, StringRef kernel) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(all.getLoc());
  func::FuncOp function = all.lookupSymbol<func::FuncOp>(kernel).clone();
  function.setPublic();
  module->push_back(function);
  std::optional<SymbolTable::UseRange> uses =
      SymbolTable::getSymbolUses(&function.getBody());
  for (const SymbolTable::SymbolUse &use : *uses)
    if (!module->lookupSymbol(use.getSymbolRef()))
      module->push_back(all.lookupSymbol(use.getSymbolRef())->clone());
  return module;
}

/// Adds a `PackedFunction` that calls `kernel`, and is the only way in.
static void addPackedFunction(llvm::Function &kernel) {
  llvm::IRBuilder<> builder(kernel.getContext());
  llvm::Type *pointer = builder.getPtrTy();
  llvm::Type *index = builder.getInt64Ty();
  llvm::Function *packed = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), {pointer, index, index},
                              /*isVarArg=*/false),
      llvm::Function::ExternalLinkage, getPackedName(kernel.getName()),
      kernel.getParent());
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(kernel.getContext(), "", packed));
  SmallVector<llvm::Value *> arguments;
  for (llvm::Argument &parameter : llvm::drop_end(kernel.args(), 2)) {
    llvm::Value *slot = builder.CreateConstGEP1_32(pointer, packed->getArg(0),
                                                   parameter.getArgNo());
    arguments.push_back(builder.CreateLoad(parameter.getType(),
                                           builder.CreateLoad(pointer, slot)));
  }
  arguments.append({packed->getArg(1), packed->getArg(2)});
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
  kernel.setLinkage(llvm::Function::InternalLinkage);
}

/// Runs LLVM's code generator without its scheduler. A kernel's wide vectors
/// become independent chains of instructions, side by side. To save registers
/// the scheduler would put one after another, and leave the core waiting.
static actrt::Result<std::string> emitObject(llvm::TargetMachine &machine,
                                             llvm::Module &ir) {
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  llvm::TargetPassConfig *config = machine.createPassConfig(passes);
  auto *info = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);
  passes.add(info);
  config->setDisableVerify(true);
  config->disablePass(&llvm::MachineSchedulerID);
  bool hasFailed = config->addISelPasses();
  config->addMachinePasses();
  config->setInitialized();
  if (hasFailed || machine.addAsmPrinter(passes, stream, /*DwoOut=*/nullptr,
                                         llvm::CodeGenFileType::ObjectFile,
                                         info->getMMI().getContext()))
    return actrt::Error{"LLVM cannot make object files for this machine"};
  passes.run(ir);
  return std::string(object);
}

static actrt::Result<std::string> compileModule(Compilation &compilation,
                                                ModuleOp module,
                                                StringRef kernel,
                                                CpuMath math) {
  if (failed(compilation.run(module, [&](OpPassManager &pm) {
        buildHostToLLVMPipeline(pm, math);
      })))
    return compilation.takeError();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> ir = translateModuleToLLVMIR(module, context);
  if (!ir)
    return compilation.takeError();

  auto machine =
      llvm::orc::JITTargetMachineBuilder(getHost()).createTargetMachine();
  if (!machine)
    return toError(machine.takeError());
  ir->setTargetTriple((*machine)->getTargetTriple());
  ir->setDataLayout((*machine)->createDataLayout());
  addPackedFunction(*ir->getFunction(kernel));
  // Without a frame pointer, LLVM does not align the vectors that it spills.
  for (llvm::Function &function : *ir)
    function.addFnAttr("frame-pointer", "all");
  if (llvm::Error error = makeOptimizingTransformer(
          /*optLevel=*/1, /*sizeLevel=*/0, machine->get())(ir.get()))
    return toError(std::move(error));
  return emitObject(**machine, *ir);
}

actrt::Result<std::string>
act::compileToObject(Compilation &compilation, StringRef kernel, CpuMath math) {
  auto lock = compilation.lock();
  return compileModule(compilation,
                       *extractKernel(compilation.getModule(), kernel), kernel,
                       math);
}

actrt::Result<std::string> act::compileForEmulation(Compilation &compilation,
                                                    StringRef kernel) {
  auto lock = compilation.lock();
  OwningOpRef<ModuleOp> module = compilation.extractGpuKernel(kernel);
  if (failed(compilation.run(*module, buildEmulationPipeline)))
    return compilation.takeError();
  return compileModule(compilation, *module, kernel, CpuMath::Approximate);
}
