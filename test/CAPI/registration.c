//===- registration.c -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Parses act ops and lowers them through MLIR's own C API.
//
//===----------------------------------------------------------------------===//

// RUN: act-capi-registration-test 2>&1 | FileCheck %s

#include "act-c/Registration.h"
#include "mlir-c/Pass.h"

#include <stdio.h>

static void print(MlirStringRef text, void *unused) {
  fwrite(text.data, 1, text.length, stdout);
}

int main(void) {
  print(mlirDialectHandleGetNamespace(mlirGetDialectHandle__act__()), NULL);
  // CHECK: {{^}}act

  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  actRegisterDialects(registry);
  actRegisterPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  MlirModule module = mlirModuleCreateParse(
      context, mlirStringRefCreateFromCString(
                   "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
                   "  %y = act.silu %x : tensor<4xf32>\n"
                   "  return %y : tensor<4xf32>\n"
                   "}"));
  MlirOperation root = mlirModuleGetOperation(module);
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirStringRef pipeline =
      mlirStringRefCreateFromCString("builtin.module(act-to-linalg-pipeline)");
  if (mlirLogicalResultIsFailure(mlirParsePassPipeline(
          mlirPassManagerGetAsOpPassManager(passes), pipeline, print, NULL)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, root)))
    return 1;
  mlirOperationPrint(root, print, NULL);
  // CHECK-NOT: act.
  // CHECK: linalg.generic

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}
