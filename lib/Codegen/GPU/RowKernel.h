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
  /// Whether a team has more rows than are in flight, and takes them in turn.
  bool loops = false;
  bool isVector = true;
  /// If set, threads get so few registers that a block could have this many.
  std::optional<int64_t> residentThreads = std::nullopt;
  /// If set, a row takes only this many threads: a power of two up to a warp.
  std::optional<Divisor> teamSize = std::nullopt;
  /// The sums go to results, not to parts.
  bool isDirect = false;
  /// If set, a loop is this short, however many teams that takes.
  std::optional<int64_t> numTrips = std::nullopt;
  /// If not null, a block prefetches the tile that is so many after its own.
  Index tilesAhead = {};
  /// Whether a loop prefetches the rows of its next trip but one.
  bool prefetchesTrips = false;
};

void buildRowBody(const Thread &thread, const TileGeometry &geometry,
                  const RowShape &shape);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_ROWKERNEL_H
