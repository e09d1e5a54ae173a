//===- Conditions.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds the statistics that matter only where a condition on other statistics
// holds, such as those of a rescaled row. A kernel need not compute them
// elsewhere.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the values of `body` that come from statistics of rows, and from no
/// element.
static DenseSet<Value> findUniform(Block &body) {
  DenseSet<Value> uniform, varying(body.args_begin(), body.args_end());
  for (Operation &op : body) {
    auto hasOperandIn = [&](const DenseSet<Value> &set) {
      return llvm::any_of(op.getOperands(),
                          [&](Value v) { return set.contains(v); });
    };
    auto reduction = dyn_cast<ReduceOp>(op);
    if (reduction ? reduction.getScope() != ReductionScope::Row
                  : isa<IndexOp>(op) || hasOperandIn(varying))
      varying.insert_range(op.getResults());
    else if (reduction || hasOperandIn(uniform))
      uniform.insert_range(op.getResults());
  }
  return uniform;
}

void act::findConditions(KernelOp op) {
  Block &body = *op.getBody();
  DenseSet<Value> uniform = findUniform(body);
  // For each op, the condition under which it is needed; null for always.
  DenseMap<Operation *, Value> conditions;
  auto getCondition = [&](OpOperand &use) -> Value {
    // The outermost condition is the one that the most ops have in common.
    if (Value outer = conditions.lookup(use.getOwner()))
      return outer;
    auto choice = dyn_cast<arith::SelectOp>(use.getOwner());
    if (choice && &use == &choice.getTrueValueMutable() &&
        uniform.contains(choice.getCondition()))
      return choice.getCondition();
    return nullptr;
  };
  for (Operation &nested : llvm::reverse(body)) {
    SmallVector<Value> all =
        llvm::map_to_vector(nested.getUses(), getCondition);
    if (!all.empty() && llvm::all_equal(all))
      conditions[&nested] = all.front();
  }

  bool hasAny = false;
  for (ReduceOp reduction : body.getOps<ReduceOp>()) {
    if (Value condition = conditions.lookup(reduction);
        condition && reduction.getScope() == ReductionScope::Row) {
      reduction.getConditionMutable().assign(condition);
      hasAny = true;
    }
  }
  if (hasAny)
    sortTopologically(&body);
}
