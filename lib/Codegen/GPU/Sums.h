//===- Sums.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Carries the parts of a function's sums from the kernels that write them to
// those that add them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_SUMS_H
#define ACT_LIB_CODEGEN_GPU_SUMS_H

#include "../Kernel/Layout.h"

namespace mlir::act {

class Sums {
public:
  /// A way for a kernel to store its sums as the function's results.
  struct Direct {
    /// Has the results in place of the sums, at any strides.
    Layout layout;
    Index condition;
  };

  /// Comes first for a kernel with sums. Fails with a diagnostic unless they
  /// are temporaries that start from zero.
  static LogicalResult prepare(const Kernel &kernel);

  /// Sets up the `view` of `sum`, before any launch, given the number of its
  /// parts and a bound on that which the extents decide.
  void allocateParts(const KernelOperand &sum, Index count, Index capacity,
                     View &view);

  /// A sum of one part that is only rounded needs no second launch. If all sums
  /// of `layout` can be such, returns how to store them. The caller must do so
  /// whenever the condition holds, which it does only if `isPossible`.
  std::optional<Direct> storeDirectly(const Layout &layout, Index isPossible);

  /// If some inputs of `layout` are sums, makes their views those of the parts,
  /// and returns whether there is anything left to add.
  std::optional<Index> attachParts(Layout &layout) const;

  /// Erases the buffers that the parts stand for, once all kernels are built.
  void eraseBuffers();

private:
  /// A sum's buffer, repeated once for each part.
  struct Parts {
    Value base;
    Index count;
    Index stride;
    Index isStoredDirectly;

    void attachTo(View &view) const;
  };

  DenseMap<Value, Parts> parts;
};

/// Stores `total` in a part, or rounded in a result.
void storeSum(const View &view, Value total, Position position);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_SUMS_H
