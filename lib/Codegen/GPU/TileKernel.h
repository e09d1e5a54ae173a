//===- TileKernel.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The body of a kernel whose blocks each take a tile.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_TILEKERNEL_H
#define ACT_LIB_CODEGEN_GPU_TILEKERNEL_H

#include "Launcher.h"
#include "TileGeometry.h"

namespace mlir::act {

/// The arrangement of a block's threads.
struct BlockShape {
  int64_t lanes;
  int64_t threadsPerLane;
  /// The columns that the block covers at once.
  int64_t strip;

  /// A gap after each group spreads the groups over the banks.
  int64_t getSharedPitch() const { return strip + strip / kColumnGroup; }
};

/// A thread has `unroll` rows in flight, in accesses of `width` elements.
void buildTileBody(const Thread &thread, const TileGeometry &geometry,
                   const BlockShape &shape, int64_t width, int64_t unroll);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TILEKERNEL_H
