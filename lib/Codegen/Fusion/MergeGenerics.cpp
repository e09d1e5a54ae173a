//===- MergeGenerics.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Groups the tensors that must be stored by iteration space, and computes each
// group with one generic, straight from stored tensors.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::act;

namespace {
/// Knows which extents are equal in any call that passes the launch checks.
class ExtentClasses {
public:
  explicit ExtentClasses(Block &block);

  /// Returns a key that two generics share if their loops have equal extents.
  SmallVector<void *> getSpace(linalg::GenericOp op);

  bool areEqual(OpFoldResult a, OpFoldResult b) {
    return classes.isEquivalent(getKey(a), getKey(b));
  }

private:
  SmallVector<SmallVector<void *>> getLoopExtents(linalg::GenericOp op);
  void *getKey(OpFoldResult extent);

  llvm::EquivalenceClasses<void *> classes;
  /// One of the ops that ask for each extent of an argument.
  DenseMap<std::pair<Value, int64_t>, Value> dims;
};
} // namespace

void *ExtentClasses::getKey(OpFoldResult extent) {
  if (auto value = dyn_cast<Value>(extent)) {
    extent = getAsOpFoldResult(value);
    if (auto dim = value.getDefiningOp<tensor::DimOp>())
      extent =
          dims.try_emplace({dim.getSource(), *dim.getConstantIndex()}, value)
              .first->second;
  }
  return classes.insert(extent.getOpaqueValue()).getData();
}

SmallVector<SmallVector<void *>>
ExtentClasses::getLoopExtents(linalg::GenericOp op) {
  OpBuilder builder(op);
  SmallVector<SmallVector<void *>> loops(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()].push_back(
            getKey(resolveExtent(builder, operand.get(), dim)));
  return loops;
}

ExtentClasses::ExtentClasses(Block &block) {
  for (auto generic : block.getOps<linalg::GenericOp>())
    for (ArrayRef<void *> extents : getLoopExtents(generic))
      for (void *extent : extents)
        classes.unionSets(extents.front(), extent);
  for (auto check : block.getOps<cf::AssertOp>())
    if (auto comparison = check.getArg().getDefiningOp<arith::CmpIOp>();
        comparison && comparison.getPredicate() == arith::CmpIPredicate::eq)
      classes.unionSets(getKey(comparison.getLhs()),
                        getKey(comparison.getRhs()));
}

SmallVector<void *> ExtentClasses::getSpace(linalg::GenericOp op) {
  return llvm::map_to_vector(getLoopExtents(op), [&](ArrayRef<void *> extents) {
    return classes.getLeaderValue(extents.front());
  });
}

static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Returns whether `value`, the result of a generic, must be in memory.
static bool isRoot(Value value) {
  if (!getDefiningMap(value))
    return true;
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    if (isa<tensor::ExtractOp>(user))
      return llvm::any_of(user->getUsers(), llvm::IsaPred<func::ReturnOp>);
    return isa<func::ReturnOp, tensor::ExtractSliceOp, tensor::InsertSliceOp>(
        user);
  });
}

/// Returns, for each op, how many kernels must have run before it can.
static DenseMap<Operation *, unsigned> computeLevels(Block &block) {
  DenseMap<Operation *, unsigned> levels;
  for (Operation &op : block) {
    unsigned level = 0;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands()) {
        Operation *producer = operand.getDefiningOp();
        // Whatever reads a sum, a slice or a packing reads memory, and so must
        // wait.
        bool isStored =
            !isa<tensor::InsertSliceOp>(op) &&
            (isa_and_present<tensor::InsertSliceOp>(producer) ||
             (isa_and_present<linalg::GenericOp>(producer) &&
              (!getDefiningMap(operand) || isa<tensor::ExtractSliceOp>(op))));
        level = std::max(level, levels.lookup(producer) + isStored);
      }
    });
    levels[&op] = level;
  }
  return levels;
}

/// Lets the small maps that finish sums wait for each other, so that the sums
/// of one shape take one launch whatever their levels.
static void delayFinishers(Block &block, ExtentClasses &extents,
                           DenseMap<Operation *, unsigned> &levels) {
  std::map<SmallVector<void *>, SmallVector<Operation *>> finishers;
  std::set<SmallVector<void *>> reduced;
  for (auto generic : block.getOps<linalg::GenericOp>()) {
    if (isReduction(generic))
      reduced.insert(extents.getSpace(generic));
    else if (levels[generic] != 0 &&
             llvm::all_of(generic->getUsers(), llvm::IsaPred<func::ReturnOp>))
      finishers[extents.getSpace(generic)].push_back(generic);
  }
  for (const auto &[space, ops] : finishers) {
    unsigned last = 0;
    for (Operation *op : ops)
      last = std::max(last, levels[op]);
    if (reduced.count(space) == 0)
      for (Operation *op : ops)
        levels[op] = last;
  }
}

static bool isPlainSum(linalg::GenericOp op) {
  return isReduction(op) && !isStatistic(op);
}

