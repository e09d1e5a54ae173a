//===- Passes.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions between the act dialect and upstream dialects.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CONVERSION_PASSES_H
#define ACT_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::act {

/// Adds the patterns of `--convert-act-to-linalg`.
void populateActToLinalgPatterns(RewritePatternSet &patterns,
                                 bool keepsTiles = false);

#define GEN_PASS_DECL
#include "act/Conversion/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "act/Conversion/Passes.h.inc"

} // namespace mlir::act

#endif // ACT_CONVERSION_PASSES_H
