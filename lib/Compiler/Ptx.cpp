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
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;

FailureOr<std::string> act::translateToPtx(gpu::GPUModuleOp module) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });

  auto attr = cast<NVVM::NVVMTargetAttr>(module.getTargetsAttr()[0]);
  llvm::Triple triple(attr.getTriple());
  std::string message;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, message);
  if (!target)
    return emitError(module.getLoc(), message);
  llvm::TargetOptions options;
  // Keeps ptxas too from fusing a product and a sum that round separately.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::unique_ptr<llvm::TargetMachine> machine(target->createTargetMachine(
      triple, attr.getChip(), attr.getFeatures(), options, std::nullopt));

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> ir = translateModuleToLLVMIR(module, context);
  if (!ir)
    return failure();
  ir->setTargetTriple(triple);
  ir->setDataLayout(machine->createDataLayout());
  if (llvm::Error error = makeOptimizingTransformer(
          attr.getO(), /*sizeLevel=*/0, machine.get())(ir.get()))
    return emitError(module.getLoc(), llvm::toString(std::move(error)));
  for (const llvm::Function &function : *ir)
    if (function.isDeclaration() && !function.isIntrinsic())
      return emitError(module.getLoc())
             << "a kernel calls '" << function.getName()
             << "', which no driver provides";

  SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return emitError(module.getLoc(), "this build of LLVM cannot write PTX");
  passes.run(*ir);
  return std::string(ptx);
}
