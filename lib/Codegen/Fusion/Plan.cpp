//===- Plan.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Results and sums are stored. All else is computed where it is used, unless a
// trace had to load it.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::act;

namespace {
class Planner {
public:
  Planner(func::FuncOp function, Extents &facts)
      : function(function), facts(facts), reductions(function.front(), facts),
        context{facts, reductions} {
    // Each insertion may add two pieces. More come only from their products.
    constexpr size_t kSomePieces = 32;
    mostPieces = kSomePieces +
                 2 * llvm::range_size(function.getOps<tensor::InsertSliceOp>());
  }

  FailureOr<Plan> run(ArrayRef<Encoding> encodings);

private:
  using Outcome = std::variant<Piece, Reshaping>;

  Target &addTarget(Value value, const Shape &shape);
  /// Traces `domain` of `root`. `prepare` says where the piece goes.
  Outcome makePiece(Value root, const Domain &domain, bool mayCut,
                    function_ref<void(Piece &)> prepare, Value counts = {});
  void keep(Piece piece, Target &target);

  /// Returns the pieces of `value`, each of which goes where it is in that.
  std::deque<Piece> cutIntoPieces(Value value, Value counts);
  LogicalResult planMap(Target &target, Value counts, bool isResult);
  LogicalResult planResult(unsigned position, const Encoding &encoding);

  void planSum(linalg::GenericOp op);
  /// Returns the part of the sum `op` that `domain` gives, with a dimension for
  /// each of its loops that is kept.
  Value planPartialSum(linalg::GenericOp op, const Domain &domain,
                       size_t &numPieces);
  Value join(linalg::GenericOp op, const Domain &domain,
             const Reshaping &change, ArrayRef<Value> parts);

  func::FuncOp function;
  Extents &facts;
  Reductions reductions;
  TraceContext context;
  size_t mostPieces;
  Plan plan;
  /// The computed tensors that are loaded. For each, the counts of the live
  /// rows, if no other row of it is.
  DenseMap<Value, Value> wanted;
};
} // namespace

Target &Planner::addTarget(Value value, const Shape &shape) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return plan.targets.emplace_back(Target{
      value, type ? type : RankedTensorType::get({}, value.getType()), shape});
}

/// Returns whether each term of a sum has several statistics of its own, as the
/// loss of a row has. Storing the terms then takes less than storing those.
static bool hasStatisticsForEachTerm(const Piece &piece, const Domain &domain) {
  size_t count = 0;
  for (const TraceNode &node : piece.getNodes(TraceNode::Kind::Statistic)) {
    for (auto [loop, extent] : llvm::enumerate(domain.extents))
      if (extent != 1 && !uses(node.access, loop))
        return false;
    ++count;
  }
  return count > 1;
}

Planner::Outcome Planner::makePiece(Value root, const Domain &domain,
                                    bool mayCut,
                                    function_ref<void(Piece &)> prepare,
                                    Value counts) {
  TraceRequest request = {root, counts ? KernelOp::kTokenLoop + 1 : 0, mayCut};
  while (true) {
    std::variant<Trace, Reshaping> traced = trace(context, request, domain);
    if (auto *change = std::get_if<Reshaping>(&traced))
      return *change;
    Piece piece(std::get<Trace>(std::move(traced)), domain);
    piece.counts = counts;
    prepare(piece);
    DenseMap<Value, StringRef> obstacles = piece.arrange(facts);
    if (obstacles.empty()) {
      // Rows of two elements would waste most of each thread.
      unsigned last = domain.extents.size() - 1;
      if (mayCut && !piece.hasStatistics() && piece.columns == LoopList{last} &&
          last != 0 && piece.extents[last] == 2 &&
          domain.origins[last] == domain.origins[last - 1])
        return Reshaping{Reshaping::Kind::Cut, last, 1};
      return piece;
    }

    if (piece.sum && hasStatisticsForEachTerm(piece, domain)) {
      request.loaded[root] = obstacles.begin()->second;
      continue;
    }

    // A sum along a part of a row, whose result the row has no use for, is not
    // worth giving up the row's statistics.
    size_t numSums = context.sums.size();
    for (const TraceNode &node : piece.getNodes(TraceNode::Kind::Statistic))
      if (auto op = node.value.getDefiningOp<linalg::GenericOp>();
          !obstacles.contains(node.value) && !reductions.isRepeated(op) &&
          !context.sums.contains(node.value))
        planSum(op);
    if (numSums == context.sums.size())
      request.loaded.insert_range(obstacles);
  }
}

