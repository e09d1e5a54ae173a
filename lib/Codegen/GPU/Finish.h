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

/// Launches a kernel without reductions, some of whose inputs are in parts.
void launchFinish(Launcher &launcher, const Layout &layout,
                  VariantAttr variant);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_FINISH_H
