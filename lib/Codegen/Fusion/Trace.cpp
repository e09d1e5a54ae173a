//===- Trace.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the graph of scalars behind one element of a tensor.
//
//===----------------------------------------------------------------------===//

#include "Trace.h"

#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"

#include <deque>

using namespace mlir;
using namespace mlir::act;

/// A tensor is recomputed for so many different accesses. Each layer of
/// overlapping slices could otherwise double the work.
static constexpr unsigned kMostAccesses = 16;
/// The terms of a statistic may lie in so many parts of a concatenation.
static constexpr size_t kMostParts = 4;
static constexpr unsigned kMostNestedStatistics = 64;

namespace {
class Tracer {
public:
  Tracer(const TraceContext &context, const TraceRequest &request,
         const Domain &domain)
      : context(context), facts(context.facts), request(request),
        extents(domain.extents), numOwnLoops(extents.size()) {}

  std::variant<Trace, Reshaping> run(const Access &point);

private:
  /// A tensor and the number of an access to it. For a value in the body of a
  /// generic, the access gives that generic's loops.
  using Key = std::pair<Value, unsigned>;
  /// A node, or what must change before there is one.
  using Outcome = std::variant<unsigned, Reshaping>;
  /// Or the keys that it is made from.
  using Expansion = std::variant<unsigned, Reshaping, SmallVector<Key, 3>>;

  Key getKey(Value value, const Access &access);
  unsigned add(TraceNode node) {
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }
  unsigned addConstant(TypedAttr number);
  unsigned load(Value tensor, const Access &access, StringRef reason = {});

  Outcome evaluate(Key root);
  Expansion expandScalar(Value value, const Access &loops);
  Expansion expandTensor(Value tensor, const Access &access);
  Expansion expandView(Value tensor, const Access &access);
  Expansion reduce(linalg::GenericOp op, const Access &access);
  /// Returns loops for a statistic to run over `domain` with.
  SmallVector<unsigned> getSection(const Domain &domain);
  bool mayApply(const Reshaping &change) const;
  bool isSparseTable(Value tensor, const Access &access) const;

  const TraceContext &context;
  Extents &facts;
  const TraceRequest &request;
  Shape extents;
  unsigned numOwnLoops;

  std::vector<TraceNode> nodes;
  std::map<Access, unsigned> accessNumbers;
  SmallVector<const Access *> accesses;
  DenseMap<Key, unsigned> known;
  DenseMap<Value, unsigned> numAccesses;
  std::map<Shape, SmallVector<unsigned>> sections;
  /// The statistics whose terms are being traced.
  struct OpenStatistic {
    Access term;
    bool mayCut;
  };
  SmallVector<OpenStatistic, 2> open;
};
} // namespace

Tracer::Key Tracer::getKey(Value value, const Access &access) {
  // A scalar outside of any generic is the same at every point.
  bool isUniform =
      !isa<TensorType>(value.getType()) &&
      !isa<linalg::GenericOp>(value.getParentBlock()->getParentOp());
  auto [entry, isNew] =
      accessNumbers.try_emplace(isUniform ? Access() : access, accesses.size());
  if (isNew)
    accesses.push_back(&entry->first);
  return {value, entry->second};
}

unsigned Tracer::addConstant(TypedAttr number) {
  TraceNode node = {TraceNode::Kind::Constant};
  node.constant = number;
  return add(node);
}

unsigned Tracer::load(Value tensor, const Access &access, StringRef reason) {
  TraceNode node = {TraceNode::Kind::Load, tensor, access};
  node.reason = reason;
  return add(node);
}

Tracer::Expansion Tracer::expandScalar(Value value, const Access &loops) {
  using Keys = SmallVector<Key, 3>;
  auto generic =
      dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
  if (auto argument = dyn_cast<BlockArgument>(value); argument && generic) {
    OpOperand *input = generic.getMatchingOpOperand(argument);
    Access access;
    for (AffineExpr index :
         generic.getMatchingIndexingMap(input).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      access.push_back(loop ? loops[loop.getPosition()] : Linear());
    }
    return Keys{getKey(input->get(), access)};
  }
  Operation *op = value.getDefiningOp();
  if (!op || isa<tensor::DimOp>(op))
    return add({TraceNode::Kind::Capture, value});
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return add({TraceNode::Kind::Index, value, {loops[index.getDim()]}});
  if (auto element = dyn_cast<tensor::ExtractOp>(op)) {
    Access access;
    for (Value index : element.getIndices())
      access.push_back({facts.get(index)});
    return Keys{getKey(element.getTensor(), access)};
  }
  return llvm::map_to_vector<3>(
      op->getOperands(), [&](Value operand) { return getKey(operand, loops); });
}

bool Tracer::mayApply(const Reshaping &change) const {
  bool isOwn = change.loop < numOwnLoops;
  return change.loop >= request.numFixedLoops &&
         (change.kind == Reshaping::Kind::Split ||
          (isOwn ? request.mayCut : open.back().mayCut));
}

