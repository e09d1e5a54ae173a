//===- Reorder.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts the ops of a block back in an order in which they can run.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_OUTLINE_REORDER_H
#define ACT_LIB_OUTLINE_REORDER_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::act {

/// Moves each op that comes before one of its operands to after it, and moves
/// no op up. What is not pure stays after the side effects before it. `calls`
/// are those of regions, which have none.
void delayEarlyUsers(Block &block, const DenseSet<Operation *> &calls);

} // namespace mlir::act

#endif // ACT_LIB_OUTLINE_REORDER_H
