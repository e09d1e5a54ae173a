//===- CoarseExponentials.h -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, in f32 and for 16-bit results.
//
// They use the GPU's fast exp2, which is marked `fastmath<afn>`.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_COARSEEXPONENTIALS_H
#define ACT_LIB_CODEGEN_MATH_COARSEEXPONENTIALS_H

#include "Tails.h"

namespace mlir::act {

/// The fast exp2, for a target that lacks one. It too flushes tiny results.
Scalar buildExp2Estimate(Scalar x);
Scaled buildCoarseExp(Scalar z);
Sigmoids buildCoarseSigmoid(Scalar z);
Scaled buildCoarseNormalPdf(Scalar x);
/// Keeping the scale apart costs two instructions, which only a large factor
/// can show in a 16-bit result.
Scaled buildCoarseNormalCdf(Scalar x, bool keepsScale);
/// Returns cdf(x) + x * pdf(x), without the cancellation at its root.
Scaled buildCoarseNormalSlope(Scalar x);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_COARSEEXPONENTIALS_H
