//===- Kernel.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What a fused, bufferized linalg.generic computes, in the terms that code
// generation needs.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_KERNEL_H
#define ACT_LIB_CODEGEN_KERNEL_KERNEL_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

struct KernelOperand {
  enum class Role : uint8_t { Input, Output, Sum };

  Value memref;
  Role role;
  /// For each loop, the dimensions of the memref that it indexes.
  SmallVector<SmallVector<unsigned, 1>> dims;
  /// If this operand is the even elements of a tensor, the position of the one
  /// that is the odd elements. One access then serves both.
  std::optional<unsigned> odd;
  /// The converse.
  std::optional<unsigned> even;

  bool uses(unsigned loop) const { return !dims[loop].empty(); }
  bool usesAllLoops() const;
  bool usesNoLoop() const;
  Type getElementType() const;
  int64_t getElementBytes() const;
  /// Returns the bytes between neighbours when the operand is dense.
  int64_t getPitchBytes() const {
    return getElementBytes() * (odd || even ? 2 : 1);
  }
};

class Kernel {
public:
  /// Fails with a diagnostic if `op` is not of the form that fusion leaves.
  static FailureOr<Kernel> analyze(linalg::GenericOp op);

  linalg::GenericOp getOp() const { return op; }

  /// Loops with a static extent of 1 do not count, but there is always one.
  unsigned getNumLoops() const { return operands.front().dims.size(); }

  /// Returns the inputs, then the outputs and sums.
  ArrayRef<KernelOperand> getOperands() const { return operands; }
  unsigned getNumInputs() const { return numInputs; }
  /// Returns the positions of the operands that are sums.
  SmallVector<unsigned> getSums() const;

  /// Returns the largest pitch among the operands that are not broadcast.
  int64_t getWidestPitch() const;

  /// Builds the body, on scalars or on vectors of `width` elements. Returns a
  /// value for each output and a term for each sum.
  SmallVector<Value> evaluate(ImplicitLocOpBuilder &builder, ValueRange inputs,
                              int64_t width = 1) const;

private:
  // The op's accessors are not const.
  mutable linalg::GenericOp op;
  SmallVector<KernelOperand> operands;
  unsigned numInputs = 0;
  SmallVector<Value> results;
};

/// Returns the use of the term that `op` adds to its init `sum`, or null if it
/// does anything else with that init.
OpOperand *getSumTerm(linalg::GenericOp op, OpOperand &sum);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_KERNEL_H
