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

  /// Returns whether the kernels after `kernel` do nothing but round its sums
  /// into results of the function.
  static bool areOnlyRounded(const Kernel &kernel);

  /// Returns whether the parts of each element of `sum` may lie side by side,
  /// and its columns far apart.
  static bool mayBeTransposed(const Kernel &kernel, const KernelOperand &sum);

  /// Comes before any launch, given the number of the parts and a bound on that
  /// which the extents decide.
  void allocateParts(const Kernel &kernel, const KernelOperand &sum,
                     Index count, Index capacity);

  /// Makes the views of the kernel's own sums those of their parts.
  void attachOwnParts(Layout &layout) const;

  /// A sum of one part that is only rounded needs no second launch. If all sums
  /// of `layout` can be such, returns how to store them.
  std::optional<Direct> findDirectWay(const Layout &layout) const;

  /// Notes that `kernel` takes that way whenever `condition` holds.
  void noteDirectStore(const Kernel &kernel, Index condition);

  /// If some inputs of `layout` are sums, makes their views those of the parts,
  /// and returns whether there is anything left to add.
  std::optional<Index> attachInputParts(Layout &layout) const;

  /// Erases the buffers that the parts stand for, once all kernels are built.
  void eraseBuffers();

private:
  /// A sum's buffer, repeated once for each part.
  struct Parts {
    Value base;
    Index count;
    Index stride;
    /// The factor on the buffer's own strides.
    Index pitch;
    Index isStoredDirectly;
    Combiner combiner;

    void attachTo(View &view) const;
  };

  DenseMap<Value, Parts> parts;
};

/// Returns whether `use` of a buffer reads its elements.
bool isReader(OpOperand &use);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_SUMS_H
