//===- Widening.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds scalar ops on vectors.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_WIDENING_H
#define ACT_LIB_CODEGEN_KERNEL_WIDENING_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::act {

/// Returns `value` as a vector of `width` elements, unless that is 1.
Value widen(ImplicitLocOpBuilder &builder, Value value, int64_t width);

/// Clones `op`, on vectors of `width` elements if it depends on any.
void cloneWide(ImplicitLocOpBuilder &builder, Operation &op, IRMapping &mapping,
               int64_t width);

/// Returns the bytes of a vector.
Value getBytes(ImplicitLocOpBuilder &builder, Value vector);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_WIDENING_H
