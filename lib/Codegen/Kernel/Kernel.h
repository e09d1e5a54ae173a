//===- Kernel.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the fused, bufferized generics of one kernel compute, in the terms that
// code generation needs.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_KERNEL_H
#define ACT_LIB_CODEGEN_KERNEL_KERNEL_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

/// On a generic: it reduces rows or groups to statistics, or has one element
/// for each of those and reads nothing else.
inline constexpr StringLiteral kStatisticsAttrName = "act.statistics";
/// On a generic: a number that it shares with the others of its kernel.
inline constexpr StringLiteral kRowKernelAttrName = "act.row_kernel";

/// A group is a power of two, and no vector straddles two.
inline constexpr int64_t kLeastGroup = 16;

/// Returns n if `index` is a loop divided into groups of n, and otherwise 1.
int64_t getGroupSize(AffineExpr index);
/// The same for the last index of `map`.
int64_t getGroupSize(AffineMap map);

struct KernelOperand {
  /// A summary is an output with one element for each row or group.
  enum class Role : uint8_t { Input, Output, Sum, Summary };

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

  bool uses(unsigned loop) const { return !dims[loop].empty(); }
  /// Returns whether each step of the last loop has an element of its own.
  bool hasColumns() const { return !dims.back().empty() && group == 1; }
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

/// A sum or maximum along the last loop, which the kernel itself uses.
struct Statistic {
  Value term;
  bool isMaximum;
  /// Absent if it is over the whole row.
  std::optional<int64_t> group;
  /// The generics' temporary for it. Only if it is read elsewhere is it needed,
  /// and then an operand.
  Value buffer;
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
  /// Returns the generics that form a kernel with `op`. It runs at the last.
  static SmallVector<linalg::GenericOp> getMembers(linalg::GenericOp op);

  static bool isLastMember(linalg::GenericOp op) {
    return op == getMembers(op).back();
  }

  /// Returns whether the kernel of `op` has statistics, groups or live rows.
  /// Its last loop then stays its last.
  static bool isRowWise(linalg::GenericOp op);

  /// Fails with a diagnostic if the kernel of `op` is not of the form that
  /// fusion leaves.
  static FailureOr<Kernel> analyze(linalg::GenericOp op);

  ArrayRef<linalg::GenericOp> getOps() const { return ops; }
  linalg::GenericOp getOp() const { return ops.back(); }
  bool isRowWise() const { return isRowWise(getOp()); }

  /// Loops with a static extent of 1 do not count, but there is always one.
  unsigned getNumLoops() const { return operands.front().dims.size(); }

  /// Returns this kernel with `loop` and the last loop exchanged.
  Kernel withLastLoop(unsigned loop) const;

  /// Returns the inputs, then all that is written.
  ArrayRef<KernelOperand> getOperands() const { return operands; }
  unsigned getNumInputs() const { return numInputs; }
  /// Returns the positions of the operands that are sums.
  SmallVector<unsigned> getSums() const;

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
  /// Returns the positions of the statistics of whole rows, in as few rounds as
  /// can be, each of which depends on the earlier ones alone.
  SmallVector<SmallVector<unsigned>> getRounds() const;
  /// Returns the positions of the others. They have one group size, and no
  /// statistic of a whole row depends on them.
  SmallVector<unsigned> getGroupStatistics() const;

  /// Returns whether the statistic at `position` is computed from `input`.
  bool needsInput(unsigned position, unsigned input) const;

  const std::optional<LiveRows> &getLiveRows() const { return liveRows; }

  /// Returns the value in the body that the written operand `index` takes, or
  /// for a sum its term.
  Value getResult(unsigned index) const { return results[index - numInputs]; }
  ArrayRef<Value> getResults() const { return results; }

  /// Builds what the values `wanted` of the body need, once for each of
  /// `lanes`: the inputs and then the statistics, as scalars or as vectors of
  /// `width` elements. Those that are not needed may be null.
  SmallVector<SmallVector<Value>> evaluate(ImplicitLocOpBuilder &builder,
                                           ArrayRef<SmallVector<Value>> lanes,
                                           ArrayRef<Value> wanted,
                                           int64_t width = 1) const;

private:
  friend class KernelReader;

  /// Returns `wanted` and the values of the body that they depend on.
  DenseSet<Value> getSlice(ArrayRef<Value> wanted) const;

  SmallVector<linalg::GenericOp> ops;
  SmallVector<KernelOperand> operands;
  unsigned numInputs = 0;
  SmallVector<Value> results;
  SmallVector<Statistic> statistics;
  std::optional<LiveRows> liveRows;
  /// For each argument of the body, its position in a lane.
  SmallVector<std::pair<Value, unsigned>> arguments;
};

/// Returns the use of the term that `op` combines with its `init`, by a sum or
/// a maximum, or null if it does anything else with that init.
OpOperand *getTerm(linalg::GenericOp op, OpOperand &init);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_KERNEL_H
