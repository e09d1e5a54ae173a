//===- RowKernel.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The body of a kernel whose blocks take whole rows.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_ROWKERNEL_H
#define ACT_LIB_CODEGEN_GPU_ROWKERNEL_H

#include "Launcher.h"
#include "TileGeometry.h"

namespace mlir::act {

struct RowShape {
  /// The pieces of each row that a thread holds, or 0 if it holds none.
  int64_t piecesHeld;
  int64_t rowsInFlight;
  int64_t maxBlockSize;
  bool isVector = true;
  /// If set, threads get so few registers that a block could have this many.
  std::optional<int64_t> residentThreads = std::nullopt;
};

void buildRowBody(const Thread &thread, const TileGeometry &geometry,
                  const RowShape &shape);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_ROWKERNEL_H
