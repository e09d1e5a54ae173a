//===- KernelBuilder.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds one act.kernel from the pieces that are to run together.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// An access in the terms of act.kernel.
struct Operand {
  /// Absent if the map alone says it.
  std::optional<Window> window;
  AffineMap map;
};

class KernelBuilder {
public:
  KernelBuilder(OpBuilder &builder, const Group &group, const Plan &plan,
                Extents &facts);

  void add(const Piece &piece);
  KernelOp finish();

private:
  unsigned getSection(const Piece &piece, ArrayRef<unsigned> loops) const {
    return llvm::find(group.sections, piece.getExtents(loops)) -
           group.sections.begin();
  }
  /// Returns the kernel's loop for each of the piece's.
  Access getLoops(const Piece &piece) const;
  Operand describe(const Access &access, const Shape &shape);

  Value load(Value tensor, const Shape &shape, const Access &access);
  Value buildIndex(Location loc, const Linear &index);
  Value buildReduction(linalg::GenericOp op, Value term, ReductionScope scope,
                       unsigned section = 0, int64_t groupSize = 0);
  Value build(const Piece &piece, const TraceNode &node, const Access &access,
              ValueRange operands);
  void store(const Piece &piece, Access access, Value element);

  OpBuilder &builder;
  const Group &group;
  const Plan &plan;
  Extents &facts;
  /// Of the kernel's loops.
  Shape extents;
  SmallVector<unsigned> firstLoops;

  std::unique_ptr<Block> block = std::make_unique<Block>();
  OpBuilder body;
  std::map<std::pair<void *, Access>, Value> elements;
  SmallVector<Value> inputs, inits, yields;
  SmallVector<AffineMap> inputMaps, outputMaps;
  SmallVector<std::optional<Window>, 0> outputWindows;
  SetVector<Location> sources;
};
} // namespace

KernelBuilder::KernelBuilder(OpBuilder &builder, const Group &group,
                             const Plan &plan, Extents &facts)
    : builder(builder), group(group), plan(plan), facts(facts),
      extents(group.rows), body(builder.getContext()) {
  for (const Shape &section : group.sections) {
    firstLoops.push_back(extents.size());
    extents.append(section);
  }
  // Live rows need columns.
  if (group.sections.empty() && group.pieces.front()->counts)
    extents.push_back(1);
  body.setInsertionPointToEnd(block.get());
}

Access KernelBuilder::getLoops(const Piece &piece) const {
  Access loops(piece.extents.size());
  for (auto [i, loop] : llvm::enumerate(piece.rows))
    loops[loop] = Linear::getLoop(i);
  for (const LoopList &section : piece.getSections())
    for (auto [i, loop] : llvm::enumerate(section))
      loops[loop] = Linear::getLoop(firstLoops[getSection(piece, section)] + i);
  return loops;
}

Operand KernelBuilder::describe(const Access &access, const Shape &shape) {
  auto getSize = [&](const Step &step) {
    return extents[step.loop].divide(step.group).first;
  };
  auto getIndex = [&](const Step &step) {
    return builder.getAffineDimExpr(step.loop).floorDiv(step.group);
  };
  SmallVector<std::pair<int64_t, Step>> steps;
  SmallVector<AffineExpr> indices;
  bool isWhole = true;
  for (auto [dim, index] : llvm::enumerate(access)) {
    for (const Step &step : index.steps)
      steps.emplace_back(dim, step);
    Step first = index.steps.empty() ? Step{0, 1} : index.steps.front();
    isWhole &= index.offset == 0 && index.steps.size() <= 1 &&
               first.stride == 1 &&
               shape[dim] == (index.steps.empty() ? 1 : getSize(first)) &&
               (first.group == 1 || dim + 1 == access.size());
    indices.push_back(index.steps.empty() ? builder.getAffineConstantExpr(0)
                                          : getIndex(first));
  }

  Operand operand;
  if (!isWhole) {
    Window &window = operand.window.emplace();
    for (const Linear &index : access)
      window.offsets.push_back(facts.materialize(index.offset));
    llvm::sort(steps, [](const auto &a, const auto &b) {
      return std::pair(a.second.loop, a.first) <
             std::pair(b.second.loop, b.first);
    });
    indices.clear();
    for (const auto &[dim, step] : steps) {
      window.dims.push_back(dim);
      window.sizes.push_back(facts.materialize(getSize(step)));
      window.strides.push_back(facts.materialize(step.stride));
      indices.push_back(getIndex(step));
    }
  }
  operand.map =
      AffineMap::get(extents.size(), 0, indices, builder.getContext());
  return operand;
}

