//===- Finish.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The kernel that combines the parts of sums.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_FINISH_H
#define ACT_LIB_CODEGEN_GPU_FINISH_H

#include "Launcher.h"

namespace mlir::act {

/// Plans the launch of a kernel without reductions, some of whose inputs are in
/// parts.
LaunchPart planFinish(const Layout &layout, VariantAttr variant);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_FINISH_H
