//===- RareCases.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Marks the conditions that --act-branch-on-rare-cases acts on.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_MATH_RARECASES_H
#define ACT_LIB_CODEGEN_MATH_RARECASES_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// Notes that the comparison `condition` is seldom true, and returns it. What
/// is built after it, and only selected by it, is later put behind a branch.
Scalar markRare(Scalar condition);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_MATH_RARECASES_H
