//===- GenerateVjp.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs `--act-generate-vjp` on MLIR text.
//
//===----------------------------------------------------------------------===//

#include "GenerateVjp.h"

#include "act/Registration.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <mutex>

using namespace mlir;

actrt::Result<std::string>
actrt::test::generateVjp(const std::string &source,
                         const std::vector<std::string> &wrtLists) {
  static std::once_flag registered;
  std::call_once(registered, [] { act::registerPasses(); });
  DialectRegistry registry;
  act::registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);

  std::string errors;
  llvm::raw_string_ostream errorStream(errors);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    errorStream << diagnostic.getLocation() << ": " << diagnostic << "\n";
  });

  std::string name = "f";
  PassManager passes(&context, ModuleOp::getOperationName());
  for (const std::string &wrt : wrtLists) {
    std::string pipeline =
        (Twine("act-generate-vjp{func=") + name + " wrt=" + wrt + "}").str();
    if (failed(parsePassPipeline(pipeline, passes, errorStream)))
      return Error{errors};
    name += "_vjp";
  }
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  if (!module || failed(passes.run(*module)))
    return Error{errors + "in\n" + source};

  for (auto symbol : module->getOps<SymbolOpInterface>())
    if (symbol.getName() != name)
      symbol.setPrivate();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return text;
}
