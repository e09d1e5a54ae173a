//===- Registration.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Makes the dialect and its passes known to a host that uses MLIR's C API. The
// library is ActCAPIRegistration.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_C_REGISTRATION_H
#define ACT_C_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Act, act);

/// Adds the act dialect, and the dialects and extensions that its pipelines
/// use.
MLIR_CAPI_EXPORTED void actRegisterDialects(MlirDialectRegistry registry);

/// Registers the passes and pipelines, for `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void actRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif // ACT_C_REGISTRATION_H
