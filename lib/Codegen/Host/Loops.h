//===- Loops.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The loops of a kernel on one CPU thread.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_HOST_LOOPS_H
#define ACT_LIB_CODEGEN_HOST_LOOPS_H

#include "../Kernel/Layout.h"

namespace mlir::act {

/// One AVX-512 register of f32. LLVM splits it for narrower machines.
inline constexpr int64_t kVectorWidth = 16;

/// Builds the whole kernel. `isDense` promises `layout.hasDenseRows`, and
/// changes no bit of a result.
void buildLoops(const Layout &layout, bool isDense);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_HOST_LOOPS_H
