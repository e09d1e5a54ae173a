//===- Supported.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What a function may hold to be fused.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_SUPPORTED_H
#define ACT_LIB_CODEGEN_FUSION_SUPPORTED_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::act {

/// Fails with a diagnostic at the first type or op that cannot be compiled.
LogicalResult verifySupported(func::FuncOp function);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_SUPPORTED_H
