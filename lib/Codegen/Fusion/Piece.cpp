//===- Piece.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Arranges the loops of a piece.
//
// The loops that its statistics keep are the rows, and the others the columns.
// A maximum over a few neighbouring columns, as a quantiser takes, does not
// count: it is over a group within the row.
//
//===----------------------------------------------------------------------===//

#include "Piece.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Generics.h"

using namespace mlir;
using namespace mlir::act;

Piece::Piece(Trace trace, const Domain &domain) : Trace(std::move(trace)) {
  own = llvm::to_vector<4>(llvm::seq<unsigned>(domain.extents.size()));
}

Shape Piece::getExtents(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector<4>(loops,
                                [&](unsigned loop) { return extents[loop]; });
}

static bool isOfRow(const TraceNode &node) {
  return node.kind == TraceNode::Kind::Statistic && node.group == 0;
}

bool Piece::hasRowStatistics() const { return llvm::any_of(nodes, isOfRow); }

int64_t Piece::getGroup() const {
  return llvm::max_element(nodes,
                           [](const TraceNode &a, const TraceNode &b) {
                             return a.group < b.group;
                           })
      ->group;
}

bool Piece::isPacked() const {
  return !destination.empty() &&
         llvm::any_of(destination.back().steps, [](const Step &step) {
           return step.group == KernelOp::kPair;
         });
}

bool Piece::endsInColumns() const {
  LoopList loops;
  for (const Linear &index : destination)
    for (const Step &step : index.steps)
      loops.push_back(step.loop);
  return ArrayRef(loops).take_back(columns.size()) == ArrayRef(columns);
}

SmallVector<LoopList> Piece::getSections() const {
  SmallVector<LoopList> sections;
  if (!columns.empty())
    sections.push_back(columns);
  for (const TraceNode &node : getNodes(TraceNode::Kind::Statistic))
    if (LoopList loops(ArrayRef(node.loops));
        node.group == 0 && !llvm::is_contained(sections, loops))
      sections.push_back(loops);
  return sections;
}

//===----------------------------------------------------------------------===//
// Changing loops
//===----------------------------------------------------------------------===//

void Piece::substitute(ArrayRef<unsigned> loops,
                       ArrayRef<Linear> replacements) {
  Access all = llvm::map_to_vector<0>(llvm::seq<unsigned>(extents.size()),
                                      Linear::getLoop);
  for (auto [loop, replacement] : llvm::zip_equal(loops, replacements))
    all[loop] = replacement;
  for (Linear &index : destination)
    index = index.substitute(all);
  for (TraceNode &node : nodes)
    for (Linear &index : node.access)
      index = index.substitute(all);
}

std::optional<SmallVector<size_t>>
Piece::findRefinement(ArrayRef<unsigned> loops, const Shape &shape) const {
  SmallVector<size_t> numParts;
  ArrayRef<Polynomial> rest = shape;
  for (unsigned loop : loops) {
    size_t count = 1;
    while (count <= rest.size() &&
           multiply(rest.take_front(count)) != extents[loop])
      ++count;
    auto hasGroups = [&](const TraceNode &node) {
      return llvm::any_of(node.access, [&](const Linear &index) {
        return index.find(loop) && index.find(loop)->group != 1;
      });
    };
    // The parts of a sum are laid out as its loops are.
    if (count > rest.size() ||
        (count > 1 && ((sum && uses(destination, loop)) ||
                       (isPacked() && loop == columns.back()) ||
                       llvm::any_of(nodes, hasGroups))))
      return std::nullopt;
    numParts.push_back(count);
    rest = rest.drop_front(count);
  }
  return rest.empty() ? std::optional(numParts) : std::nullopt;
}

void Piece::replaceByParts(ArrayRef<unsigned> loops, ArrayRef<size_t> numParts,
                           ArrayRef<unsigned> parts) {
  for (TraceNode &node : nodes)
    if (ArrayRef(node.loops) == loops)
      node.loops.assign(parts);
  Access replacements;
  for (size_t count : numParts) {
    Linear &index = replacements.emplace_back();
    for (unsigned part : parts.take_front(count))
      index = index * extents[part] + Linear::getLoop(part);
    parts = parts.drop_front(count);
  }
  substitute(loops, replacements);
}