static bool hasGaps(Operation *op) {
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  return slice && slice.getSourceType().getRank() != 0 &&
         slice.getStaticStrides().back() > 1 &&
         slice.getStaticSizes().back() != 1;
}

/// Returns whether `tensor` is a table of which a kernel could load only single
/// elements, and would load each of them many times. The even and the odd
/// elements of one tensor are loaded together, as vectors.
bool Tracer::isSparseTable(Value tensor, const Access &access) const {
  Operation *op = tensor.getDefiningOp();
  if (!hasGaps(op) || !isa<BlockArgument>(op->getOperand(0)) ||
      llvm::count_if(op->getOperand(0).getUsers(), hasGaps) != 1)
    return false;
  constexpr int64_t kLeastUses = 4;
  return llvm::any_of(llvm::seq<unsigned>(extents.size()), [&](unsigned loop) {
    return (open.empty() ? loop < numOwnLoops : uses(open.back().term, loop)) &&
           extents[loop].getConstant().value_or(kLeastUses) >= kLeastUses &&
           !uses(access, loop);
  });
}

Tracer::Expansion Tracer::expandView(Value tensor, const Access &access) {
  if (isSparseTable(tensor, access))
    return load(tensor, access,
                "its elements have gaps between them, and each is used often");
  Resolution resolution =
      resolve(tensor.getDefiningOp(), access, extents, facts);
  if (auto *source = std::get_if<Source>(&resolution))
    return SmallVector<Key, 3>{getKey(source->tensor, source->access)};
  if (auto *change = std::get_if<Reshaping>(&resolution))
    return mayApply(*change) ? Expansion(*change)
                             : load(tensor, access,
                                    "reading through it would take too many "
                                    "pieces, or cut the live rows");
  return load(
      tensor, access,
      tensor.getDefiningOp<tensor::CollapseShapeOp>()
          ? "it is read in parts that straddle the dimensions which it joins"
          : "where its parts meet is not known to line up with how it is read");
}

Tracer::Expansion Tracer::expandTensor(Value tensor, const Access &access) {
  using Keys = SmallVector<Key, 3>;
  Operation *op = tensor.getDefiningOp();
  if (Value parts = context.sums.lookup(tensor))
    return Keys{getKey(parts, access)};
  // An empty tensor is taken to hold zeros, and not what the memory held. One
  // without elements is only ever read in loops that have no steps.
  if (isa_and_present<tensor::EmptyOp>(op) ||
      (op && llvm::is_contained(facts.getShape(tensor), 0)))
    return addConstant(Builder(op).getZeroAttr(getElementTypeOrSelf(tensor)));
  if (auto splat = dyn_cast_if_present<tensor::SplatOp>(op))
    return Keys{getKey(splat.getInput(), {})};
  if (auto fill = dyn_cast_if_present<linalg::FillOp>(op))
    return Keys{getKey(fill.value(), {})};
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return addConstant(splat.getSplatValue<TypedAttr>());

  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  if (!generic && !isView(op))
    return load(tensor, access);
  if (++numAccesses[tensor] > kMostAccesses)
    return load(tensor, access,
                "it would be computed too often for each result");
  if (generic && getCombiner(generic))
    return reduce(generic, access);
  if (request.loaded.contains(tensor))
    return load(tensor, access, request.loaded.at(tensor));
  if (!generic)
    return expandView(tensor, access);
  return Keys{getKey(generic.getBody()->back().getOperand(
                         cast<OpResult>(tensor).getResultNumber()),
                     access)};
}

SmallVector<unsigned> Tracer::getSection(const Domain &domain) {
  Shape shape = llvm::filter_to_vector<4>(
      domain.extents, [](const Polynomial &extent) { return extent != 1; });
  auto [entry, isNew] = sections.try_emplace(
      shape, llvm::to_vector(llvm::seq<unsigned>(
                 extents.size(), extents.size() + shape.size())));
  if (isNew)
    extents.append(shape);
  return entry->second;
}

