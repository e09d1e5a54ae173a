//===- RareCases.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts the work for rare inputs behind a branch.
//
// Until this pass a formula has selects and no regions, so that fusion, tiling
// and vectorization need know nothing of it.
//
//===----------------------------------------------------------------------===//

#include "RareCases.h"

#include "act/Codegen/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::act {
#define GEN_PASS_DEF_BRANCHONRARECASESPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static constexpr StringLiteral kRareAttrName = "act.rare";

Scalar act::markRare(Scalar condition) {
  if (auto comparison = condition.getValue().getDefiningOp<arith::CmpFOp>())
    comparison->setAttr(kRareAttrName, condition.getBuilder().getUnitAttr());
  return condition;
}

/// Returns, in order, the ops after `start` in its block that `values` need.
static SmallVector<Operation *> getSliceAfter(Operation *start,
                                              ValueRange values) {
  SetVector<Operation *> slice;
  SmallVector<Value> needed(values);
  while (!needed.empty()) {
    Operation *op = needed.pop_back_val().getDefiningOp();
    if (op && op->getBlock() == start->getBlock() &&
        start->isBeforeInBlock(op) && slice.insert(op))
      llvm::append_range(needed, op->getOperands());
  }
  SmallVector<Operation *> ops = slice.takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

static void branchOn(arith::CmpFOp comparison) {
  SmallVector<arith::SelectOp> selects;
  SmallVector<Value> rareValues;
  for (Operation *user : comparison->getUsers()) {
    auto choice = dyn_cast<arith::SelectOp>(user);
    if (!choice || choice.getCondition() != comparison ||
        choice->getBlock() != comparison->getBlock())
      continue;
    selects.push_back(choice);
    rareValues.push_back(choice.getTrueValue());
  }
  SmallVector<Operation *> slice = getSliceAfter(comparison, rareValues);
  auto vectorType = dyn_cast<VectorType>(comparison.getType());
  if (slice.empty() || (vectorType && vectorType.getRank() != 1) ||
      !llvm::all_of(slice, [](Operation *op) {
        return op->getNumRegions() == 0 && isPure(op);
      }))
    return;

  ImplicitLocOpBuilder builder(comparison.getLoc(), comparison->getNextNode());
  Value isNeeded = comparison;
  if (vectorType)
    isNeeded = vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                           isNeeded);
  // A GPU thread outside its tensor computes on poison, and LLVM may assume
  // that no branch depends on that.
  isNeeded = LLVM::FreezeOp::create(builder, isNeeded);
  auto branch = scf::IfOp::create(
      builder, isNeeded,
      [&](OpBuilder &nested, Location loc) {
        IRMapping copies;
        for (Operation *op : slice)
          nested.clone(*op, copies);
        scf::YieldOp::create(nested, loc,
                             llvm::map_to_vector(rareValues, [&](Value value) {
                               return copies.lookupOrDefault(value);
                             }));
      },
      [&](OpBuilder &nested, Location loc) {
        // The selects stay, and never choose these.
        scf::YieldOp::create(
            nested, loc,
            llvm::map_to_vector(rareValues, [&](Value value) -> Value {
              return ub::PoisonOp::create(nested, loc, value.getType());
            }));
      });
  for (auto [choice, result] : llvm::zip_equal(selects, branch.getResults()))
    choice.getTrueValueMutable().set(result);
  for (Operation *op : llvm::reverse(slice))
    if (op->use_empty())
      op->erase();
}

namespace {
struct BranchOnRareCasesPass
    : act::impl::BranchOnRareCasesPassBase<BranchOnRareCasesPass> {
  void runOnOperation() override {
    SmallVector<arith::CmpFOp> comparisons;
    getOperation()->walk([&](arith::CmpFOp comparison) {
      if (comparison->removeAttr(kRareAttrName))
        comparisons.push_back(comparison);
    });
    if (comparisons.empty())
      return markAllAnalysesPreserved();
    // Each changes only what follows it.
    llvm::for_each(llvm::reverse(comparisons), branchOn);
  }
};
} // namespace
