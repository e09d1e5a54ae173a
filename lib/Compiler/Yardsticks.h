//===- Yardsticks.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The programs that others are measured against.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_YARDSTICKS_H
#define ACT_LIB_COMPILER_YARDSTICKS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::act {

/// Makes every float in `module` but fp8 an f64, and removes the conversions.
void widenToF64(ModuleOp module);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_YARDSTICKS_H
