//===- Launcher.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Creates GPU functions with their launches.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_LAUNCHER_H
#define ACT_LIB_CODEGEN_GPU_LAUNCHER_H

#include "../Kernel/KernelTable.h"
#include "../Kernel/Layout.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::act {

struct LaunchSize {
  Index grid;
  Index block;
  /// Null for a launch without clusters.
  Index cluster;
  Index sharedBytes;
};

/// What one kernel has of a launch.
struct LaunchPart {
  const Layout *layout;
  VariantAttr variant;
  LaunchSize size;
  /// Gets the layout as the function sees it.
  std::function<void(const Layout &, Index blockId, Index threadId)> body;
};

class Launcher {
public:
  Launcher(ImplicitLocOpBuilder &builder, gpu::GPUModuleOp module)
      : builder(builder), kernels(module) {}

  /// Adds a function to the module, and launches it at the builder's insertion
  /// point. Each of `parts` gets a range of its blocks.
  void launch(ArrayRef<LaunchPart> parts);

private:
  ImplicitLocOpBuilder &builder;
  KernelTable kernels;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_LAUNCHER_H