Value KernelBuilder::load(Value tensor, const Shape &shape,
                          const Access &access) {
  Value &element = elements[{tensor.getAsOpaquePointer(), access}];
  if (element)
    return element;
  auto [window, map] = describe(access, shape);
  inputs.push_back(
      window ? ExtractViewOp::create(builder, tensor.getLoc(), tensor, *window)
             : tensor);
  inputMaps.push_back(map);
  return element =
             block->addArgument(getElementTypeOrSelf(tensor), tensor.getLoc());
}

Value KernelBuilder::buildIndex(Location loc, const Linear &index) {
  auto getNumber = [&](const Polynomial &number) -> Value {
    if (std::optional<int64_t> constant = number.getConstant())
      return arith::ConstantIndexOp::create(body, loc, *constant);
    return facts.materializeValue(number);
  };
  Value sum = getNumber(index.offset);
  for (const Step &step : index.steps) {
    Value term = IndexOp::create(body, loc, step.loop);
    term = body.createOrFold<arith::MulIOp>(loc, term, getNumber(step.stride));
    sum = body.createOrFold<arith::AddIOp>(loc, term, sum);
  }
  return sum;
}

Value KernelBuilder::buildReduction(linalg::GenericOp op, Value term,
                                    ReductionScope scope, unsigned section,
                                    int64_t groupSize) {
  Location loc = getCombiner(op)->getLoc();
  auto reduction = ReduceOp::create(
      body, loc, term.getType(), term, /*condition=*/nullptr, scope,
      groupSize == 0 ? IntegerAttr() : body.getI64IntegerAttr(groupSize),
      section, getFillValue(op.getOutputs().front()));
  OpBuilder::InsertionGuard guard(body);
  Block *region =
      body.createBlock(&reduction.getCombiner(), {},
                       {term.getType(), term.getType()}, {loc, loc});
  Operation *combiner = body.clone(*getCombiner(op));
  combiner->setOperands(region->getArguments());
  YieldOp::create(body, loc, combiner->getResults());
  return reduction;
}

Value KernelBuilder::build(const Piece &piece, const TraceNode &node,
                           const Access &access, ValueRange operands) {
  switch (node.kind) {
  case TraceNode::Kind::Constant:
    return arith::ConstantOp::create(body, piece.target->value.getLoc(),
                                     node.constant);
  case TraceNode::Kind::Capture:
    // Equal extents become one value, so that what they go into is shared.
    return node.value.getType().isIndex()
               ? facts.materializeValue(facts.get(node.value))
               : node.value;
  case TraceNode::Kind::Load: {
    Target *source = plan.stored.lookup(node.value);
    if (source && !source->written)
      source->written = buildEmpty(builder, *source, facts);
    return load(source ? source->written : node.value,
                facts.getShape(node.value), access);
  }
  case TraceNode::Kind::Index:
    return buildIndex(node.value.getLoc(), access.front());
  case TraceNode::Kind::Statistic:
    return buildReduction(
        node.value.getDefiningOp<linalg::GenericOp>(), operands.front(),
        node.group == 0 ? ReductionScope::Row : ReductionScope::Group,
        getSection(piece, node.group == 0 ? ArrayRef(node.loops)
                                          : ArrayRef(piece.columns)),
        node.group);
  case TraceNode::Kind::Op:
    break;
  }
  Operation *copy = body.clone(*node.value.getDefiningOp());
  copy->setOperands(operands);
  if (!operands.empty())
    sources.insert(copy->getLoc());
  return copy->getResult(cast<OpResult>(node.value).getResultNumber());
}

