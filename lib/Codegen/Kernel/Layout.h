//===- Layout.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where a kernel's operands lie in memory: the host code that works this out,
// and the accesses that a kernel makes with it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_LAYOUT_H
#define ACT_LIB_CODEGEN_KERNEL_LAYOUT_H

#include "Kernel.h"
#include "Tiles.h"

namespace mlir::act {

/// An element of a view, counted from its first. The accesses to one row share
/// the arithmetic for its `start`, which may be negative as `column` may not.
struct Position {
  Position(Index start, Index column = {}) : start(start), column(column) {}

  Index start;
  Index column;
};

/// An operand, indexed by the loops. A loop that it does not use has stride 0.
/// An index has no base: its single elements are their positions.
struct View {
  Value base;
  Index offset;
  SmallVector<Index> strides;
  /// For a sum that is stored in parts: how many, and how far apart.
  Index numParts = {};
  Index partStride = {};
  Combiner combiner = {};
  /// For the loops of its section before the last.
  SmallVector<Index, 0> outerStrides = {};
  /// For tiled scales, whose strides above lead only to their matrix.
  std::shared_ptr<const Tiles> tiles = {};

  static View get(ImplicitLocOpBuilder &builder, const KernelOperand &operand);

  /// Returns the address of the first element.
  Index getAddress() const;

  /// Returns the offset of the point that has `coordinates` in `loops`, and 0
  /// in the other loops, from the view's first element.
  Index locate(ArrayRef<unsigned> loops, ArrayRef<Index> coordinates) const;

  /// Returns a memref that ends with the `width` elements at `position`, and
  /// their index in it.
  std::pair<Value, Value> getWindow(Position position, int64_t width) const;

  /// Access `width` neighbouring elements; a width of 1 is a scalar. Unless
  /// `alignment` is 0, a vector starts on a multiple of that or of its own
  /// size.
  Value load(Position position, int64_t width = 1, int64_t alignment = 0) const;
  void store(Value value, Position position, int64_t alignment = 0) const;

  /// Asks for the element at `position` to be brought into the cache.
  void prefetch(Position position) const;
};

/// The extents of a kernel's loops, and a view for each of its operands and
/// then for each of its indices. The last extent is that of the longest
/// section.
class Layout {
public:
  Layout(ImplicitLocOpBuilder &builder, const Kernel &kernel);

  /// Reorders the loops so that the first output is walked in memory order, and
  /// merges into the last loop those that continue it in every operand. The
  /// merged ones get extent 1.
  void optimize();

  /// The same within each section, whose loops keep their order.
  void mergeSections();

  /// Exchanges two loops if `condition` holds.
  void exchangeLoops(size_t first, size_t second, Index condition);

  size_t getNumOperands() const { return kernel->getOperands().size(); }
  /// Returns what view `i` shows.
  const KernelOperand &getOperand(size_t i) const {
    return i < getNumOperands() ? kernel->getOperands()[i]
                                : kernel->getIndices()[i - getNumOperands()];
  }

  /// Returns the extents of the loops of `section`.
  ArrayRef<Index> getSection(unsigned section) const {
    return sections.empty() ? ArrayRef(extents).take_back()
                            : ArrayRef(sections[section]);
  }
  Index getLength(unsigned section) const {
    return lengths.empty() ? extents.back() : lengths[section];
  }

  Index getNumPoints() const;
  Index getNumRows() const;

  /// Returns the position in each view of the point that has `coordinates` in
  /// the first loops, and 0 in the rest.
  SmallVector<Index> locate(ArrayRef<Index> coordinates) const;

  /// For a kernel with live rows: loads the count, and returns whether the row
  /// at the positions `row` is among them.
  Index isLive(Index token, ArrayRef<Index> row) const;

  /// Stores the summaries that have an element for each group of a section, or
  /// without one for each row, given the kernel's statistics. It loads the
  /// inputs that they need, unless it is given `inputs`.
  void storeSummaries(std::optional<unsigned> section,
                      ArrayRef<Value> statistics, ArrayRef<Position> positions,
                      ArrayRef<Value> inputs = {}) const;

  /// Returns whether operand `i` either has no gaps along the last loop, or is
  /// broadcast along it if the kernel says so. With `asPairs`, interleaved
  /// operands count as one.
  Index hasDenseRows(size_t i, bool asPairs) const;

  /// The same for all operands.
  Index hasDenseRows(bool asPairs) const;

  /// Returns this layout with the constant strides that such rows have.
  Layout withDenseRows(bool asPairs) const;

  /// Returns whether every row of operand `i` starts at an address that suits
  /// vectors of `width` elements, in accesses of up to `bytes`. The rows lie
  /// along `loop`.
  Index startsAligned(size_t i, size_t loop, int64_t width,
                      int64_t bytes) const;

  const Kernel *kernel;
  SmallVector<Index> extents;
  SmallVector<View, 0> views;

  ImplicitLocOpBuilder &getBuilder() const { return extents[0].getBuilder(); }

private:
  void sortLoops();
  void mergeLoops();
  /// The stride of a loop with extent 1 is arbitrary, and must not count
  /// against an alignment.
  void clearUnitStrides();

  /// Empty unless the kernel has sections.
  SmallVector<SmallVector<Index>, 0> sections;
  SmallVector<Index, 0> lengths;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_LAYOUT_H