std::optional<LoopList> Piece::refine(ArrayRef<unsigned> loops,
                                      const Shape &shape) {
  std::optional<SmallVector<size_t>> numParts = findRefinement(loops, shape);
  if (!numParts)
    return std::nullopt;
  auto parts = llvm::to_vector<4>(
      llvm::seq<unsigned>(extents.size(), extents.size() + shape.size()));
  extents.append(shape);
  replaceByParts(loops, *numParts, parts);
  return parts;
}

/// Rewrites `access` for an `inner` loop, of `extent` steps, that runs over
/// `outer` too. Returns whether there is such an access.
static bool mergeIn(Access &access, unsigned outer, unsigned inner,
                    const Polynomial &extent, bool allowsGroups) {
  int64_t size = extent.getConstant().value_or(0);
  allowsGroups &= size >= KernelOp::kLeastGroup && llvm::isPowerOf2_64(size) &&
                  !uses(access, inner);
  for (Linear &index : access) {
    const Step *slow = index.find(outer), *fast = index.find(inner);
    if (!slow && !fast)
      continue;
    if (!slow || (fast ? slow->stride * fast->group != fast->stride * extent
                       : !std::exchange(allowsGroups, false)))
      return false;
    Linear groups;
    if (!fast)
      groups.steps.push_back({inner, slow->stride, size});
    index.steps.erase(slow);
    index = index + groups;
  }
  return true;
}

bool Piece::merge(unsigned outer, unsigned inner, bool allowsGroups) {
  Access merged = destination;
  SmallVector<Access> accesses;
  if (!mergeIn(merged, outer, inner, extents[inner], allowsGroups && !sum))
    return false;
  for (const TraceNode &node : nodes)
    if (!mergeIn(accesses.emplace_back(node.access), outer, inner,
                 extents[inner],
                 allowsGroups && node.kind != TraceNode::Kind::Index))
      return false;

  destination = merged;
  for (auto [node, access] : llvm::zip_equal(nodes, accesses)) {
    node.access = access;
    llvm::erase(node.loops, outer);
  }
  extents[inner] = extents[inner] * extents[outer];
  llvm::erase(own, outer);
  return true;
}

void Piece::mergeAll(LoopList &loops, bool allowsGroups) {
  for (size_t i = loops.size(); i > 1; --i)
    if (merge(loops[i - 2], loops[i - 1], allowsGroups && i == loops.size()))
      loops.erase(loops.begin() + i - 2);
}

/// Two pieces that read one tensor then have their loops in the same order,
/// however they transpose it.
void Piece::sortLikeInputs(MutableArrayRef<unsigned> loops) const {
  const TraceNode *leader = nullptr;
  for (const TraceNode &node : getNodes(TraceNode::Kind::Load))
    if (auto argument = dyn_cast<BlockArgument>(node.value);
        argument &&
        llvm::all_of(loops,
                     [&](unsigned loop) { return uses(node.access, loop); }) &&
        (!leader || argument.getArgNumber() <
                        cast<BlockArgument>(leader->value).getArgNumber()))
      leader = &node;
  if (!leader || counts)
    return;
  auto getDim = [&](unsigned loop) {
    return llvm::find_if(leader->access,
                         [&](const Linear &index) { return index.find(loop); });
  };
  llvm::sort(loops, [&](unsigned a, unsigned b) {
    return std::pair(getDim(a), a) < std::pair(getDim(b), b);
  });
}

//===----------------------------------------------------------------------===//
// Finding the rows
//===----------------------------------------------------------------------===//

LoopList Piece::getKept(const TraceNode &statistic) const {
  return llvm::filter_to_vector<4>(own, [&](unsigned loop) {
    return extents[loop] == 1 || uses(statistic.access, loop);
  });
}

LoopList Piece::getFinestRows() const {
  LoopList finest;
  for (const TraceNode &node : llvm::make_filter_range(nodes, isOfRow))
    if (LoopList kept = getKept(node); kept.size() > finest.size())
      finest = kept;
  return finest;
}

