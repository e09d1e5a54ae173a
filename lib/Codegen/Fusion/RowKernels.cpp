//===- RowKernels.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds the generics that wait for each other only through statistics. A kernel
// that holds a row can run them one after the other, with nothing stored
// between.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "act/Codegen/Passes.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the map through which a generic of statistics writes `value`, or
/// null if it is none.
static AffineMap getStatisticMap(Value value) {
  auto op = value.getDefiningOp<linalg::GenericOp>();
  if (!op || !op->hasAttr(kStatisticsAttrName) || op.isAllParallelLoops())
    return {};
  return op.getIndexingMapMatchingResult(cast<OpResult>(value));
}

/// Returns whether `op` reads `input` at `indices`.
static bool readsAt(linalg::GenericOp op, OpOperand *input,
                    ArrayRef<AffineExpr> indices) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  ArrayRef<AffineExpr> own = op.getMatchingIndexingMap(input).getResults();
  return llvm::all_of(llvm::seq(own.size()), [&](size_t dim) {
    return own[dim] == indices[dim] ||
           (own[dim] == 0 && dim < extents.size() && extents[dim] == 1);
  });
}

namespace {
/// One kernel, as it grows.
class RowKernel {
public:
  RowKernel(linalg::GenericOp founder, const Spaces &spaces)
      : space(spaces.at(founder)), spaces(spaces),
        counts(founder->getAttr(kLiveRowsAttrName)),
        summedLoops(space.size(), true) {}

  /// Takes `op` in if it can, and else notes whether it must run later.
  void consider(Operation *op);

  void mark(int64_t number);

private:
  bool isMember(Value value) const {
    return members.contains(value.getDefiningOp());
  }
  bool tryAsPass(linalg::GenericOp op);
  bool isSummary(linalg::GenericOp op) const;

  ArrayRef<void *> space;
  const Spaces &spaces;
  /// All members skip the same rows.
  Attribute counts;
  SetVector<Operation *> members;
  /// The other ops that need what the members compute.
  SetVector<Operation *> dependents;
  /// The loops that each of the members' sums is over.
  llvm::SmallBitVector summedLoops;
  /// Of the members' statistics, if any are over groups.
  std::optional<int64_t> groupSize;
};
} // namespace

bool RowKernel::tryAsPass(linalg::GenericOp op) {
  if (!llvm::equal(spaces.at(op), space))
    return false;
  AffineMap ownMap = getStatisticMap(op.getResult(0));
  int64_t ownGroup = ownMap ? getGroupSize(ownMap) : 1;
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (!isMember(input->get()))
      continue;
    AffineMap map = getStatisticMap(input->get());
    // Groups come after all that a whole row decides.
    if (!map || !readsAt(op, input, map.getResults()) ||
        (ownMap && ownGroup == 1 && getGroupSize(map) != 1))
      return false;
  }
  if (ownGroup != 1)
    return (groupSize = groupSize.value_or(ownGroup)) == ownGroup;
  if (ownMap)
    return true;

  // A thread can keep a sum for each of its columns, over the rows of its
  // block.
  llvm::SmallBitVector common = summedLoops;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    if (!op.payloadUsesValueFromOperand(&init))
      continue;
    llvm::SmallBitVector summed =
        getUnusedDimsBitVector(op.getMatchingIndexingMap(&init));
    for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges()))
      common[loop] = common[loop] && summed[loop] && extent != 1;
    if (summed[space.size() - 1] || common.none())
      return false;
  }
  summedLoops = common;
  return true;
}

/// Returns whether `op` has an element for each of one kind of statistic, and
/// reads nothing else.
bool RowKernel::isSummary(linalg::GenericOp op) const {
  if (!op.isAllParallelLoops() || op.getInputs().empty())
    return false;
  AffineMap map = getStatisticMap(op.getInputs().front());
  if (!map)
    return false;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned rank = map.getNumResults();
  return (extents.size() == rank ||
          (extents.size() == rank + 1 && extents.size() == space.size() &&
           extents.back() == 1)) &&
         llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
           return isMember(input->get()) &&
                  getStatisticMap(input->get()) == map &&
                  readsAt(
                      op, input,
                      AffineMap::getMultiDimIdentityMap(rank, op.getContext())
                          .getResults());
         });
}

void RowKernel::consider(Operation *op) {
  bool mustWait = llvm::any_of(op->getOperands(), [&](Value operand) {
    return dependents.contains(operand.getDefiningOp());
  });
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && !mustWait && op->getAttr(kLiveRowsAttrName) == counts) {
    bool summarizes = isSummary(generic);
    if (summarizes)
      op->setAttr(kStatisticsAttrName, UnitAttr::get(op->getContext()));
    if (summarizes || tryAsPass(generic)) {
      members.insert(op);
      return;
    }
  }
  if (mustWait || llvm::any_of(op->getOperands(), [&](Value operand) {
        return isMember(operand);
      }))
    dependents.insert(op);
}

void RowKernel::mark(int64_t number) {
  Operation *last = members.back();
  for (Operation *member : members)
    member->setAttr(kRowKernelAttrName,
                    Builder(last).getI64IntegerAttr(number));
  for (Operation *dependent : llvm::reverse(dependents))
    if (dependent->isBeforeInBlock(last))
      dependent->moveAfter(last);
  remark::passed(last->getLoc(),
                 remark::RemarkOpts::name("fusion").category(kRemarkCategory))
      << remark::add("joined {0} of these into one kernel, which keeps its "
                     "statistics in registers",
                     members.size());
}

void act::formRowKernels(func::FuncOp function, const Spaces &spaces) {
  auto isFree = [](Operation *op) {
    return op && !op->hasAttr(kRowKernelAttrName);
  };
  int64_t numKernels = 0;
  for (auto founder : llvm::to_vector(function.getOps<linalg::GenericOp>())) {
    // A kernel may form ahead of its founder and leave that for the next.
    while (isFree(founder) && founder->hasAttr(kStatisticsAttrName)) {
      // Kernels that are already formed keep their order.
      Operation *op = founder;
      while (isFree(op->getPrevNode()))
        op = op->getPrevNode();
      RowKernel kernel(founder, spaces);
      for (; isFree(op); op = op->getNextNode())
        kernel.consider(op);
      kernel.mark(numKernels++);
    }
  }
}
