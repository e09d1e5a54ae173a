//===- Compilation.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Parses a request, runs pipelines on it, and collects what they report.
//
//===----------------------------------------------------------------------===//

#include "Compilation.h"

#include "ManifestReader.h"
#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Regions.h"
#include "act/Registration.h"
#include "act/Support/Limits.h"
#include "act/Support/Source.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// Hands each remark to the caller as "file:line: text".
class RemarkForwarder : public remark::detail::MLIRRemarkStreamerBase {
public:
  explicit RemarkForwarder(std::function<void(const std::string &)> callback)
      : callback(std::move(callback)) {}

  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    std::string text;
    llvm::raw_string_ostream stream(text);
    if (auto loc = remark.getLocation()->findInstanceOf<FileLineColLoc>())
      stream << loc.getFilename().getValue() << ":" << loc.getLine() << ": ";
    for (const remark::detail::Remark::Arg &part : remark.getArgs())
      stream << part.val;
    callback(text);
  }

private:
  std::function<void(const std::string &)> callback;
};
} // namespace

static DialectRegistry getRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  registerHostDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  return registry;
}

Compilation::Compilation()
    : context(getRegistry(), MLIRContext::Threading::DISABLED) {
  context.printOpOnDiagnostic(false);
}

actrt::Status Compilation::parse(const CompileRequest &request) {
  bool isModel = mayBeModel(request.source);
  uint64_t limit = isModel ? kMaxModelBytes : kMaxSourceBytes;
  if (request.source.size() > limit)
    return actrt::Error{request.name + " is larger than the limit of " +
                        std::to_string(limit >> 20) + " MiB"};
  context.allowUnregisteredDialects(isModel);
  actrt::Result<StringRef> source = screenSource(request.source, context);
  if (!source.ok())
    return actrt::Error{request.name + ": " + source.error().message};
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(*source, request.name), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return takeError();
  return {};
}

actrt::Result<std::unique_ptr<Compilation>>
Compilation::open(const CompileRequest &request) {
  std::unique_ptr<Compilation> self(new Compilation());
  if (!request.defaultChip.empty())
    self->options.chip = TargetAttr::getBestChipFor(request.defaultChip).str();
  if (failed(parseOptions(request.options, self->options, &self->context)))
    return self->takeError();

  if (request.onRemark) {
    remark::RemarkCategories categories;
    categories.all = kRemarkCategory.str();
    categories.passed = categories.missed = categories.analysis =
        categories.failed = "";
    if (failed(remark::enableOptimizationRemarks(
            self->context, std::make_unique<RemarkForwarder>(request.onRemark),
            std::make_unique<remark::RemarkEmittingPolicyAll>(), categories)))
      return self->takeError();
  }

  if (actrt::Status status = self->parse(request); !status.ok())
    return status.error();
  return self;
}

actrt::Result<std::unique_ptr<Compilation>>
Compilation::create(const CompileRequest &request) {
  actrt::Result<std::unique_ptr<Compilation>> opened = open(request);
  if (!opened.ok())
    return opened;
  std::unique_ptr<Compilation> self = std::move(*opened);
  keepRegions(*self->module);
  if (llvm::none_of(self->module->getOps<func::FuncOp>(),
                    [](func::FuncOp function) { return function.isPublic(); }))
    return actrt::Error{request.name + " has no public function to compile"};

  if (auto entry = self->module->lookupSymbol<func::FuncOp>(request.entry);
      entry && entry.isPublic())
    for (auto function : self->module->getOps<func::FuncOp>())
      if (function != entry)
        function.setPrivate();
  return self;
}

LogicalResult Compilation::run(ModuleOp target,
                               function_ref<void(OpPassManager &)> build,
                               bool verifyEachPass) {
  PassManager pm(&context);
  pm.enableVerifier(verifyEachPass);
  build(pm);
  return pm.run(target);
}

actrt::Result<actrt::Manifest>
Compilation::lower(function_ref<void(OpPassManager &)> build) {
  if (failed(run(*module, build)))
    return takeError();
  FailureOr<actrt::Manifest> manifest = readManifest(*module);
  if (failed(manifest))
    return takeError();
  return std::move(*manifest);
}

OwningOpRef<ModuleOp> Compilation::extractGpuKernel(StringRef name) {
  OwningOpRef<ModuleOp> single = ModuleOp::create(module->getLoc());
  auto kernels = cast<gpu::GPUModuleOp>(module->getBody()->back());
  auto builder = OpBuilder::atBlockEnd(single->getBody());
  gpu::GPUModuleOp::create(builder, kernels.getLoc(), kernels.getName())
      .getBody()
      ->push_back(kernels.lookupSymbol(name)->clone());
  return single;
}

actrt::Error Compilation::takeError() {
  StringRef message = StringRef(diagnostics).rtrim();
  // An error in the options has no place in the source.
  message.consume_front("<unknown>:0: error: ");
  actrt::Error error{message.str()};
  diagnostics.clear();
  return error;
}
