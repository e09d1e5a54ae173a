//===- TinyFloats.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions to and from fp8 and fp4 on an NVIDIA chip.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_NVVM_TINYFLOATS_H
#define ACT_LIB_CODEGEN_NVVM_TINYFLOATS_H

#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

/// If `op` converts to or from a tiny float, replaces it by an instruction of
/// `target`, or where that has none by exact arithmetic.
void lowerTinyConversion(Operation *op, TargetAttr target);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_NVVM_TINYFLOATS_H
