//===- Reductions.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides how each reduction of a function is computed.
//
//===----------------------------------------------------------------------===//

#include "Reductions.h"

#include "Access.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace mlir::act;

Reductions::Reductions(Block &block, const Extents &facts) : facts(facts) {
  auto repeats = [&](OpOperand &use) {
    Operation *user = block.findAncestorOpInBlock(*use.getOwner());
    auto generic = dyn_cast<linalg::GenericOp>(user);
    if (generic && (!isMap(generic) ||
                    (user == use.getOwner() && generic.isDpsInit(&use))))
      return false;
    if (generic || isa<tensor::SplatOp>(user))
      for (auto [loop, extent] :
           llvm::enumerate(facts.getShape(user->getResult(0))))
        if (extent != 1 &&
            (!generic || user != use.getOwner() ||
             !generic.getMatchingIndexingMap(&use).isFunctionOfDim(loop)))
          return true;
    return llvm::any_of(user->getResults(),
                        [&](Value v) { return repeated.contains(v); });
  };
  DenseSet<Value> reduced;
  for (Operation &op : block) {
    bool isReduced = getCombiner(dyn_cast<linalg::GenericOp>(op));
    op.walk([&](Operation *nested) {
      isReduced |= llvm::any_of(nested->getOperands(),
                                [&](Value v) { return reduced.contains(v); });
    });
    if (isReduced)
      reduced.insert_range(op.getResults());
  }
  for (Operation &op : llvm::reverse(block))
    for (Value result : op.getResults())
      if (reduced.contains(result) && llvm::any_of(result.getUses(), repeats))
        repeated.insert(result);
}

ReductionKind Reductions::getKind(linalg::GenericOp op) const {
  // As many experts as a token goes to.
  constexpr int64_t kMostUnrolled = 8;
  // What a cluster holds. A longer row is only worth a team if it is used
  // again.
  constexpr int64_t kLongestRow = 1 << 18;

  Shape shape = facts.getShape(op.getInputs().front());
  Shape reduced;
  // Of the dimensions with several steps.
  SmallVector<bool> areKept;
  for (auto [dim, extent] : llvm::enumerate(shape)) {
    if (extent == 1)
      continue;
    areKept.push_back(keeps(op, dim));
    if (!areKept.back())
      reduced.push_back(extent);
  }
  std::optional<int64_t> length = multiply(reduced).getConstant();
  if (length && *length <= 1)
    return ReductionKind::Unrolled;
  if (areKept.back())
    return areKept.front() && length && *length <= kMostUnrolled
               ? ReductionKind::Unrolled
               : ReductionKind::Sum;

  // A row alone is reduced as it is among others, so that it has the same bits.
  bool hasRows = llvm::is_contained(areKept, true) || keeps(op, 0) ||
                 (reduced.size() == 1 && shape.size() > 1 && shape.back() != 1);
  bool isStatistic = isRepeated(op) ? hasRows || reduced.size() == 1
                                    : hasRows && reduced.size() == 1 &&
                                          length.value_or(0) <= kLongestRow;
  return isStatistic ? ReductionKind::Statistic : ReductionKind::Sum;
}
