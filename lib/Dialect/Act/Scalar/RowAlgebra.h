//===- RowAlgebra.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Separates what is uniform along a row from what varies along it.
//
// A mean that needs another mean must wait for it, and a derivative taken rule
// by rule is full of those. Most enter only as uniform factors, which can be
// taken out. What is uniform is also computed once a row, not once an element.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_DIALECT_ACT_SCALAR_ROWALGEBRA_H
#define ACT_LIB_DIALECT_ACT_SCALAR_ROWALGEBRA_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// Returns the mean of `x`, as a sum of uniform factors times means of what
/// varies.
Scalar buildFactoredMean(Scalar x);

/// The same for its sum.
Scalar buildFactoredSum(Scalar x);

/// Returns `x` as a sum of uniform factors times what varies, with like terms
/// collected.
Scalar collectRowTerms(Scalar x);

} // namespace mlir::act

#endif // ACT_LIB_DIALECT_ACT_SCALAR_ROWALGEBRA_H
