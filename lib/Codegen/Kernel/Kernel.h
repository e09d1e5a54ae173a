//===- Kernel.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An act.kernel on memrefs, in the terms that code generation needs.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_KERNEL_H
#define ACT_LIB_CODEGEN_KERNEL_KERNEL_H

#include "Combiner.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::act {

struct KernelOperand {
  /// A sum is an output that is reduced, by whatever combiner. A summary has
  /// one element for each row or group.
  enum class Role : uint8_t { Input, Output, Sum, Summary };
  /// What of an `act.tiled_view` an operand stands for. Its rows and columns
  /// are indices, from which a store works out the rest of the address.
  enum class Part : uint8_t { Matrix, Row, Column };

  Value memref;
  Role role;
  /// For each loop, the dimensions of the memref that it indexes.
  SmallVector<SmallVector<unsigned, 1>> dims;
  /// If this operand is the even elements of a tensor, the position of the one
  /// that is the odd elements. One access then serves both.
  std::optional<unsigned> odd;
  /// The converse.
  std::optional<unsigned> even;
  /// The steps of the last loop that share one element.
  int64_t group = 1;
  /// For a sum.
  Combiner combiner = {};
  /// In a kernel with sections, the one that it varies in. The last of `dims`
  /// is then for that section's last loop, and these are for its others.
  std::optional<unsigned> section = {};
  SmallVector<SmallVector<unsigned, 1>, 0> outerDims = {};
  Part part = Part::Matrix;
  /// If it is tiled, the position of its row among the kernel's indices. Its
  /// column comes next.
  std::optional<unsigned> tiledRow = {};

  bool uses(unsigned loop) const { return !dims[loop].empty(); }
  /// Returns whether each step of the last loop has an element of its own.
  bool hasColumns() const { return !dims.back().empty() && group == 1; }
  /// Returns whether each of its bytes takes two values.
  bool isPacked() const { return group == KernelOp::kPair; }
  /// Returns whether it has one element for each group.
  bool hasGroups() const { return group > KernelOp::kPair; }
  bool isIn(unsigned other) const { return section.value_or(other) == other; }
  /// Returns whether it varies in a section that has several loops.
  bool spansLoops() const { return !outerDims.empty(); }
  bool usesAllLoops() const;
  bool usesNoLoop() const;
  Type getElementType() const;
  int64_t getElementBytes() const;
  /// Returns the bytes between neighbours when the operand is dense.
  int64_t getPitchBytes() const {
    return getElementBytes() * (odd || even ? 2 : 1);
  }
};

using InputFilter = function_ref<bool(const KernelOperand &)>;

/// A reduction of each row or group, whose result the kernel itself uses.
struct Statistic {
  Value term;
  Combiner combiner;
  /// Absent if it is over the whole row.
  std::optional<int64_t> group;
  unsigned section;
  /// Unless this is null, it is needed only where this holds.
  Value condition;
};

/// Some statistics of whole rows that can be computed together, by position.
/// They have one condition.
using Round = SmallVector<unsigned>;

/// A round, or successive ones with one condition. `derived` has the values
/// that can then be computed once for the row, and that its elements need.
struct Phase {
  SmallVector<Round, 1> rounds;
  Value condition;
  SmallVector<Value> derived = {};
};

/// Says which rows a kernel may touch: those whose token is below the count.
struct LiveRows {
  /// The position of the input that holds the counts.
  unsigned counts;
  /// Absent if there is only one token.
  std::optional<unsigned> tokenLoop;
};

class Kernel {
public:
  /// Returns the kernels of `function` in order, or fails with a diagnostic if
  /// it has not been fused and bufferized.
  static FailureOr<SmallVector<KernelOp>> findAll(func::FuncOp function);

  explicit Kernel(KernelOp op);

  KernelOp getOp() const { return op; }
  bool isRowWise() const { return rowWise; }
  bool hasSections() const { return op.getSections().has_value(); }
  unsigned getNumSections() const { return op.getNumSections(); }
  bool sumsWithinRows() const { return withinRows; }

  /// Loops with a static extent of 1 do not count, but there is always one.
  /// The last stands for the loops of all sections.
  unsigned getNumLoops() const { return operands.front().dims.size(); }

  /// Returns the op's own number for `loop`.
  unsigned getOpLoop(unsigned loop) const { return loops[loop]; }

  /// Returns the number here of the op's loop `opLoop`, if it counts.
  std::optional<unsigned> findLoop(int64_t opLoop) const;

