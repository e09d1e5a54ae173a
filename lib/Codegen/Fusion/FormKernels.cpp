//===- FormKernels.cpp ----------------------------------------------------===//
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
class Candidate {
public:
  Candidate(linalg::GenericOp founder, const MergedGenerics &merged)
      : founder(merged.at(founder)), merged(merged),
        summedLoops(founder.getNumLoops(), true) {}

  /// Takes `op` in if it can, and else notes whether it must run later.
  void consider(Operation *op);

  /// Replaces the members by their kernel.
  void build();

private:
  bool isMember(Value value) const {
    return members.contains(value.getDefiningOp());
  }
  /// Returns the map through which a generic writes `value` as a statistic, or
  /// null if it is none.
  AffineMap getStatisticMap(Value value) const;
  bool tryAsPass(linalg::GenericOp op);
  bool isSummary(linalg::GenericOp op) const;

  /// All members have its loops, and skip its rows.
  const Merged &founder;
  const MergedGenerics &merged;
  SetVector<Operation *> members;
  DenseSet<Operation *> summaries;
  /// The other ops that need what the members compute.
  SetVector<Operation *> dependents;
  /// The loops that each of the members' sums is over.
  llvm::SmallBitVector summedLoops;
  /// Of the members' statistics, if any are over groups.
  std::optional<int64_t> groupSize;
};
} // namespace

AffineMap Candidate::getStatisticMap(Value value) const {
  auto op = value.getDefiningOp<linalg::GenericOp>();
  if (!op || !merged.at(op).hasStatistics)
    return {};
  return op.getIndexingMapMatchingResult(cast<OpResult>(value));
}

bool Candidate::tryAsPass(linalg::GenericOp op) {
  if (merged.at(op).space != founder.space)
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
    AffineMap map = op.getMatchingIndexingMap(&init);
    llvm::SmallBitVector summed = getUnusedDimsBitVector(map);
    for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges()))
      common[loop] = common[loop] && summed[loop] && extent != 1;
    if (common.none() || map.getNumResults() == 0 ||
        !map.getResults().back().isFunctionOfDim(op.getNumLoops() - 1))
      return false;
  }
  summedLoops = common;
  return true;
}

/// Returns whether `op` has an element for each of one kind of statistic, and
/// reads nothing else.
bool Candidate::isSummary(linalg::GenericOp op) const {
  if (!op.isAllParallelLoops() || op.getInputs().empty())
    return false;
  AffineMap map = getStatisticMap(op.getInputs().front());
  if (!map)
    return false;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned rank = map.getNumResults();
  return (extents.size() == rank ||
          (extents.size() == rank + 1 &&
           extents.size() == founder.space.size() && extents.back() == 1)) &&
         llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
           return isMember(input->get()) &&
                  getStatisticMap(input->get()) == map &&
                  readsAt(
                      op, input,
                      AffineMap::getMultiDimIdentityMap(rank, op.getContext())
                          .getResults());
         });
}

void Candidate::consider(Operation *op) {
  bool mustWait = llvm::any_of(op->getOperands(), [&](Value operand) {
    return dependents.contains(operand.getDefiningOp());
  });
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && !mustWait && merged.at(op).counts == founder.counts) {
    bool summarizes = isSummary(generic);
    if (summarizes)
      summaries.insert(op);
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

void Candidate::build() {
  Operation *last = members.back();
  for (Operation *dependent : llvm::reverse(dependents))
    if (dependent->isBeforeInBlock(last))
      dependent->moveAfter(last);
  remark::passed(last->getLoc(),
                 remark::RemarkOpts::name("fusion").category(kRemarkCategory))
      << remark::add("joined {0} of these into one kernel, which keeps its "
                     "statistics in registers",
                     members.size());
  buildKernel(members.getArrayRef(), summaries, merged);
}

void act::formKernels(func::FuncOp function, const MergedGenerics &merged) {
  auto isFree = [](Operation *op) { return op && !isa<KernelOp>(op); };
  auto findFounder = [&]() -> linalg::GenericOp {
    for (auto op : function.getOps<linalg::GenericOp>())
      if (merged.at(op).hasStatistics)
        return op;
    return nullptr;
  };
  // A kernel may form ahead of its founder and leave that for the next.
  while (linalg::GenericOp founder = findFounder()) {
    // Whatever stands before the last kernel has had its chance to join one.
    Operation *op = founder;
    while (isFree(op->getPrevNode()))
      op = op->getPrevNode();
    Candidate kernel(founder, merged);
    for (; op; op = op->getNextNode())
      kernel.consider(op);
    kernel.build();
  }
  for (Operation *op : llvm::to_vector(function.getOps<linalg::GenericOp>()))
    buildKernel(op, {}, merged);
}
