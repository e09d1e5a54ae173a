//===- Piece.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A part of a stored tensor that one nest of loops computes, with those loops
// arranged as a kernel has them: rows, and then columns.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_PIECE_H
#define ACT_LIB_CODEGEN_FUSION_PIECE_H

#include "Trace.h"

namespace mlir::act {

struct Target;

using LoopList = SmallVector<unsigned, 4>;

/// The sections of a row that a thread has registers for.
inline constexpr size_t kMostSections = 4;

struct Piece : Trace {
  Piece(Trace trace, const Domain &domain);

  Shape getExtents(ArrayRef<unsigned> loops) const;
  auto getNodes(TraceNode::Kind kind) const {
    return llvm::make_filter_range(
        nodes, [kind](const TraceNode &node) { return node.kind == kind; });
  }
  bool hasStatistics() const {
    return !getNodes(TraceNode::Kind::Statistic).empty();
  }
  bool hasRowStatistics() const;
  /// Returns the size of its statistics' groups, or 0.
  int64_t getGroup() const;
  /// Returns whether two of its points go to each element.
  bool isPacked() const;
  /// Returns whether the columns are the last dimensions of the target.
  bool endsInColumns() const;
  /// Returns its columns if it has any, and the other loops of its statistics.
  SmallVector<LoopList> getSections() const;

  /// Sets the rows and the columns. Returns the statistics that stand in the
  /// way, with the reason. The piece is of no use if there are any.
  DenseMap<Value, StringRef> arrange(const Extents &facts);

  /// Cuts `loops` into more, which have `shape` and are returned. Changes
  /// nothing, and returns nothing, if that cannot be.
  std::optional<LoopList> refine(ArrayRef<unsigned> loops, const Shape &shape);

  Target *target = nullptr;
  /// Where each point goes in the target.
  Access destination;
  /// Unless this is null, the points that go to one element are combined by it.
  linalg::GenericOp sum;
  /// If only the live rows are wanted, the argument that counts them. The first
  /// two loops are then experts and tokens.
  Value counts;
  /// It overwrites the pieces of its target that have a lower layer.
  unsigned layer = 0;

  LoopList rows;
  /// Empty if it has one element for each row.
  LoopList columns;

private:
  void substitute(ArrayRef<unsigned> loops, ArrayRef<Linear> replacements);
  /// Returns how many of the extents of `shape` make up each of `loops`.
  std::optional<SmallVector<size_t>> findRefinement(ArrayRef<unsigned> loops,
                                                    const Shape &shape) const;
  void replaceByParts(ArrayRef<unsigned> loops, ArrayRef<size_t> numParts,
                      ArrayRef<unsigned> parts);
  /// Makes `inner` run over `outer` too, if every access allows it.
  bool merge(unsigned outer, unsigned inner, bool allowsGroups);
  void mergeAll(LoopList &loops, bool allowsGroups);
  void sortLikeInputs(MutableArrayRef<unsigned> loops) const;

  LoopList getKept(const TraceNode &statistic) const;
  /// Returns the loops that are kept by the statistic of rows that keeps most.
  LoopList getFinestRows() const;
  void formGroups();
  StringRef findObstacle(const Extents &facts) const;

  /// The loops of the domain that have several steps, or that counts need.
  LoopList own;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_PIECE_H