  /// Returns this kernel with `loop` and the last loop exchanged.
  Kernel withLastLoop(unsigned loop) const;

  /// Returns the inputs, the counts among them, and then all that is written.
  ArrayRef<KernelOperand> getOperands() const { return operands; }
  unsigned getNumInputs() const { return numInputs; }
  /// Returns the loops whose steps the body asks for, each as an operand
  /// without memory whose elements are their own positions. Then come the rows
  /// and columns of tiled outputs.
  ArrayRef<KernelOperand> getIndices() const { return indices; }

  /// Returns the positions of the operands that are sums.
  SmallVector<unsigned> getSums() const;

  /// Returns whether some operands are interleaved.
  bool hasPairs() const {
    return llvm::any_of(operands, [](const KernelOperand &operand) {
      return operand.odd.has_value();
    });
  }

  /// Returns the largest pitch among the operands that are not broadcast.
  int64_t getWidestPitch() const;

  /// Returns the bytes of one element of each input that `filter` accepts.
  int64_t getInputBytes(InputFilter filter) const;
  /// The same for the inputs that are not broadcast.
  int64_t getFullInputBytes() const {
    return getInputBytes(
        [](const KernelOperand &input) { return input.usesAllLoops(); });
  }

  /// Each comes after those that it depends on.
  ArrayRef<Statistic> getStatistics() const { return statistics; }
  /// Returns the statistics of whole rows, in as few rounds as can be, each of
  /// which depends on the earlier ones alone.
  ArrayRef<Phase> getPhases() const { return phases; }
  /// What a lane knows of its row: the statistics, then the derived values.
  ArrayRef<Value> getKnown() const {
    return ArrayRef(arguments).drop_front(numInputs).drop_back(indices.size());
  }
  /// Returns the number of rounds that have no condition.
  int64_t countUsualRounds() const;

  /// Returns the positions of the others. They have one group size, and no
  /// statistic of a whole row depends on them.
  SmallVector<unsigned>
  getGroupStatistics(std::optional<unsigned> section = {}) const;

  /// Returns whether the statistics are sums of a row that are only stored.
  bool onlyStoresStatistics() const;

  /// Returns whether anything but a summary of the row is written in `section`.
  bool writesColumns(unsigned section) const;

  /// Returns whether `value`, of the body, is computed from `input`.
  bool needsInput(Value value, unsigned input) const {
    return getSlice(value).contains(arguments[input]);
  }

  /// If all terms but one of the statistic at `position` are its identity,
  /// returns the value that gives that one's column.
  Value findOnlyColumn(unsigned position) const;

  const std::optional<LiveRows> &getLiveRows() const { return liveRows; }

  /// Returns the value in the body that the written operand `index` takes, or
  /// for a sum its term.
  Value getResult(unsigned index) const { return results[index - numInputs]; }
  /// Has null for the summaries, and for what is written in other sections.
  SmallVector<Value> getResults(unsigned section = 0) const;

  /// Builds what the values `wanted` of the body need, once for each of
  /// `lanes`: the inputs, what is known and the indices, as scalars or as
  /// vectors of `width` elements. Those that are not needed may be null, and so
  /// may a derived value, which is then computed.
  SmallVector<SmallVector<Value>> evaluate(ImplicitLocOpBuilder &builder,
                                           ArrayRef<SmallVector<Value>> lanes,
                                           ArrayRef<Value> wanted,
                                           int64_t width = 1) const;

private:
  KernelOperand describe(Value memref, AffineMap map) const;
  KernelOperand describe(OpOperand &use) const;

  /// Returns `wanted` and the values of the body that they depend on, as far
  /// back as the inputs, the statistics and whatever else `lane` has.
  DenseSet<Value> getSlice(ArrayRef<Value> wanted,
                           ArrayRef<Value> lane = {}) const;
  SmallVector<Round> findRounds() const;
  void findPhases();

  mutable KernelOp op;
  bool rowWise;
  bool withinRows;
  SmallVector<unsigned> loops;
  SmallVector<KernelOperand, 0> operands;
  SmallVector<KernelOperand, 0> indices;
  unsigned numInputs = 0;
  SmallVector<Value> results;
  SmallVector<Statistic> statistics;
  SmallVector<Phase, 0> phases;
  std::optional<LiveRows> liveRows;
  /// The values of the body that a lane holds, in its order. The counts have
  /// none.
  SmallVector<Value> arguments;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_KERNEL_H
