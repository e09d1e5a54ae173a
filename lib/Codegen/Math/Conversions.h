//===- Conversions.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Float conversions in integer arithmetic, for targets that lack them. They
// take scalars and vectors.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_CONVERSIONS_H
#define ACT_LIB_CODEGEN_MATH_CONVERSIONS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::act {

/// Returns whether the elements of `type` are f8E4M3FN or f8E5M2.
bool isFloat8(Type type);

/// Makes a scalar arith or math op on narrower floats compute in f32 and round
/// once. Upstream's patterns for this mark the conversions as removable, which
/// would drop that rounding.
void widenTo32Bits(Operation *op);

/// If `op` rounds f64 to less than f32, gives it an f32 operand with the same
/// result.
void roundByWayOfF32(arith::TruncFOp op);

/// Replaces `op` if it rounds f32 to bf16. Upstream's expansion selects between
/// bf16 values, which LLVM does one lane at a time.
void expandBFloat16Rounding(arith::TruncFOp op);

/// Replaces `op` if it extends fp8, or rounds an integer or at most f32 to it.
void expandFloat8Conversion(Operation *op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_CONVERSIONS_H
