//===- Trial.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lowers a copy of a function as far as its kernels.
//
//===----------------------------------------------------------------------===//

#include "Trial.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Regions.h"
#include "act/Pipelines/Pipelines.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::act;

Trials::Trials(const DialectRegistry &registry)
    : context(registry, MLIRContext::Threading::DISABLED), pipeline(&context) {
  // The pipeline says better than the parser what is wrong with an unknown op.
  context.allowUnregisteredDialects();
  buildToKernelsPipeline(pipeline, CpuMath::Approximate);
  pipeline.enableVerifier(false);
}

const Verdict &Trials::judge(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  function->print(stream, OpPrintingFlags()
                              .useLocalScope()
                              .assumeVerified()
                              .enableDebugInfo(false)
                              .printNameLocAsPrefix(false));
  auto [entry, isNew] = verdicts.try_emplace(text);
  if (isNew)
    entry->second = compile(text);
  return entry->second;
}

Verdict Trials::compile(StringRef text) {
  Verdict verdict;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error &&
        verdict.refusal.empty())
      verdict.refusal = getRefusalReason(diagnostic);
  });
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  if (module && succeeded(pipeline.run(*module)))
    module->walk([&](KernelOp) { ++verdict.numKernels; });
  else if (verdict.refusal.empty())
    verdict.refusal = "act does not compile it";
  return verdict;
}