/// Returns the maps that read, or recompute what reads, one element for each
/// group. Groups must lie along the last loop, and that of a sum is not walked
/// in order. So where such a map is transposed or summed, it is stored first.
static DenseSet<Operation *> confineGroups(Block &block) {
  DenseSet<Operation *> grouped;
  for (auto op : block.getOps<linalg::GenericOp>()) {
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      Value tensor = input->get();
      if (getGroupSize(map) == 1) {
        if (!grouped.contains(tensor.getDefiningOp()))
          continue;
        if (isPlainSum(op) || op.getNumLoops() == 0 ||
            !map.getResults().back().isFunctionOfDim(op.getNumLoops() - 1)) {
          // Whatever is sliced is stored.
          OpBuilder builder(op);
          SmallVector<OpFoldResult> sizes = resolveExtents(builder, tensor);
          auto repeat = [&](int64_t number) {
            return SmallVector<OpFoldResult>(sizes.size(),
                                             builder.getIndexAttr(number));
          };
          input->set(tensor::ExtractSliceOp::create(
              builder, op.getLoc(), tensor, repeat(0), sizes, repeat(1)));
          continue;
        }
      }
      if (!isReduction(op))
        grouped.insert(op);
    }
  }
  return grouped;
}

/// Returns whether each expert and token of the result of `use`'s owner needs
/// only the same expert and token of `use`.
static bool keepsRows(OpOperand &use, ExtentClasses &extents) {
  auto type = dyn_cast<RankedTensorType>(use.get().getType());
  if (!type || type.getRank() < 2)
    return false;
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(use.getOwner())) {
    OpBuilder builder(slice);
    return areAllConstantIntValue(
               ArrayRef(slice.getMixedOffsets()).take_front(2), 0) &&
           areAllConstantIntValue(
               ArrayRef(slice.getMixedStrides()).take_front(2), 1) &&
           extents.areEqual(slice.getMixedSizes().front(),
                            resolveExtent(builder, use.get(), 0));
  }
  auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!op)
    return isa<tensor::InsertSliceOp>(use.getOwner()) && type.getRank() > 2;
  return op.getNumLoops() >= 2 &&
         llvm::all_of(llvm::seq(2U), [&](unsigned dim) {
           return op.getMatchingIndexingMap(&use).getResult(dim) ==
                      getAffineDimExpr(dim, op.getContext()) ||
                  (type.getDimSize(dim) == 1 &&
                   op.getStaticLoopRanges()[dim] == 1);
         });
}

/// Returns the ops of which only the live rows are ever used, each with the
/// argument that counts those.
static DenseMap<Operation *, Value> findLiveRows(func::FuncOp function,
                                                 ExtentClasses &extents) {
  DenseMap<Operation *, Value> counts;
  auto getCounts = [&](OpOperand &use) -> Value {
    if (!isa<func::ReturnOp>(use.getOwner())) {
      Value own = counts.lookup(use.getOwner());
      return own && keepsRows(use, extents) ? own : Value();
    }
    auto position = function.getResultAttrOfType<IntegerAttr>(
        use.getOperandNumber(), ActDialect::LiveRowsAttrHelper::getNameStr());
    return position ? function.getArgument(position.getInt()) : Value();
  };
  for (Operation &op : llvm::reverse(function.front())) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (op.use_empty() || (generic && isPlainSum(generic)))
      continue;
    SmallVector<Value> all = llvm::map_to_vector(op.getUses(), getCounts);
    if (all.front() && llvm::all_equal(all))
      counts[&op] = all.front();
  }
  return counts;
}

MergedGenerics act::mergeGenerics(func::FuncOp function) {
  Block &block = function.front();
  eraseDeadOps(block);
  DenseSet<Operation *> grouped = confineGroups(block);
  ExtentClasses extents(block);
  DenseMap<Operation *, Value> counts = findLiveRows(function, extents);
  DenseMap<Operation *, unsigned> levels = computeLevels(block);
  delayFinishers(block, extents, levels);

  struct Key {
    unsigned level;
    SmallVector<void *> space;
    /// 0 unless the roots are statistics.
    int64_t groupSize;
    bool readsGroups;
    Value counts;

    auto tie() const {
      return std::tuple(level, space, groupSize, readsGroups,
                        counts.getAsOpaquePointer());
    }
    bool operator<(const Key &other) const { return tie() < other.tie(); }
  };
  llvm::MapVector<Key, SmallVector<Value>, std::map<Key, unsigned>> groups;
  for (auto generic : block.getOps<linalg::GenericOp>())
    for (Value result : generic.getResults())
      if (isRoot(result))
        groups[{levels[generic], extents.getSpace(generic),
                isReduction(generic) && isStatistic(generic)
                    ? getGroupSize(generic.getIndexingMapsArray().back())
                    : 0,
                grouped.contains(generic),
                generic.getNumLoops() > 2 ? counts.lookup(generic) : Value()}]
            .push_back(result);

  // All bodies are built from the old ops before any of those is replaced.
  OpBuilder builder(block.getTerminator());
  SmallVector<std::tuple<Value, Value>> replacements;
  MergedGenerics merged;
  for (const auto &[key, roots] : groups) {
    linalg::GenericOp fused = buildFused(builder, roots);
    merged[fused] = {key.space, key.groupSize != 0, key.counts};
    llvm::append_range(replacements,
                       llvm::zip_equal(roots, fused.getResults()));
  }
  for (auto [root, replacement] : replacements)
    root.replaceAllUsesWith(replacement);
  sortTopologically(&block);
  eraseDeadOps(block);
  return merged;
}
