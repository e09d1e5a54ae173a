//===- ElementaryFunctions.h ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Exponentials, logarithms, powers and error functions, from arithmetic alone.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_ELEMENTARYFUNCTIONS_H
#define ACT_LIB_CODEGEN_MATH_ELEMENTARYFUNCTIONS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::act {

/// Returns whether `op` is on f32 and has `afn` as its only fast-math flag.
bool isFast(arith::ArithFastMathInterface op);

/// Returns whether `op` is the fast exp2 or rsqrt, which the targets lower.
bool isFastEstimate(Operation *op);

/// Adds the expansions of scalar f32 and f64 math ops. Unless the target
/// `hasEstimates`, those are expanded too.
void populateElementaryFunctions(RewritePatternSet &patterns,
                                 bool hasEstimates);

/// Puts a splat exponent into the body of its generic, where a small one lets
/// the power become a product.
void inlineExponent(Operation *power);

/// Replaces a scalar `power`, by products if its exponent is a small constant.
/// Upstream's products lose too much, and overflow before they are inverted.
void expandWholePower(math::FPowIOp power);

/// Upstream turns some fractional powers into roots, which differ from them at
/// -0 and at minus infinity. This takes the sign off those two.
void guardRoot(math::PowFOp power);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_ELEMENTARYFUNCTIONS_H
