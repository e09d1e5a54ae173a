//===- FusedGeneric.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds one generic for several tensors, straight from those that are stored.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "act/Codegen/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// Builds the body of one fused generic.
class BodyBuilder {
public:
  /// A value at each point of the fused loops. The map gives a tensor's
  /// indices, or for a value in the body of a generic that generic's loops. A
  /// scalar outside of any generic has none.
  using Node = std::pair<Value, AffineMap>;

  BodyBuilder(Block &body, Block &outer, unsigned numLoops)
      : body(body), outer(outer), numLoops(numLoops),
        builder(outer.getParent()->getContext()) {
    builder.setInsertionPointToEnd(&body);
  }

  /// Returns the scalar for `root`, after building all that it depends on.
  Value build(Node root);

  /// Makes `node` an input of the fused generic.
  Value addInput(Node node);

  ArrayRef<Node> getInputs() const { return inputs; }
  /// Returns where the ops that were fused came from.
  ArrayRef<Location> getSources() const { return sources.getArrayRef(); }

private:
  SmallVector<Node> getDependencies(Node node);
  Value buildFrom(Node node, ValueRange dependencies);

  Block &body;
  Block &outer;
  unsigned numLoops;
  OpBuilder builder;
  DenseMap<Node, Value> values;
  SmallVector<Node> inputs;
  llvm::SetVector<Location> sources;
};
} // namespace

SmallVector<BodyBuilder::Node> BodyBuilder::getDependencies(Node node) {
  auto [value, map] = node;
  auto getScalar = [&, loops = map](Value scalar) {
    return Node(scalar,
                scalar.getParentBlock() == &outer ? AffineMap() : loops);
  };
  if (isa<TensorType>(value.getType())) {
    linalg::GenericOp producer = getDefiningMap(value);
    if (!producer)
      return {};
    return {getScalar(producer.getBody()->getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber()))};
  }
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto owner =
        dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    if (!owner)
      return {};
    OpOperand *operand = owner.getMatchingOpOperand(argument);
    if (owner.isScalar(operand))
      return {getScalar(operand->get())};
    return {
        {operand->get(), owner.getMatchingIndexingMap(operand).compose(map)}};
  }
  if (auto extract = value.getDefiningOp<tensor::ExtractOp>())
    return {
        {extract.getTensor(), AffineMap::get(numLoops, 0, value.getContext())}};
  if (value.getDefiningOp<tensor::DimOp>())
    return {};
  return llvm::map_to_vector(value.getDefiningOp()->getOperands(), getScalar);
}

