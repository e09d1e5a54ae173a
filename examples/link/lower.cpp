//===- lower.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads a module, lowers its act ops to upstream dialects, and prints it.
//
//===----------------------------------------------------------------------===//

#include "act/Pipelines/Pipelines.h"
#include "act/Registration.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: lower FILE.mlir\n";
    return 1;
  }

  mlir::DialectRegistry registry;
  mlir::act::registerEverything(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  mlir::PassManager passes(&context);
  mlir::act::buildToLinalgPipeline(passes);
  // A host's own passes go here.
  if (failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
  return 0;
}
