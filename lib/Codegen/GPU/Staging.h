//===- Staging.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moves a span between global memory and the lanes that hold it, through their
// warp's shared memory.
//
// Global memory is accessed in aligned granules of 16 bytes, or of a vector if
// that is shorter. Where a row starts inside a granule, each vector is cut out
// of its neighbouring granules. The other bytes of a row's first and last
// granule are read and dropped, but none after the input's last element. Those
// before its first lie in the same allocation, which starts on a granule. No
// byte outside a row is written.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_STAGING_H
#define ACT_LIB_CODEGEN_GPU_STAGING_H

#include "Thread.h"

namespace mlir::act {

/// The slot in which `row` of a staged input waits. Between one lane's write
/// and another's read, the warp must synchronize.
class InputSlot {
public:
  InputSlot(const Thread &thread, const Row &row, unsigned input);

  /// Starts this lane's share of the copies. Returns whether those leave out
  /// the granule that the input ends in, which `loadRest` then takes by
  /// elements.
  Index startCopy() const;
  void loadRest() const;

  /// Returns this thread's vector `i`, as the copy left it or as `write` did.
  Value readCopied(int64_t i) const;
  Value read(int64_t i) const;
  void write(int64_t i, Value vector) const;

private:
  struct Span {
    Index column;
    /// The position of its first granule, and the elements from there on.
    Index start, count;
    /// Those of them whose granules are copied.
    Index numCopied;
  };

  Span getSpan() const;
  /// Returns how many elements into a granule the span starts.
  Index getShift() const;

  const Thread &thread;
  const Row &row;
  unsigned input;
  int64_t length;
  View slot;
};

/// Stores `vectors`: this thread's of the operand `i`, from number `first` on,
/// in the row that starts at `origin`. The whole warp takes part.
void storeByExchange(const Thread &thread, const Row &row, size_t i,
                     Index origin, int64_t first, ArrayRef<Value> vectors);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_STAGING_H
