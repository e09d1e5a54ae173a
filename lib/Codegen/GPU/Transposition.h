//===- Transposition.h ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loads a square tile of inputs whose elements may be neighbours down the
// columns, and not along the rows.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_TRANSPOSITION_H
#define ACT_LIB_CODEGEN_GPU_TRANSPOSITION_H

#include "Thread.h"

namespace mlir::act {

/// Makes the last loop but one that along which such an input lies.
void bringRowsNextToColumns(Layout &layout);

/// Returns whether operand `i` is such an input.
Index isTransposed(const Layout &layout, size_t i);

/// Loads the inputs `chosen`, which use all loops. The whole block takes part.
void loadTransposed(const Thread &thread, Rows &rows,
                    ArrayRef<unsigned> chosen);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TRANSPOSITION_H
