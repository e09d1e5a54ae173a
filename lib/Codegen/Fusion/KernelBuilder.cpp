//===- KernelBuilder.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds one act.kernel from the generics that are to run together.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::act;

namespace {
class KernelBuilder {
public:
  KernelBuilder(ArrayRef<Operation *> members, const MergedGenerics &merged)
      : members(members), merged(merged),
        numLoops(cast<linalg::GenericOp>(members.front()).getNumLoops()),
        builder(members.front()->getContext()) {
    builder.setInsertionPointToEnd(body.get());
  }

  void add(linalg::GenericOp op, bool isSummary);
  void finish();

private:
  struct Output {
    /// The generic's result, and the empty tensor of its shape.
    Value result;
    Value init;
    AffineMap map;
    Value element;
  };

  Value getElement(linalg::GenericOp op, OpOperand &input);
  Value buildReduction(linalg::GenericOp op, OpOperand &init, Value term);
  /// Returns the map of a summary's `init` from the kernel's loops.
  AffineMap getSummaryMap(linalg::GenericOp op, OpOperand &init) const;

  ArrayRef<Operation *> members;
  const MergedGenerics &merged;
  unsigned numLoops;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  OpBuilder builder;
  llvm::MapVector<std::pair<Value, AffineMap>, Value> inputs;
  /// For the tensor of each statistic, its reduction.
  DenseMap<Value, ReduceOp> statistics;
  SmallVector<Output> outputs;
};
} // namespace

Value KernelBuilder::getElement(linalg::GenericOp op, OpOperand &input) {
  if (ReduceOp statistic = statistics.lookup(input.get()))
    return statistic;
  Value &element = inputs[{input.get(), op.getMatchingIndexingMap(&input)}];
  if (!element)
    element = body->addArgument(getElementTypeOrSelf(input.get()), op.getLoc());
  return element;
}

Value KernelBuilder::buildReduction(linalg::GenericOp op, OpOperand &init,
                                    Value term) {
  int64_t group = getGroupSize(op.getMatchingIndexingMap(&init));
  ReductionScope scope = ReductionScope::Output;
  if (merged.at(op).hasStatistics)
    scope = group == 1 ? ReductionScope::Row : ReductionScope::Group;
  Operation *combiner = getTerm(op, init)->getOwner();
  Location loc = combiner->getLoc();
  auto reduction = ReduceOp::create(
      builder, loc, term.getType(), term, scope,
      group == 1 ? IntegerAttr() : builder.getI64IntegerAttr(group),
      getFillValue(init.get()));
  if (scope != ReductionScope::Output)
    statistics[op.getTiedOpResult(&init)] = reduction;

  OpBuilder::InsertionGuard guard(builder);
  Block *block =
      builder.createBlock(&reduction.getCombiner(), {},
                          {term.getType(), term.getType()}, {loc, loc});
  combiner = builder.clone(*combiner);
  combiner->setOperands(block->getArguments());
  YieldOp::create(builder, loc, combiner->getResults());
  return reduction;
}

AffineMap KernelBuilder::getSummaryMap(linalg::GenericOp op,
                                       OpOperand &init) const {
  // Its last loop, if it has that one, counts groups or has one step.
  std::optional<uint64_t> group =
      statistics.lookup(op.getInputs().front()).getGroup();
  AffineExpr last = getAffineDimExpr(numLoops - 1, op.getContext());
  return op.getMatchingIndexingMap(&init).replace(
      last, group ? last.floorDiv(*group) : last * 0, numLoops, 0);
}

void KernelBuilder::add(linalg::GenericOp op, bool isSummary) {
  IRMapping mapping;
  for (OpOperand *input : op.getDpsInputOperands())
    mapping.map(op.getMatchingBlockArgument(input), getElement(op, *input));
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::none_of(op.getRegionOutputArgs(), [&](Value previous) {
          return llvm::is_contained(nested.getOperands(), previous);
        }))
      builder.clone(nested, mapping);

  for (OpOperand &init : op.getDpsInitsMutable()) {
    Output output = {
        op.getTiedOpResult(&init), init.get(),
        isSummary ? getSummaryMap(op, init) : op.getMatchingIndexingMap(&init),
        mapping.lookupOrDefault(op.getMatchingYieldValue(&init)->get())};
    if (OpOperand *term = getTerm(op, init)) {
      output.element =
          buildReduction(op, init, mapping.lookupOrDefault(term->get()));
      output.init = init.get().getDefiningOp<linalg::FillOp>().output();
    }
    // A statistic that only the members read is never stored.
    if (llvm::any_of(output.result.getUsers(), [&](Operation *user) {
          return !llvm::is_contained(members, user);
        }))
      outputs.push_back(output);
  }
}

void KernelBuilder::finish() {
  Operation *last = members.back();
  SmallVector<Value> tensors, inits, elements;
  SmallVector<AffineMap> maps;
  for (auto [tensor, map] : llvm::make_first_range(inputs)) {
    tensors.push_back(tensor);
    maps.push_back(map);
  }
  for (const Output &output : outputs) {
    inits.push_back(output.init);
    maps.push_back(output.map);
    elements.push_back(output.element);
  }
  YieldOp::create(builder, last->getLoc(), elements);

  builder.setInsertionPoint(last);
  auto kernel = KernelOp::create(builder, last->getLoc(), tensors,
                                 merged.at(last).counts, inits, maps);
  kernel.getRegion().push_back(body.release());
  for (auto [output, result] : llvm::zip_equal(outputs, kernel.getResults()))
    output.result.replaceAllUsesWith(result);

  for (Operation *member : llvm::reverse(members)) {
    SmallVector<Value> oldInits = cast<linalg::GenericOp>(member).getOutputs();
    member->erase();
    for (Value init : oldInits)
      if (init.use_empty())
        init.getDefiningOp()->erase();
  }
}

void act::buildKernel(ArrayRef<Operation *> members,
                      const DenseSet<Operation *> &summaries,
                      const MergedGenerics &merged) {
  KernelBuilder builder(members, merged);
  for (Operation *member : members)
    builder.add(cast<linalg::GenericOp>(member), summaries.contains(member));
  builder.finish();
}
