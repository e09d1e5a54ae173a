//===- KernelBody.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Follows a kernel's body, and checks what each value may depend on.
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// The points over which a value of a kernel's body is the same.
enum class Uniformity : uint8_t { Row, Group, Point };

/// What a value depends on. One from outside the body depends on nothing.
struct Dependence {
  Uniformity uniformity = Uniformity::Row;
  /// Absent for what is the same in all of a row.
  std::optional<unsigned> section = {};
  bool needsGroups = false;
  /// Other than through a reduction.
  bool needsInputs = false;
};

class BodyChecker {
public:
  explicit BodyChecker(KernelOp op) : op(op) {}

  LogicalResult run();

private:
  /// Returns the dependence of what is read through `map`.
  Dependence read(AffineMap map);
  LogicalResult checkOp(Operation &nested);
  LogicalResult checkReduction(ReduceOp reduction);
  LogicalResult checkOutput(OpOperand &output);

  KernelOp op;
  DenseMap<Value, Dependence> dependences;
  std::optional<uint64_t> group;
  /// The loops with several steps that each output's reduction is over.
  llvm::SmallBitVector reducedByAll;
};
} // namespace

Dependence BodyChecker::read(AffineMap map) {
  std::optional<unsigned> section = op.findSection(map);
  return {section ? Uniformity::Point : Uniformity::Row, section,
          /*needsGroups=*/false, /*needsInputs=*/true};
}

LogicalResult BodyChecker::checkOp(Operation &nested) {
  if (!isMemoryEffectFree(&nested) || nested.getNumRegions() != 0 ||
      llvm::any_of(nested.getOperandTypes(), llvm::IsaPred<ShapedType>))
    return nested.emitOpError("cannot be part of a kernel, which holds only "
                              "reductions and pure ops on scalars");
  Dependence own;
  if (auto index = dyn_cast<IndexOp>(nested))
    own = read(
        AffineMap::get(op.getNumLoops(), 0,
                       getAffineDimExpr(index.getLoop(), op.getContext())));
  for (Value operand : nested.getOperands()) {
    Dependence other = dependences.lookup(operand);
    if (own.section && other.section && own.section != other.section)
      return nested.emitOpError("has operands of two sections");
    own = {std::max(own.uniformity, other.uniformity),
           own.section ? own.section : other.section,
           own.needsGroups || other.needsGroups,
           own.needsInputs || other.needsInputs};
  }
  for (Value result : nested.getResults())
    dependences[result] = own;
  return success();
}

LogicalResult BodyChecker::checkReduction(ReduceOp reduction) {
  Dependence term = dependences.lookup(reduction.getTerm());
  if (reduction.getScope() == ReductionScope::Output) {
    if (!llvm::all_of(reduction->getUsers(), llvm::IsaPred<YieldOp>))
      return reduction.emitOpError("over an output can only be yielded");
    dependences[reduction] = term;
    return success();
  }
  if (op.getNumLoops() == 0)
    return reduction.emitOpError("needs a loop to reduce");
  uint64_t section = reduction.getSection();
  if (section >= op.getNumSections() ||
      term.section.value_or(section) != section)
    return reduction.emitOpError("must name the section of its term");

  if (reduction.getScope() == ReductionScope::Row) {
    Dependence condition = dependences.lookup(reduction.getCondition());
    if (term.needsGroups || condition.needsGroups)
      return reduction.emitOpError("over a row cannot depend on one over a "
                                   "group");
    if (condition.needsInputs)
      return reduction.emitOpError("has a condition that depends on an input");
    return success();
  }
  if (group && group != reduction.getGroup())
    return reduction.emitOpError() << "must have the groups of " << *group
                                   << " that an earlier one has";
  group = reduction.getGroup();
  dependences[reduction] = {Uniformity::Group, section, /*needsGroups=*/true};
  return success();
}

LogicalResult BodyChecker::checkOutput(OpOperand &output) {
  auto refuse = [&] {
    return op.emitOpError() << "operand " << output.getOperandNumber() << " ";
  };
  if (TiledViewOp::find(output.get()) && !op.isSummary(output))
    return refuse() << "is tiled, and so needs one element for each row or "
                       "group";
  AffineMap map = op.getMap(output);
  Dependence value = dependences.lookup(op.getYielded(output));
  std::optional<unsigned> section = op.findSection(map);
  if (section && value.section.value_or(*section) != section)
    return refuse() << "gets a value of another section";

  // The points that write one element differ in these loops.
  llvm::SmallBitVector unused = getUnusedDimsBitVector(map);
  SmallVector<unsigned> columns = op.getSectionLoops(section.value_or(0));
  for (auto [loop, extent] : llvm::enumerate(op.getStaticExtents()))
    unused[loop] =
        unused[loop] && extent != 1 &&
        (loop < op.getNumRowLoops() || llvm::is_contained(columns, loop));

  if (op.getReduction(output)) {
    if (!map.dropZeroResults().isProjectedPermutation())
      return refuse() << "is reduced, and so cannot repeat or divide a loop";
    if (!op.isRowWise() || (section && op.sumsWithinRows()))
      return success();
    SmallVector<unsigned> kept;
    for (AffineExpr index : map.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        kept.push_back(loop.getPosition());
    reducedByAll &= unused;
    if (!section || reducedByAll.none() ||
        ArrayRef(kept).take_back(columns.size()) != ArrayRef(columns))
      return refuse() << "is reduced beside rows or groups, and so must end in "
                         "the last loop, and share a reduced loop with the "
                         "other such outputs";
    return success();
  }

  int64_t ownGroup = op.isPacked(output) ? 1 : getGroupSize(map);
  bool isSummary = op.isSummary(output);
  if (isSummary) {
    if (!section)
      unused.reset(op.getNumRowLoops(), op.getNumLoops());
    if (value.uniformity >
        (group == uint64_t(ownGroup) ? Uniformity::Group : Uniformity::Row))
      return refuse() << "has one element for each row or group, but gets a "
                         "value that varies within one";
  }
  if (unused.any() ||
      (ownGroup != 1 && (!isSummary || group != uint64_t(ownGroup))))
    return refuse() << "has elements that several points would write; reduce "
                       "them with 'act.reduce output'";
  return success();
}

LogicalResult BodyChecker::run() {
  for (auto [input, element] :
       llvm::zip_equal(op.getInputsMutable(), op.getBody()->getArguments())) {
    if (TiledViewOp::find(input.get()))
      return op.emitOpError("cannot read a tiled view");
    dependences[element] = read(op.getMap(input));
  }
  for (Operation &nested : llvm::drop_end(*op.getBody())) {
    auto reduction = dyn_cast<ReduceOp>(nested);
    if (failed(reduction ? checkReduction(reduction) : checkOp(nested)))
      return failure();
  }
  reducedByAll.resize(op.getNumLoops(), true);
  reducedByAll.reset(op.getNumRowLoops(), op.getNumLoops());
  return success(llvm::all_of(op.getOutputsMutable(), [&](OpOperand &output) {
    return succeeded(checkOutput(output));
  }));
}

LogicalResult act::detail::verifyBody(KernelOp op) {
  return BodyChecker(op).run();
}
