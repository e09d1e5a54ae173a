//===- Grouping.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds the pieces that can share a kernel: those that wait for the same number
// of kernels and have the same loops. Pieces that read the same tensor may also
// cut their loops to match, or lie in different sections of the same rows.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

#include "llvm/ADT/SmallBitVector.h"

#include <set>

using namespace mlir;
using namespace mlir::act;

namespace {
/// A kernel as it grows.
class Candidate : public Group {
public:
  Candidate(Piece &founder, unsigned level);

  /// Takes `piece` in if it can.
  bool consider(Piece &piece);

private:
  bool hasRowStatistics() const {
    return llvm::any_of(pieces,
                        [](Piece *piece) { return piece->hasRowStatistics(); });
  }
  /// Returns whether `piece` reads a tensor that a member reads, which varies
  /// from row to row. If `isWhole`, it also varies along all of a row.
  bool sharesInput(const Piece &piece, bool isWhole = false) const;
  /// Returns `piece` with the rows and a section of this kernel, if it has
  /// them.
  std::optional<Piece> fit(const Piece &piece) const;
  bool tryToAdd(Piece &piece);

  /// Of the sums beside rows: whether they keep only a part of the columns, and
  /// the row loops that all of them are over.
  std::optional<bool> sumsWithinRows;
  llvm::SmallBitVector summedRows;
};
} // namespace

Candidate::Candidate(Piece &founder, unsigned level)
    : Group{level, founder.getExtents(founder.rows), {}, {}},
      summedRows(rows.size(), true) {
  tryToAdd(founder);
}

bool Candidate::sharesInput(const Piece &piece, bool isWhole) const {
  auto isFull = [&](const Piece &reader, const TraceNode &load) {
    auto varies = [&](unsigned loop) {
      return reader.extents[loop] == 1 || uses(load.access, loop);
    };
    return llvm::all_of(reader.rows, varies) &&
           (!isWhole || llvm::all_of(reader.columns, varies));
  };
  DenseSet<Value> inputs;
  for (const TraceNode &load : piece.getNodes(TraceNode::Kind::Load))
    if (isFull(piece, load))
      inputs.insert(load.value);
  return llvm::any_of(pieces, [&](Piece *member) {
    return llvm::any_of(
        member->getNodes(TraceNode::Kind::Load), [&](const TraceNode &load) {
          return inputs.contains(load.value) && isFull(*member, load);
        });
  });
}

std::optional<Piece> Candidate::fit(const Piece &piece) const {
  LoopList loops = piece.rows;
  loops.append(piece.columns);
  for (const Shape &section : sections) {
    Shape shape = rows;
    shape.append(section);
    if (multiply(shape) != multiply(piece.getExtents(loops)) ||
        (shape.size() != loops.size() && (piece.counts || !sharesInput(piece))))
      continue;
    Piece fitted = piece;
    if (std::optional<LoopList> parts = fitted.refine(loops, shape)) {
      fitted.rows.assign(ArrayRef(*parts).take_front(rows.size()));
      fitted.columns.assign(ArrayRef(*parts).drop_front(rows.size()));
      return fitted;
    }
  }
  return std::nullopt;
}

bool Candidate::tryToAdd(Piece &piece) {
  SmallVector<Shape> all = sections;
  for (const LoopList &loops : piece.getSections())
    if (Shape section = piece.getExtents(loops);
        !llvm::is_contained(all, section))
      all.push_back(section);
  bool hasRows = hasRowStatistics() || piece.hasRowStatistics();
  auto isSum = [](Piece *member) { return bool(member->sum); };
  if (!pieces.empty() && all.size() > sections.size() &&
      (all.size() > kMostSections || !sharesInput(piece) ||
       (!hasRows && (piece.sum || llvm::any_of(pieces, isSum)))))
    return false;

  if (piece.sum && hasRows) {
    // A thread keeps a total for each of its columns over the rows of its team.
    // Other sums take the row in a pass of their own.
    auto isKept = [&](unsigned loop) { return uses(piece.destination, loop); };
    bool isWithin = !llvm::all_of(piece.columns, isKept);
    llvm::SmallBitVector common = summedRows;
    for (auto [i, loop] : llvm::enumerate(piece.rows))
      common[i] = common[i] && !isKept(loop);
    if (!pieces.empty() &&
        (llvm::none_of(piece.columns, isKept) ||
         sumsWithinRows.value_or(isWithin) != isWithin ||
         (!isWithin && (common.none() || !piece.endsInColumns()))))
      return false;
    sumsWithinRows = isWithin;
    summedRows = common;
  } else if (piece.sum && llvm::any_of(pieces, [&](Piece *member) {
               return member->hasStatistics() || sections.size() > 1;
             })) {
    return false;
  }
  sections = all;
  pieces.push_back(&piece);
  return true;
}

