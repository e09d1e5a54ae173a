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
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {

/// Returns whether the elements of `type` are floats of at most 8 bits, in
/// which nothing computes.
bool isTinyFloat(Type type);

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

/// Returns false if `op` is marked as one whose operand is in range, or NaN.
bool mayOverflow(arith::TruncFOp op);

/// Replaces `op` if it extends a tiny float, or rounds an integer or at most
/// f32 to one.
void expandTinyConversion(Operation *op);

/// Returns an i32 whose low bits are the code of the fp4 nearest to the
/// magnitude of the f32 `x`, and whose others are those of `kFloat4Excess`.
Value roundMagnitudeToFloat4(ImplicitLocOpBuilder &builder, Value x,
                             bool mayOverflow);
inline constexpr uint32_t kFloat4Excess = 0x4b000000;

/// If `op` makes bytes of a vector of fp4 that was just bytes itself, one to
/// each, joins those instead. LLVM would move the halves one by one.
void joinHalfBytes(vector::BitCastOp op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_CONVERSIONS_H
