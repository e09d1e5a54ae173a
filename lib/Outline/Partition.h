//===- Partition.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Groups the ops of a block into regions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_OUTLINE_PARTITION_H
#define ACT_LIB_OUTLINE_PARTITION_H

#include "Roles.h"

namespace mlir::act {

/// Returns the regions of `block`, each after those that it depends on. No path
/// leads out of one and back into it, not even through the order of side
/// effects. That also holds for the parts of one that is cut in its order.
SmallVector<Members> partition(Block &block, const Roles &roles);

} // namespace mlir::act

#endif // ACT_LIB_OUTLINE_PARTITION_H
