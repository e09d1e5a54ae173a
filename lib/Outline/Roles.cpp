//===- Roles.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides what each op could be to a region.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "Extraction.h"
#include "Trial.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::act;

/// The most shared ops that one use may bring into a region. A longer chain
/// goes on in the host, so that the copies stay linear in the module.
static constexpr unsigned kMaxWeight = 64;

SmallVector<Value> act::getUsedValues(Operation *op) {
  SmallVector<Value> values(op->getOperands());
  visitUsedValuesDefinedAbove(
      op->getRegions(), [&](OpOperand *use) { values.push_back(use->get()); });
  return values;
}

void Roles::forEachInput(Operation *op, function_ref<void(Value)> visit) const {
  for (Value value : getUsedValues(op)) {
    if (get(value.getDefiningOp()) == Role::Shared)
      forEachInput(value.getDefiningOp(), visit);
    else
      visit(value);
  }
}

void Roles::forEachUser(Value value,
                        function_ref<void(Operation *)> visit) const {
  for (Operation *user : value.getUsers()) {
    // An op in a body counts as the op that has the body.
    if (Operation *outer = value.getParentBlock()->findAncestorOpInBlock(*user))
      user = outer;
    if (get(user) != Role::Shared) {
      visit(user);
      continue;
    }
    for (Value result : user->getResults())
      forEachUser(result, visit);
  }
}

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// Returns whether `op` costs nothing, and is tried only with its users.
static bool isFree(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !isTensor(constant) || isa<SplatElementsAttr>(constant.getValue());
  if (isa<arith::IndexCastOp>(op))
    return !isTensor(op->getResult(0));
  if (isa<tensor::ExtractOp>(op))
    return op->getNumOperands() == 1;
  if (isa<tensor::FromElementsOp>(op))
    return !op->use_empty() && llvm::all_of(op->getUses(), [](OpOperand &use) {
      auto reshape = dyn_cast<tensor::ReshapeOp>(use.getOwner());
      return reshape && use == reshape.getShapeMutable();
    });
  return isa<tensor::EmptyOp>(op);
}

/// Returns the operand whose elements are those of the result, or null.
static OpOperand *getViewed(Operation *op) {
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::ExtractSliceOp, tensor::ReshapeOp, SplitOp>(op))
    return &op->getOpOperand(0);
  auto copy = dyn_cast<linalg::LinalgOp>(op);
  if (!copy || copy.getNumDpsInits() != 1 || !copy.isAllParallelLoops())
    return nullptr;
  auto element =
      dyn_cast<BlockArgument>(copy.getBlock()->getTerminator()->getOperand(0));
  return element && element.getOwner() == copy.getBlock()
             ? copy.getMatchingOpOperand(element)
             : nullptr;
}

static bool repeatsElements(OpOperand &viewed) {
  auto copy = dyn_cast<linalg::LinalgOp>(viewed.getOwner());
  if (!copy)
    return false;
  AffineMap map = copy.getMatchingIndexingMap(&viewed);
  return llvm::any_of(
      llvm::enumerate(copy.getStaticLoopRanges()), [&](auto loop) {
        return loop.value() != 1 && !map.isFunctionOfDim(loop.index());
      });
}

static bool isLastUse(OpOperand &use) {
  return llvm::all_of(use.get().getUses(), [&](OpOperand &other) {
    return &other == &use || isa<tensor::DimOp>(other.getOwner());
  });
}

/// A region would copy the whole of a tensor to change a part of it.
bool Roles::updatesInPlace(Operation *op) const {
  auto insertion = dyn_cast<tensor::InsertSliceOp>(op);
  if (!insertion || isMember(insertion.getDest().getDefiningOp()))
    return false;
  Operation *whole = insertion.getDest().getDefiningOp();
  return !isa_and_present<tensor::EmptyOp, tensor::SplatOp, linalg::FillOp>(
             whole) &&
         !getFillValue(insertion.getDest());
}

Roles::Entry Roles::decide(Operation *op) {
  auto host = [](StringRef reason) {
    return Entry{Role::Host, false, 0, reason};
  };
  if (isFree(op))
    return {Role::Shared};
  // The gradient of a scalar is a sum over tensors.
  bool isOnTensors = llvm::any_of(op->getResults(), isTensor) ||
                     (isa_and_present<ActDialect>(op->getDialect()) &&
                      llvm::any_of(op->getOperands(), isTensor));
  if (op->use_empty() || isa<arith::ConstantOp>(op) || !isOnTensors)
    return host("");
  if (isa<CallOpInterface>(op))
    return host("a region ends at a call, unless --inline has run");
  if (!isa_and_present<ActDialect, arith::ArithDialect, linalg::LinalgDialect,
                       math::MathDialect, tensor::TensorDialect>(
          op->getDialect()))
    return host("a region holds only act, arith, linalg, math and tensor ops");
  if (!isMemoryEffectFree(op))
    return host("it has side effects");
  if (updatesInPlace(op))
    return host("the host can update this tensor in place");

  Members alone;
  alone.insert(op);
  StringRef refusal =
      trials.judge(*Extraction(alone, *this).getFunction()).refusal;
  if (!refusal.empty())
    return host(refusal);

  OpOperand *viewed = getViewed(op);
  // A result is stored as its only user wants it.
  if (viewed && isMember(viewed->get().getDefiningOp()) && isLastUse(*viewed) &&
      !repeatsElements(*viewed))
    return {Role::Move};
  bool readsMemory = false, readsVariable = false;
  forEachInput(op, [&](Value input) {
    readsMemory |= isTensor(input);
    readsVariable |= !isConstant(input);
  });
  if (viewed || (!readsMemory && isa<linalg::FillOp, tensor::SplatOp>(op)) ||
      (!readsMemory && !readsVariable))
    return {Role::Shared};
  if (!readsVariable)
    return host("it follows from constants alone, so the host can fold it");
  return {isa<tensor::ConcatOp, tensor::InsertSliceOp, tensor::PadOp>(op)
              ? Role::Move
              : Role::Compute};
}

void Roles::assign(Operation *op) {
  SmallVector<Value> operands = getUsedValues(op);
  Entry entry = decide(op);
  entry.isConstant =
      isMemoryEffectFree(op) &&
      llvm::all_of(operands, [&](Value value) { return isConstant(value); });
  if (entry.role == Role::Shared) {
    entry.weight = 1;
    for (Value value : operands)
      entry.weight += entries.lookup(value.getDefiningOp()).weight;
    if (entry.weight > kMaxWeight)
      entry = {Role::Host, entry.isConstant, 0,
               "it ends a long chain of views or constants"};
  }
  entries[op] = entry;
}