void Planner::keep(Piece piece, Target &target) {
  for (const TraceNode &load : piece.getNodes(TraceNode::Kind::Load)) {
    if (load.reason.empty())
      continue;
    Shape shape = facts.getShape(load.value);
    bool keepsRows =
        piece.counts && shape.size() > KernelOp::kTokenLoop &&
        llvm::all_of(llvm::seq(KernelOp::kTokenLoop + 1), [&](unsigned loop) {
          return shape[loop] == piece.extents[loop] &&
                 load.access[loop] ==
                     (shape[loop] == 1 ? Linear() : Linear::getLoop(loop));
        });
    Value counts = keepsRows ? piece.counts : Value();
    auto [entry, isNew] = wanted.try_emplace(load.value, counts);
    if (entry->second != counts)
      entry->second = nullptr;
    if (isNew)
      remark::missed(
          load.value.getLoc(),
          remark::RemarkOpts::name("fusion").category(kRemarkCategory))
          << remark::add("this is stored by a kernel of its own, because {0}",
                         load.reason);
  }
  piece.target = &target;
  target.pieces.push_back(std::move(piece));
}

//===----------------------------------------------------------------------===//
// Maps
//===----------------------------------------------------------------------===//

std::deque<Piece> Planner::cutIntoPieces(Value value, Value counts) {
  std::deque<Piece> pieces;
  SmallVector<Domain, 1> stack = {Domain(facts.getShape(value))};
  while (!stack.empty()) {
    Domain domain = stack.pop_back_val();
    if (domain.isEmpty())
      continue;
    Outcome outcome = makePiece(
        value, domain, pieces.size() + stack.size() < mostPieces,
        [&](Piece &piece) { piece.destination = domain.point; }, counts);
    if (auto *change = std::get_if<Reshaping>(&outcome))
      llvm::append_range(stack, llvm::reverse(domain.apply(*change, facts)));
    else
      pieces.push_back(std::get<Piece>(std::move(outcome)));
  }
  return pieces;
}

LogicalResult Planner::planMap(Target &target, Value counts, bool isResult) {
  // Insertions that cannot be traced overwrite their destination, in turn.
  SmallVector<tensor::InsertSliceOp> inserts;
  Value value = target.value;
  std::deque<Piece> pieces = cutIntoPieces(value, counts);
  auto loadsItself = [&](const Piece &piece) {
    const TraceNode &last = piece.nodes.back();
    return last.value == value && !last.reason.empty();
  };
  while (llvm::any_of(pieces, loadsItself)) {
    auto insert = value.getDefiningOp<tensor::InsertSliceOp>();
    if ((isResult && (counts || !insert)) || (!inserts.empty() && !insert))
      break;
    if (!counts && !insert)
      return emitError(value.getLoc(),
                       "the extents of this op contradict each other");
    if (!std::exchange(counts, nullptr)) {
      remark::missed(
          value.getLoc(),
          remark::RemarkOpts::name("fusion").category(kRemarkCategory))
          << "this is written over its destination by a later kernel, because "
             "the elements around it are no regular part of that";
      inserts.push_back(insert);
      value = insert.getDest();
    }
    pieces = cutIntoPieces(value, counts);
  }

  for (Piece &piece : pieces)
    keep(std::move(piece), target);
  for (auto [layer, insert] : llvm::enumerate(llvm::reverse(inserts))) {
    for (Piece &piece : cutIntoPieces(insert.getSource(), /*counts=*/nullptr)) {
      piece.destination =
          applySlice(insert, insert.getDroppedDims(), piece.destination, facts);
      piece.layer = layer + 1;
      keep(std::move(piece), target);
    }
  }
  return success();
}

LogicalResult Planner::planResult(unsigned position, const Encoding &encoding) {
  Target &target = plan.targets[position];
  auto argument = function.getResultAttrOfType<IntegerAttr>(
      position, ActDialect::LiveRowsAttrHelper::getNameStr());
  Value counts;
  if (argument && target.shape.size() > KernelOp::kTokenLoop)
    counts = function.getArgument(argument.getInt());
  if (!encoding.source)
    return planMap(target, counts, /*isResult=*/true);

  std::deque<Piece> pieces = cutIntoPieces(encoding.source, counts);
  if (!llvm::all_of(pieces,
                    [&](Piece &piece) { return encoding.applyTo(piece); })) {
    if (encoding.layout && counts)
      return emitError(target.value.getLoc(),
                       "only scales that the function computes from rows or "
                       "groups can have both live rows and tiles");
    return planMap(target, counts, /*isResult=*/true);
  }
  if (encoding.layout) {
    target = {encoding.source,
              cast<RankedTensorType>(encoding.source.getType()),
              facts.getShape(encoding.source)};
    target.layout = encoding.layout;
  }
  for (Piece &piece : pieces)
    keep(std::move(piece), target);
  return success();
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

static Shape getKeptExtents(linalg::GenericOp op, const Domain &domain) {
  Shape shape;
  for (auto [extent, origin] : llvm::zip_equal(domain.extents, domain.origins))
    if (keeps(op, origin))
      shape.push_back(extent);
  return shape;
}

/// The ops that this builds are only ever traced, and then erased.
Value Planner::join(linalg::GenericOp op, const Domain &domain,
                    const Reshaping &change, ArrayRef<Value> parts) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  Shape shape = getKeptExtents(op, domain);
  SmallVector<OpFoldResult> sizes = facts.materialize(shape);
  Type element = getElementTypeOrSelf(parts.front());
  auto declare = [&](Value tensor) {
    facts.declare(tensor, shape);
    return tensor;
  };

  if (!keeps(op, domain.origins[change.loop])) {
    SmallVector<AffineMap> maps(parts.size(),
                                builder.getMultiDimIdentityMap(shape.size()));
    if (parts.size() == 1)
      return parts.front();
    return declare(buildMap(
        builder, loc, parts, maps, sizes, element, [&](ArrayRef<Scalar> terms) {
          ScalarBuilder &body = terms.front().getBuilder();
          Value total = terms.front();
          for (Value term : terms.drop_front().drop_back()) {
            Operation *combiner = body.clone(*getCombiner(op));
            combiner->setOperands({total, term});
            total = combiner->getResult(0);
          }
          return body.wrap(total);
        }));
  }

  auto dim = llvm::count_if(ArrayRef(domain.origins).take_front(change.loop),
                            [&](unsigned origin) { return keeps(op, origin); });
  if (change.kind == Reshaping::Kind::Split)
    return declare(tensor::CollapseShapeOp::create(
        builder, loc, parts.front(), joinAt(dim, shape.size() + 1)));
  Value whole = declare(tensor::EmptyOp::create(builder, loc, sizes, element));
  bool isCut = change.kind == Reshaping::Kind::Cut;
  for (auto [i, part] : llvm::enumerate(parts)) {
    Shape offsets(shape.size(), 0), strides(shape.size(), 1);
    offsets[dim] = (isCut ? change.size : 1) * static_cast<int64_t>(i);
    strides[dim] = isCut ? 1 : change.size;
    whole = declare(tensor::InsertSliceOp::create(
        builder, loc, part, whole, facts.materialize(offsets),
        facts.materialize(facts.getShape(part)), facts.materialize(strides)));
  }
  return whole;
}

