//===- Dispatch.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host code that launches the first of a kernel's variants that fits.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_DISPATCH_H
#define ACT_LIB_CODEGEN_GPU_DISPATCH_H

#include "Launcher.h"
#include "Sums.h"

namespace mlir::act {

/// Builds that code at the builder's insertion point, for one kernel or for
/// several that have joint variants. Fails with a diagnostic if a variant does
/// not suit the buffers around its kernel.
LogicalResult dispatch(ImplicitLocOpBuilder &builder,
                       ArrayRef<KernelOp> kernels, Launcher &launcher,
                       Sums &sums);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_DISPATCH_H