void Piece::formGroups() {
  LoopList finest = getFinestRows();
  if (sum || finest.size() <= (counts ? KernelOp::kTokenLoop + 1 : 0) ||
      !llvm::equal(ArrayRef(own).take_front(finest.size()), finest) ||
      own.size() > finest.size() + 1)
    return;

  Piece grouped = *this;
  std::optional<unsigned> inner;
  for (TraceNode &node : grouped.nodes) {
    if (!isOfRow(node) || getKept(node) != finest)
      continue;
    node.group = extents[node.loops.front()].getConstant().value_or(0);
    if (node.loops.size() != 1 ||
        inner.value_or(node.loops[0]) != node.loops[0] ||
        !llvm::isPowerOf2_64(node.group) ||
        node.group < KernelOp::kLeastGroup ||
        node.group > KernelOp::kLargestGroup ||
        !isa<arith::MaximumFOp, arith::MinimumFOp>(
            getCombiner(node.value.getDefiningOp<linalg::GenericOp>())))
      return;
    inner = node.loops.front();
  }
  // The groups get a loop of their own, since a row may be as long as one.
  if (own.size() == finest.size()) {
    grouped.own.push_back(extents.size());
    grouped.extents.push_back(extents[*inner]);
  }
  unsigned column = grouped.own.back();
  if (grouped.extents[column] != extents[*inner] ||
      llvm::any_of(grouped.nodes, [&](const TraceNode &node) {
        return isOfRow(node) && llvm::is_contained(node.loops, *inner);
      }))
    return;
  grouped.replaceByParts(*inner, 1, column);
  if (grouped.merge(finest.back(), column, /*allowsGroups=*/true))
    *this = std::move(grouped);
}

StringRef Piece::findObstacle(const Extents &facts) const {
  // A team has a row to itself, so there must be rows enough for their work.
  Polynomial length = multiply(getExtents(columns));
  bool isCovered =
      columns.empty() || (!rows.empty() && columns == LoopList{own.back()});
  for (const TraceNode &node : llvm::make_filter_range(nodes, isOfRow)) {
    auto op = node.value.getDefiningOp<linalg::GenericOp>();
    Polynomial numTerms = 1;
    for (auto [dim, extent] :
         llvm::enumerate(facts.getShape(op.getInputs().front())))
      numTerms = keeps(op, dim) ? numTerms : numTerms * extent;
    isCovered |= facts.isAtMost(length, numTerms);
  }
  if (!isCovered)
    return "it is used on far more elements than it is taken over";
  if (counts &&
      !llvm::equal(ArrayRef(rows).take_front(2), ArrayRef<unsigned>{0, 1}))
    return "it is shared by rows that may not be live";
  if (sum && llvm::none_of(columns, [&](unsigned loop) {
        return uses(destination, loop);
      }))
    return "it is used in a sum over whole rows";
  auto isKept = [&](unsigned loop) { return uses(destination, loop); };
  if (sum && llvm::all_of(columns, isKept) && !endsInColumns())
    return "it is used in a sum whose columns are not its last dimension";
  if (getSections().size() > kMostSections)
    return "the row has too many parts of different lengths";
  return {};
}

DenseMap<Value, StringRef> Piece::arrange(const Extents &facts) {
  llvm::erase_if(own, [&](unsigned loop) {
    return extents[loop] == 1 && !(counts && loop <= KernelOp::kTokenLoop);
  });
  if (hasStatistics())
    formGroups();

  DenseMap<Value, StringRef> obstacles;
  if (!hasRowStatistics()) {
    rows = own;
    if (!hasStatistics()) {
      if (!counts)
        mergeAll(rows, /*allowsGroups=*/false);
      sortLikeInputs(rows);
    }
    if (rows.size() > (counts ? KernelOp::kTokenLoop + 1 : 0))
      columns = {rows.pop_back_val()};
    return obstacles;
  }

  rows = getFinestRows();
  for (const TraceNode &node : llvm::make_filter_range(nodes, isOfRow))
    if (getKept(node) != rows)
      obstacles[node.value] =
          "it is over other rows than the reduction that it meets";
  if (!obstacles.empty())
    return obstacles;
  columns = llvm::filter_to_vector<4>(
      own, [&](unsigned loop) { return !llvm::is_contained(rows, loop); });

  // A row that is cut into more loops is still combined in the same order.
  mergeAll(columns, /*allowsGroups=*/true);
  for (LoopList section : getSections()) {
    if (section == columns)
      continue;
    mergeAll(section, /*allowsGroups=*/true);
    if (auto numParts = findRefinement(section, getExtents(columns)))
      replaceByParts(section, *numParts, columns);
  }
  if (StringRef reason = findObstacle(facts); !reason.empty())
    for (const TraceNode &node : llvm::make_filter_range(nodes, isOfRow))
      obstacles[node.value] = reason;
  sortLikeInputs(rows);
  return obstacles;
}