Value Planner::planPartialSum(linalg::GenericOp op, const Domain &domain,
                              size_t &numPieces) {
  OpBuilder builder(op);
  Shape shape = getKeptExtents(op, domain);
  SmallVector<OpFoldResult> sizes = facts.materialize(shape);
  TypedAttr start = getFillValue(op.getOutputs().front());
  if (domain.isEmpty()) {
    Value starts = tensor::SplatOp::create(
        builder, op.getLoc(),
        arith::ConstantOp::create(builder, op.getLoc(), start), sizes);
    facts.declare(starts, shape);
    return starts;
  }

  auto prepare = [&](Piece &piece) {
    for (auto [loop, extent, origin] :
         llvm::enumerate(domain.extents, domain.origins)) {
      if (keeps(op, origin))
        piece.destination.push_back(extent == 1 ? Linear()
                                                : Linear::getLoop(loop));
      else if (extent != 1)
        piece.sum = op;
    }
    if (!piece.sum)
      combineWithStart(piece.nodes, op);
  };
  Outcome outcome = makePiece(op.getInputs().front(), domain,
                              numPieces < mostPieces, prepare);
  if (auto *change = std::get_if<Reshaping>(&outcome)) {
    SmallVector<Value> parts;
    for (const Domain &part : domain.apply(*change, facts))
      parts.push_back(planPartialSum(op, part, ++numPieces));
    return join(op, domain, *change, parts);
  }

  // This stands for what the kernel will write.
  Value total = UnrealizedConversionCastOp::create(
                    builder, op.getLoc(),
                    RankedTensorType::get(decomposeMixedValues(sizes).first,
                                          start.getType()),
                    ValueRange())
                    .getResult(0);
  facts.declare(total, shape);
  Target &target = addTarget(total, shape);
  plan.stored[total] = &target;
  keep(std::get<Piece>(std::move(outcome)), target);
  return total;
}

void Planner::planSum(linalg::GenericOp op) {
  size_t numPieces = 0;
  Value sum = planPartialSum(op, Domain(facts.getShape(op.getInputs().front())),
                             numPieces);
  context.sums[op.getResult(0)] = sum;
}

FailureOr<Plan> Planner::run(ArrayRef<Encoding> encodings) {
  Block &block = function.front();
  for (Value result : block.getTerminator()->getOperands())
    addTarget(result, facts.getShape(result));
  for (auto op : llvm::to_vector(block.getOps<linalg::GenericOp>()))
    if (getCombiner(op) && reductions.getKind(op) == ReductionKind::Sum)
      planSum(op);

  for (auto [i, encoding] : llvm::enumerate(encodings))
    if (failed(planResult(i, encoding)))
      return failure();

  // All who load a tensor come after it, and so are known before it is planned.
  for (Operation *op = block.getTerminator(); op; op = op->getPrevNode()) {
    for (Value value : op->getResults()) {
      if (!wanted.contains(value))
        continue;
      Target &target = addTarget(value, facts.getShape(value));
      plan.stored[value] = &target;
      if (failed(planMap(target, wanted.at(value), /*isResult=*/false)))
        return failure();
    }
  }
  return std::move(plan);
}

FailureOr<Plan> act::makePlan(func::FuncOp function,
                              ArrayRef<Encoding> encodings, Extents &facts) {
  return Planner(function, facts).run(encodings);
}
