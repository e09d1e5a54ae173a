//===- Launcher.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Creates GPU kernels with their launches, and declares the kinds of kernel.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_LAUNCHER_H
#define ACT_LIB_CODEGEN_GPU_LAUNCHER_H

#include "../Kernel/KernelTable.h"
#include "../Kernel/Layout.h"
#include "Sums.h"
#include "Tiling.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::act {

/// On a kernel whose block size the launch decides: the most in x, y and z.
inline constexpr StringLiteral kMaxBlockSizeAttrName = "act.max_block_size";

/// What the code of a kernel knows about the thread that runs it.
struct Thread {
  const Layout &layout;
  Index blockId;
  Index threadId;
  gpu::GPUFuncOp function;
  Index blockSize;

  /// Returns `size` elements of memory that the block shares.
  Value allocateShared(Type elementType, int64_t size) const;

  /// The same, but at the end of the memory that earlier calls gave for that
  /// type, so that one register addresses it all. Also returns the offset.
  std::pair<Value, int64_t> extendShared(Type elementType, int64_t size) const;

  /// Builds `prefetches` for the blocks that a GPU starts at once, which may be
  /// while the kernel before still runs. Call this ahead of any access.
  void warmUp(function_ref<void()> prefetches) const;
};

class Launcher {
public:
  Launcher(ImplicitLocOpBuilder &builder, gpu::GPUModuleOp module)
      : builder(builder), kernels(module) {}

  /// Adds a kernel with `body` to the module, and launches it at the builder's
  /// insertion point.
  void launch(const Layout &layout, const Twine &variant,
              const Twine &description, Index gridSize, int64_t blockSize,
              function_ref<void(const Thread &)> body);

  /// The same with a block size that the launch decides.
  void launch(const Layout &layout, const Twine &variant,
              const Twine &description, Index gridSize, Index blockSize,
              int64_t maxBlockSize, function_ref<void(const Thread &)> body);

private:
  ImplicitLocOpBuilder &builder;
  KernelTable kernels;
};

/// A kernel without sums: each thread takes a few vectors of one row.
void buildMapKernels(Launcher &launcher, Layout layout, const Tiling &tiling);

/// A kernel whose blocks each take a tile, and write its part of each sum.
void buildTileKernels(Launcher &launcher, Layout layout, const Tiling &tiling,
                      Sums &sums);

/// A row-wise kernel whose blocks take whole rows.
void buildRowKernels(Launcher &launcher, const Layout &layout,
                     const Tiling &tiling, Sums &sums);

/// A row-wise kernel that needs nothing of a whole row: no statistic, no sum.
void buildGroupKernels(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling);

/// A kernel without sums, some of whose inputs are sums in parts.
void buildFinishKernel(Launcher &launcher, const Layout &layout);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_LAUNCHER_H
