//===- Loader.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Brings a thread's inputs to where its schedule keeps them, and hands them
// out.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_LOADER_H
#define ACT_LIB_CODEGEN_GPU_LOADER_H

#include "Thread.h"

namespace mlir::act {

class Loader {
public:
  /// `any` is the row that stands for all of this thread's.
  Loader(const Thread &thread, Row any);

  /// Start the loads or the copies of what all rows share, and of the rest.
  void requestInvariants();
  void request(Rows &rows) const;

  /// Ask the L2 cache for the same.
  void prefetchInvariants() const;
  void prefetch(const Rows &rows) const;

  /// Wait for the copies of all but the latest `numPending` requests, and make
  /// what has arrived ready for use.
  void receiveInvariants(int64_t numPending);
  void receive(Rows &rows, int64_t numPending = 0) const;

  /// Returns the invariant inputs of vector `i`, for one pass over the rows.
  Values getInvariants(int64_t i) const;

  /// Returns all inputs of vector `i` of `row`, given those.
  Values getInputs(const Row &row, int64_t i, Values invariants) const;

  /// Loads the inputs of `rows` that are held in registers again.
  void reload(Rows &rows) const;

  /// Builds `body` on `row` for each stretch of it from `from` to `to`, loaded.
  void reread(const Row &row, Index from, Index to,
              function_ref<void(Rows &)> body) const;

private:
  /// The inputs of one kind, by the way in which they arrive.
  struct Inputs {
    /// One element serves all of a row.
    SmallVector<unsigned> scalars;
    SmallVector<unsigned> direct;
    SmallVector<unsigned> transposed;
    SmallVector<unsigned> staged;
    SmallVector<unsigned> reread;
  };

  void load(Row &row, const Inputs &inputs) const;
  void loadTogether(Row &row) const;
  void prefetch(const Row &row, const Inputs &inputs) const;
  /// Returns whether the copies leave anything to `loadRests`.
  Index startCopies(ArrayRef<Row> rows, const Inputs &inputs) const;
  void loadRests(ArrayRef<Row> rows, const Inputs &inputs) const;
  void wait(int64_t numPending) const;
  void unstage(Row &row, const Inputs &inputs) const;
  void readStaged(const Row &row, int64_t i, const Inputs &inputs,
                  Values &values) const;

  const Thread &thread;
  Row any;
  Inputs invariant;
  Inputs varying;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_LOADER_H
