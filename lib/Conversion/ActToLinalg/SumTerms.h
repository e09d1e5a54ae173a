//===- SumTerms.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Orders the factors in the terms of a summed gradient, so that the sums of an
// op share their products.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CONVERSION_ACTTOLINALG_SUMTERMS_H
#define ACT_LIB_CONVERSION_ACTTOLINALG_SUMTERMS_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// The operands that were taken out of the terms of a sum.
struct SharedFactors {
  struct Factor {
    unsigned operand;
    /// Whether a vanishing term absorbed it, even if it was infinite.
    bool isDamped;
  };

  /// Multiplies `sum` by the factors, given the element of each.
  Scalar applyTo(Scalar sum, ArrayRef<Scalar> elements) const;

  SmallVector<Factor, 2> factors;
  bool isNegated = false;
};

/// Rebuilds `term`, if it is a product with primitives: those first, then what
/// they damp, then the rest. `uniform` has the element of each operand that is
/// the same in all terms of a sum, and null for the others. If `shared` is
/// given, factors among these go there, and not into the result.
Scalar arrangeTerm(Scalar term, ArrayRef<Value> uniform, SharedFactors *shared);

} // namespace mlir::act

#endif // ACT_LIB_CONVERSION_ACTTOLINALG_SUMTERMS_H
