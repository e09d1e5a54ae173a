//===- Passes.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The pass that finds act's work in another compiler's module.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_OUTLINE_PASSES_H
#define ACT_OUTLINE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::act {

#define GEN_PASS_DECL
#include "act/Outline/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "act/Outline/Passes.h.inc"

} // namespace mlir::act

#endif // ACT_OUTLINE_PASSES_H