/// Returns the one value that all elements of a constant tensor or of a slice
/// of one have, or null. An empty tensor is taken to hold zeros, and not what
/// the memory held before.
static TypedAttr getSplatValue(Value tensor) {
  while (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    tensor = slice.getSource();
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return Builder(tensor.getContext())
        .getZeroAttr(getElementTypeOrSelf(tensor));
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return nullptr;
  return splat.getSplatValue<TypedAttr>();
}

Value BodyBuilder::buildFrom(Node node, ValueRange dependencies) {
  Value value = node.first;
  if (isa<TensorType>(value.getType()) && dependencies.empty()) {
    if (TypedAttr splat = getSplatValue(value))
      return arith::ConstantOp::create(builder, value.getLoc(), splat);
    return addInput(node);
  }
  Operation *op = value.getDefiningOp();
  if (!op || isa<linalg::GenericOp, tensor::DimOp, tensor::ExtractOp>(op))
    return dependencies.empty() ? value : dependencies.front();
  if (!isa<arith::ConstantOp>(op))
    sources.insert(op->getLoc());
  Operation *copy = builder.clone(*op);
  copy->setOperands(dependencies);
  return copy->getResult(cast<OpResult>(value).getResultNumber());
}

Value BodyBuilder::addInput(Node node) {
  inputs.push_back(node);
  return body.insertArgument(
      inputs.size() - 1, getElementTypeOrSelf(node.first), node.first.getLoc());
}

Value BodyBuilder::build(Node root) {
  // A long chain of ops would overflow the call stack.
  SmallVector<Node> stack = {root};
  while (!stack.empty()) {
    Node node = stack.back();
    if (values.contains(node)) {
      stack.pop_back();
      continue;
    }
    SmallVector<Node> dependencies = getDependencies(node);
    auto *missing = llvm::find_if(dependencies, [&](Node dependency) {
      return !values.contains(dependency);
    });
    if (missing != dependencies.end()) {
      stack.push_back(*missing);
      continue;
    }
    Value value =
        buildFrom(node, llvm::map_to_vector(dependencies, [&](Node other) {
                    return values.lookup(other);
                  }));
    values[node] = value;
  }
  return values.lookup(root);
}

linalg::GenericOp act::buildFused(OpBuilder &builder, ArrayRef<Value> roots) {
  auto leader = roots.front().getDefiningOp<linalg::GenericOp>();
  unsigned numLoops = leader.getNumLoops();
  AffineMap identity = builder.getMultiDimIdentityMap(numLoops);
  auto body = std::make_unique<Block>();
  BodyBuilder elements(*body, *leader->getBlock(), numLoops);

  SmallVector<Value> inits;
  SmallVector<Value> yields;
  SmallVector<AffineMap> outputMaps;
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::parallel);
  for (Value root : roots) {
    Location loc = root.getLoc();
    Type type = getElementTypeOrSelf(root);
    Value init = tensor::EmptyOp::create(builder, loc,
                                         resolveExtents(builder, root), type);
    Value previous = body->addArgument(type, loc);
    auto op = root.getDefiningOp<linalg::GenericOp>();
    if (!isReduction(op)) {
      inits.push_back(init);
      yields.push_back(elements.build({root, identity}));
      outputMaps.push_back(identity);
      continue;
    }
    Value start = arith::ConstantOp::create(
        builder, loc, getFillValue(op.getDpsInits().front()));
    inits.push_back(
        linalg::FillOp::create(builder, loc, start, init).getResult(0));
    Value term = elements.build({op.getInputs().front(), identity});
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(body.get());
    Operation *combiner =
        builder.clone(*getTerm(op, *op.getDpsInitOperand(0))->getOwner());
    combiner->setOperands({previous, term});
    yields.push_back(combiner->getResult(0));
    outputMaps.push_back(op.getIndexingMapsArray().back());
    for (unsigned loop : llvm::seq(numLoops))
      if (!outputMaps.back().getResultPosition(builder.getAffineDimExpr(loop)))
        iterators[loop] = utils::IteratorType::reduction;
  }

  auto getMaps = [&] {
    SmallVector<AffineMap> maps(llvm::make_second_range(elements.getInputs()));
    llvm::append_range(maps, outputMaps);
    return maps;
  };
  // A sum of constants has no operand that says how many terms there are.
  if (numLoops != 0 &&
      !inversePermutation(concatAffineMaps(getMaps(), builder.getContext()))) {
    Value terms = leader.getInputs().front();
    elements.addInput({tensor::EmptyOp::create(builder, terms.getLoc(),
                                               resolveExtents(builder, terms),
                                               getElementTypeOrSelf(terms)),
                       identity});
  }

  ArrayRef<Location> sources = elements.getSources();
  Location loc =
      sources.empty() ? leader.getLoc() : builder.getFusedLoc(sources);
  auto fused = linalg::GenericOp::create(
      builder, loc, TypeRange(ValueRange(inits)),
      llvm::to_vector(llvm::make_first_range(elements.getInputs())), inits,
      getMaps(), iterators);
  OpBuilder end = OpBuilder(builder.getContext());
  end.setInsertionPointToEnd(body.get());
  linalg::YieldOp::create(end, loc, yields);
  fused.getRegion().push_back(body.release());

  remark::passed(loc,
                 remark::RemarkOpts::name("fusion").category(kRemarkCategory))
      << remark::add("fused {0} op(s) into one kernel, which reads {1} "
                     "tensor(s) and writes {2}",
                     std::max<size_t>(sources.size(), 1),
                     fused.getNumDpsInputs(), roots.size());
  return fused;
}
