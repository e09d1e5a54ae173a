//===- Tiling.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The choice that --act-select-tiling records and --act-tile-to-gpu applies.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_TILING_H
#define ACT_LIB_CODEGEN_GPU_TILING_H

#include "mlir/IR/Operation.h"

namespace mlir::act {

class Kernel;

inline constexpr int64_t kWarpSize = 32;

/// The threads that the largest GPUs hold at once, roughly.
inline constexpr int64_t kResidentThreads = 1 << 18;

/// The block size of a launch that is spread. A GPU starts fewer than two
/// blocks a nanosecond, which is too few for smaller ones with so little work.
inline constexpr int64_t kSpreadBlockSize = 256;

/// Returns the ops of a kernel without statistics for each byte that it moves.
double getOpsPerByte(const Kernel &kernel);
/// Above about this many, a GPU's arithmetic has as much to do as its memory.
inline constexpr double kHeavyOpsPerByte = 6;

/// Rows that the threads of a block sum side by side. The order of a sum
/// depends on this, so no option changes it.
inline constexpr int64_t kSumRowLanes = 16;

/// Every field is absent until it is chosen. The first three always are; the
/// last two are only for kernels that work on rectangular tiles.
struct Tiling {
  std::optional<int64_t> blockSize;
  std::optional<int64_t> vectorBytes;
  std::optional<int64_t> unroll;
  std::optional<int64_t> tileRows;
  std::optional<int64_t> tileCols;
  /// Whether a launch may spread its work over more threads than the fields
  /// above say.
  bool maySpread = false;

  /// Reads the five options, in the order above, each a number or "auto". Fails
  /// with a diagnostic that names one that is impossible.
  static FailureOr<Tiling> parse(ArrayRef<std::string> options, Location loc);

  /// Reads the attribute of `op`, or fails with a diagnostic.
  static FailureOr<Tiling> read(Operation *op);
  void write(Operation *op) const;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_TILING_H