Tracer::Expansion Tracer::reduce(linalg::GenericOp op, const Access &access) {
  Value result = op.getResult(0), terms = op.getInputs().front();
  bool isUnrolled = context.reductions.getKind(op) == ReductionKind::Unrolled;
  if (!isUnrolled && request.loaded.contains(result))
    return load(result, access, request.loaded.at(result));
  if ((!isUnrolled &&
       llvm::any_of(llvm::seq<unsigned>(numOwnLoops, extents.size()),
                    [&](unsigned loop) { return uses(access, loop); })) ||
      open.size() == kMostNestedStatistics)
    return load(result, access, "another reduction runs across its results");

  Shape reduced;
  for (auto [dim, extent] : llvm::enumerate(facts.getShape(terms)))
    if (!keeps(op, dim))
      reduced.push_back(extent);
  std::deque<Domain> parts = {Domain(reduced)};
  SmallVector<unsigned> totals;
  while (!parts.empty()) {
    Domain part = parts.front();
    parts.pop_front();
    auto reshape = [&](const Reshaping &change) {
      SmallVector<Domain, 2> changed = part.apply(change, facts);
      parts.insert(parts.begin(), changed.begin(), changed.end());
    };
    if (part.isEmpty())
      continue;
    SmallVector<unsigned> steps = llvm::filter_to_vector(
        llvm::seq<unsigned>(part.extents.size()),
        [&](unsigned loop) { return part.extents[loop] != 1; });
    if (isUnrolled && !steps.empty()) {
      reshape({Reshaping::Kind::Cut, steps.front(), 1});
      continue;
    }

    SmallVector<unsigned> section = getSection(part);
    Access loops(part.extents.size()), point;
    for (auto [own, loop] : llvm::zip_equal(steps, section))
      loops[own] = Linear::getLoop(loop);
    const Linear *kept = access.begin(), *summed = part.point.begin();
    for (unsigned dim : llvm::seq(op.getNumLoops()))
      point.push_back(keeps(op, dim) ? *kept++ : summed++->substitute(loops));

    open.push_back(
        {point, isUnrolled && !open.empty()
                    ? open.back().mayCut
                    : totals.size() + parts.size() + 1 < kMostParts});
    Outcome term = evaluate(getKey(terms, point));
    open.pop_back();
    if (auto *change = std::get_if<Reshaping>(&term)) {
      const unsigned *own = llvm::find(section, change->loop);
      if (own == section.end())
        return *change;
      reshape({change->kind, steps[own - section.begin()], change->size});
      continue;
    }
    unsigned node = std::get<unsigned>(term);
    if (!section.empty())
      node = add({TraceNode::Kind::Statistic,
                  result,
                  access,
                  {node},
                  {section.begin(), section.end()}});
    totals.push_back(node);
  }

  // A statistic has taken in the start, which may be combined more than once.
  if (totals.empty() || nodes[totals.front()].value != result)
    totals.insert(totals.begin(),
                  addConstant(getFillValue(op.getOutputs().front())));
  unsigned total = totals.front();
  for (unsigned next : llvm::drop_begin(totals))
    total = add({TraceNode::Kind::Op,
                 getCombiner(op)->getResult(0),
                 {},
                 {total, next}});
  return total;
}

Tracer::Outcome Tracer::evaluate(Key root) {
  // A long chain of ops would overflow the call stack.
  struct Frame {
    Key key;
    std::optional<SmallVector<Key, 3>> operands = {};
  };
  SmallVector<Frame> stack = {{root}};
  while (!stack.empty()) {
    auto [key, operands] = stack.pop_back_val();
    auto [value, number] = key;
    if (known.contains(key))
      continue;
    if (operands) {
      auto made = llvm::map_to_vector<2>(
          *operands, [&](Key each) { return known.at(each); });
      bool isOp = !isa<TensorType>(value.getType()) && value.getDefiningOp() &&
                  !value.getDefiningOp<tensor::ExtractOp>();
      known[key] =
          isOp ? add({TraceNode::Kind::Op, value, {}, made}) : made.front();
      continue;
    }
    Expansion expansion = isa<TensorType>(value.getType())
                              ? expandTensor(value, *accesses[number])
                              : expandScalar(value, *accesses[number]);
    if (auto *change = std::get_if<Reshaping>(&expansion))
      return *change;
    if (auto *node = std::get_if<unsigned>(&expansion)) {
      known[key] = *node;
      continue;
    }
    const auto &needed = std::get<SmallVector<Key, 3>>(expansion);
    stack.push_back({key, needed});
    for (Key operand : llvm::reverse(needed))
      stack.push_back({operand});
  }
  return known.at(root);
}

std::variant<Trace, Reshaping> Tracer::run(const Access &point) {
  Outcome outcome = evaluate(getKey(request.root, point));
  if (auto *change = std::get_if<Reshaping>(&outcome))
    return *change;

  // Attempts at statistics have left nodes behind.
  nodes.resize(std::get<unsigned>(outcome) + 1, nodes.front());
  llvm::BitVector isNeeded(nodes.size());
  isNeeded.set(nodes.size() - 1);
  for (size_t i : llvm::reverse(llvm::seq(nodes.size())))
    if (isNeeded[i])
      for (unsigned operand : nodes[i].operands)
        isNeeded.set(operand);
  Trace result = {extents, {}};
  SmallVector<unsigned> places(nodes.size());
  for (unsigned i : isNeeded.set_bits()) {
    places[i] = result.nodes.size();
    for (unsigned &operand :
         result.nodes.emplace_back(std::move(nodes[i])).operands)
      operand = places[operand];
  }
  return result;
}

std::variant<Trace, Reshaping> act::trace(const TraceContext &context,
                                          const TraceRequest &request,
                                          const Domain &domain) {
  return Tracer(context, request, domain).run(domain.point);
}

void act::combineWithStart(std::vector<TraceNode> &nodes,
                           linalg::GenericOp op) {
  auto term = static_cast<unsigned>(nodes.size() - 1);
  nodes.push_back({TraceNode::Kind::Constant});
  nodes.back().constant = getFillValue(op.getOutputs().front());
  nodes.push_back({TraceNode::Kind::Op,
                   getCombiner(op)->getResult(0),
                   {},
                   {term + 1, term}});
}
