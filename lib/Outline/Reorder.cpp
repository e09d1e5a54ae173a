//===- Reorder.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A stable topological sort. Upstream's knows no side effects, and takes
// quadratic time.
//
//===----------------------------------------------------------------------===//

#include "Reorder.h"

#include "Roles.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <queue>

using namespace mlir;
using namespace mlir::act;

void act::delayEarlyUsers(Block &block, const DenseSet<Operation *> &calls) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  SmallVector<unsigned> numAwaited(ops.size());
  DenseMap<Operation *, SmallVector<size_t>> waiting;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;

  Operation *lastEffect = nullptr;
  for (size_t position : llvm::seq(ops.size())) {
    Operation *op = ops[position];
    auto waitFor = [&](Operation *other) {
      if (other && other->getBlock() == &block) {
        waiting[other].push_back(position);
        ++numAwaited[position];
      }
    };
    for (Value value : getUsedValues(op))
      waitFor(value.getDefiningOp());
    if (!isPure(op))
      waitFor(lastEffect);
    if (!isMemoryEffectFree(op) && !calls.contains(op))
      lastEffect = op;
    if (numAwaited[position] == 0)
      ready.push(position);
  }

  while (!ready.empty()) {
    Operation *op = ops[ready.top()];
    ready.pop();
    op->moveBefore(&block, block.end());
    for (size_t position : waiting[op])
      if (--numAwaited[position] == 0)
        ready.push(position);
  }
}
