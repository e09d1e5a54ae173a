//===- Registration.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to the dialect's registration.
//
//===----------------------------------------------------------------------===//

#include "act-c/Registration.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Registration.h"
#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Act, act, mlir::act::ActDialect)

void actRegisterDialects(MlirDialectRegistry registry) {
  mlir::act::registerDialects(*unwrap(registry));
}

void actRegisterPasses() { mlir::act::registerPasses(); }
