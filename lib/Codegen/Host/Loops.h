//===- Loops.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The loops of a CPU kernel along a row.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_HOST_LOOPS_H
#define ACT_LIB_CODEGEN_HOST_LOOPS_H

#include "Tasks.h"

namespace mlir::act {

/// Returns the type in which a CPU combines. In f32, a long sum would stop
/// growing.
Type getAccumulatorType(Combiner combiner);

/// Returns whether the kernel's loops may be ordered by its operands' strides.
/// The order of a sum must not depend on those.
bool canReorderLoops(const Kernel &kernel);

/// Returns the elements in each step along dense rows.
int64_t getStepWidth(const Kernel &kernel, int64_t registerBytes);

/// Builds the work on `strip`. A `stepWidth` promises `layout.hasDenseRows`,
/// and changes no bit of a result.
void buildLoops(const Layout &layout, std::optional<int64_t> stepWidth,
                const Strip &strip);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_HOST_LOOPS_H
