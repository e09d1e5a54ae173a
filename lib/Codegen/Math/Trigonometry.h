//===- Trigonometry.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The sine, cosine and arctangent of any f32, from arithmetic alone.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_TRIGONOMETRY_H
#define ACT_LIB_CODEGEN_MATH_TRIGONOMETRY_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

Scalar buildSin(Scalar x);
Scalar buildCos(Scalar x);
Scalar buildAtan(Scalar x);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_TRIGONOMETRY_H
