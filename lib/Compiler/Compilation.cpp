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
#include "act/Registration.h"
#include "mlir/Bytecode/BytecodeReader.h"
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

/// MLIR's parser recurses into brackets, on a stack that may be small.
static constexpr int kMaxNesting = 128;

static bool isNestedTooDeeply(StringRef text) {
  int depth = 0;
  while (!text.empty() && depth <= kMaxNesting) {
    if (text.consume_front("//")) {
      text = text.split('\n').second;
    } else if (text.consume_front("\"")) {
      while (!text.empty() && !text.consume_front("\""))
        text = text.substr(text.front() == '\\' ? 2 : 1);
    } else if (!text.consume_front("->")) {
      depth += StringRef("([{<").contains(text.front());
      depth -= depth > 0 && StringRef(")]}>").contains(text.front());
      text = text.drop_front();
    }
  }
  return depth > kMaxNesting;
}

static DialectRegistry getRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  return registry;
}

Compilation::Compilation(const CompileRequest &request)
    : context(getRegistry(), MLIRContext::Threading::DISABLED) {
  context.printOpOnDiagnostic(false);
  StringRef source = request.source;
  source.consume_front("\xEF\xBB\xBF"); // A byte-order mark.
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(source, request.name), SMLoc());
}

actrt::Result<std::unique_ptr<Compilation>>
Compilation::create(const CompileRequest &request) {
  std::unique_ptr<Compilation> self(new Compilation(request));
  if (!request.defaultChip.empty())
    self->options.chip = getNearestChip(request.defaultChip);
  // The parser would report this one on standard error.
  for (StringRef option : llvm::split(request.options, ' '))
    if (!option.trim().empty() && !option.contains('='))
      return actrt::Error{"invalid options '" + request.options +
                          "': expected name=value, but found '" + option.str() +
                          "'"};
  if (failed(self->options.parseFromString(request.options, self->stream)))
    return actrt::Error{"invalid options '" + request.options +
                        "': " + self->takeError().message};
  OwningOpRef<ModuleOp> empty =
      ModuleOp::create(UnknownLoc::get(&self->context));
  if (failed(self->run(*empty, [&](OpPassManager &pm) {
        buildOptionCheckPipeline(pm, self->options);
      })))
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

  if (!isBytecode(llvm::MemoryBufferRef(request.source, request.name)) &&
      isNestedTooDeeply(request.source))
    return actrt::Error{request.name + " nests brackets more than " +
                        std::to_string(kMaxNesting) + " deep"};
  self->module = parseSourceFile<ModuleOp>(self->sources, &self->context);
  if (!self->module)
    return self->takeError();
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

actrt::Error Compilation::takeError() {
  StringRef message = StringRef(diagnostics).rtrim();
  // An error in the options has no place in the source.
  message.consume_front("<unknown>:0: error: ");
  actrt::Error error{message.str()};
  diagnostics.clear();
  return error;
}
