//===- Partition.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Into how many parts the rows of a sum are cut.
//
// That fixes the order of the sum. So it follows from the kernel and the shape
// alone, and the figures here are those of one large card whatever the target.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_PARTITION_H
#define ACT_LIB_CODEGEN_GPU_PARTITION_H

#include "../Kernel/Index.h"
#include "Schedule.h"

namespace mlir::act {

/// Up to so many rows, and so many columns in all matrices, a tile takes all
/// rows. That saves the launch that would combine the parts.
inline constexpr int64_t kFewRows = 128;
inline constexpr int64_t kFewColumns = 1 << 14;

/// Up to so many rows, each has a team of its own where teams take whole rows.
inline constexpr int64_t kFewTeams = 64;

/// Returns how many teams take the rows of each matrix in turns.
Index countTeams(const ScheduledKernel &scheduled, Index numMatrices,
                 Index numRows, Index numColumns);

/// For a schedule that prefetches for a successor, returns how many teams after
/// its own that one comes.
Index countTeamsAhead(const ScheduledKernel &scheduled, Index numColumns);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_PARTITION_H