bool Candidate::consider(Piece &piece) {
  if (piece.counts != pieces.front()->counts ||
      llvm::any_of(pieces, [&](Piece *member) {
        return (member->getGroup() != 0 && piece.getGroup() != 0 &&
                member->getGroup() != piece.getGroup()) ||
               (member->sum && piece.isPacked()) ||
               (piece.sum && member->isPacked());
      }))
    return false;
  // A row of several loops takes so many registers that two would spill.
  if (piece.columns.size() > 1 && hasRowStatistics() &&
      !sharesInput(piece, /*isWhole=*/true))
    return false;
  if (std::optional<Piece> fitted =
          piece.hasStatistics() ? std::nullopt : fit(piece)) {
    std::swap(piece, *fitted);
    if (tryToAdd(piece))
      return true;
    piece = std::move(*fitted);
    return false;
  }
  return piece.getExtents(piece.rows) == rows &&
         piece.getSections().empty() == sections.empty() &&
         (piece.hasStatistics() || !rows.empty() || sections.empty() ||
          hasRowStatistics()) &&
         tryToAdd(piece);
}

namespace {
/// Finds how many kernels must have run before each piece can.
class Levels {
public:
  explicit Levels(Plan &plan) : plan(plan) {}

  /// Visits `target`, and all that it needs.
  unsigned visit(Target &target);
  /// Lets the small maps that finish sums wait for each other, so that the sums
  /// take one launch whatever their levels.
  void delayFinishers(unsigned numResults);

  /// The pieces that were visited.
  llvm::MapVector<Piece *, unsigned> levels;

private:
  Plan &plan;
};
} // namespace

unsigned Levels::visit(Target &target) {
  if (target.numLevels)
    return *target.numLevels;
  unsigned numLevels = 0, layer = 0, first = 0;
  for (Piece &piece : target.pieces) {
    if (std::exchange(layer, piece.layer) != piece.layer)
      first = numLevels;
    unsigned level = first;
    for (const TraceNode &load : piece.getNodes(TraceNode::Kind::Load))
      if (Target *source = plan.stored.lookup(load.value))
        level = std::max(level, visit(*source));
    levels[&piece] = level;
    numLevels = std::max(numLevels, level + 1);
  }
  return *(target.numLevels = numLevels);
}

static Shape getSpace(const Piece &piece) {
  Shape space = piece.getExtents(piece.rows);
  space.append(piece.getExtents(piece.columns));
  return space;
}

void Levels::delayFinishers(unsigned numResults) {
  std::set<Shape> reduced;
  for (Piece *piece : llvm::make_first_range(levels))
    if (piece->sum || piece->hasStatistics())
      reduced.insert(getSpace(*piece));
  std::map<Shape, SmallVector<Piece *>> finishers;
  for (unsigned i : llvm::seq(numResults))
    for (Piece &piece : plan.targets[i].pieces)
      if (levels[&piece] != 0 && plan.targets[i].pieces.back().layer == 0 &&
          reduced.count(getSpace(piece)) == 0)
        finishers[getSpace(piece)].push_back(&piece);
  for (ArrayRef<Piece *> pieces : llvm::make_second_range(finishers)) {
    unsigned last = 0;
    for (Piece *piece : pieces)
      last = std::max(last, levels[piece]);
    for (Piece *piece : pieces)
      levels[piece] = last;
  }
}

SmallVector<Group, 0> act::groupPieces(Plan &plan, unsigned numResults) {
  Levels levels(plan);
  for (unsigned i : llvm::seq(numResults))
    levels.visit(plan.targets[i]);
  levels.delayFinishers(numResults);

  // Those with the most to say about the loops found the kernels.
  std::multimap<std::tuple<bool, bool, size_t, bool>, Piece *, std::greater<>>
      pieces;
  for (Piece *piece : llvm::make_first_range(levels.levels))
    pieces.emplace(std::tuple(piece->hasRowStatistics(), piece->hasStatistics(),
                              piece->rows.size() + piece->columns.size(),
                              bool(piece->sum)),
                   piece);
  std::map<unsigned, SmallVector<Candidate, 0>> candidates;
  for (Piece *piece : llvm::make_second_range(pieces)) {
    unsigned level = levels.levels[piece];
    if (llvm::none_of(candidates[level], [&](Candidate &kernel) {
          return kernel.consider(*piece);
        }))
      candidates[level].emplace_back(*piece, level);
  }

  // The kernels of a level, and their outputs, are in the order of the results.
  auto isBefore = [&](Piece *a, Piece *b) {
    return levels.levels.find(a) < levels.levels.find(b);
  };
  SmallVector<Group, 0> groups;
  for (auto &kernels : llvm::make_second_range(candidates)) {
    for (Candidate &kernel : kernels)
      llvm::sort(kernel.pieces, isBefore);
    llvm::sort(kernels, [&](const Candidate &a, const Candidate &b) {
      return isBefore(a.pieces.front(), b.pieces.front());
    });
    llvm::append_range(groups, kernels);
  }
  return groups;
}