void KernelBuilder::store(const Piece &piece, Access access, Value element) {
  // The output gives the extents of the loops that only the counts need.
  if (piece.counts)
    for (unsigned loop : llvm::seq(KernelOp::kTokenLoop + 1))
      access[loop] = Linear::getLoop(loop);
  const Target &target = *piece.target;
  auto [window, map] = describe(access, target.shape);
  inits.push_back(window ? tensor::EmptyOp::create(
                               builder, target.value.getLoc(), window->sizes,
                               target.type.getElementType())
                         : buildEmpty(builder, target, facts));
  outputMaps.push_back(map);
  outputWindows.push_back(window);
  yields.push_back(
      piece.sum ? buildReduction(piece.sum, element, ReductionScope::Output)
                : element);
}

void KernelBuilder::add(const Piece &piece) {
  Access loops = getLoops(piece);
  auto rename = [&](const Access &access) {
    return llvm::map_to_vector<0>(
        access, [&](const Linear &index) { return index.substitute(loops); });
  };
  SmallVector<Value> values;
  for (const TraceNode &node : piece.nodes) {
    SmallVector<Value> operands = llvm::map_to_vector(
        node.operands, [&](unsigned i) { return values[i]; });
    values.push_back(build(piece, node, rename(node.access), operands));
  }
  store(piece, rename(piece.destination), values.back());
}

KernelOp KernelBuilder::finish() {
  Location loc = sources.empty() ? group.pieces.front()->target->value.getLoc()
                                 : builder.getFusedLoc(sources.getArrayRef());
  size_t numRead = inputs.size();
  // A sum of constants has no operand that says how many terms there are.
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    AffineExpr index = builder.getAffineDimExpr(loop);
    if (llvm::none_of(
            llvm::concat<AffineMap>(inputMaps, outputMaps),
            [&](AffineMap map) { return map.getResultPosition(index); }))
      load(tensor::EmptyOp::create(builder, loc, ArrayRef<int64_t>{1},
                                   builder.getF32Type()),
           {0}, {{0, {{static_cast<unsigned>(loop), 0}}}});
  }
  YieldOp::create(body, loc, yields);

  inputMaps.append(outputMaps);
  auto op = KernelOp::create(builder, loc, inputs, group.pieces.front()->counts,
                             inits, inputMaps);
  op.getRegion().push_back(block.release());
  auto sections = llvm::map_to_vector(group.sections, [](const Shape &section) {
    return static_cast<int64_t>(section.size());
  });
  if (llvm::sum_of(sections) > 1)
    op.setSections(sections);

  for (auto [piece, window, result] :
       llvm::zip_equal(group.pieces, outputWindows, op.getResults())) {
    Value &written = piece->target->written;
    if (!written && window)
      written = buildEmpty(builder, *piece->target, facts);
    written = window
                  ? InsertViewOp::create(builder, loc, result, written, *window)
                  : Value(result);
  }

  IRRewriter rewriter(op.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
  findConditions(op);
  remark::passed(loc,
                 remark::RemarkOpts::name("fusion").category(kRemarkCategory))
      << remark::add("fused {0} op(s) into one kernel, which reads {1} "
                     "tensor(s) and writes {2}",
                     std::max<size_t>(sources.size(), 1), numRead,
                     inits.size());
  return op;
}

Value act::buildEmpty(OpBuilder &builder, const Target &target,
                      Extents &facts) {
  SmallVector<Value> sizes;
  for (auto [dim, extent] : llvm::enumerate(target.shape))
    if (target.type.isDynamicDim(dim))
      sizes.push_back(facts.materializeValue(extent));
  return tensor::EmptyOp::create(builder, target.value.getLoc(), target.type,
                                 sizes);
}

KernelOp act::buildKernel(OpBuilder &builder, const Group &group,
                          const Plan &plan, Extents &facts) {
  KernelBuilder kernel(builder, group, plan, facts);
  for (const Piece *piece : group.pieces)
    kernel.add(*piece);
  return kernel.finish();
}
