//===- DerivedFunctions.h -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The math ops that models seldom have. Each is made of the common ones, in f64
// whatever its type, which leaves digits to spare.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_DERIVEDFUNCTIONS_H
#define ACT_LIB_CODEGEN_MATH_DERIVEDFUNCTIONS_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// Replaces `op` if it is one of these, or a sine, cosine or arctangent in f64.
/// What takes its place may hold other math ops.
void expandDerivedFunction(Operation *op);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_DERIVEDFUNCTIONS_H
