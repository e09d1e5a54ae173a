//===- VectorAccess.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One step of a GPU thread: load a vector of each input, compute on its
// elements one by one, and store a vector of each output.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_VECTORACCESS_H
#define ACT_LIB_CODEGEN_GPU_VECTORACCESS_H

#include "../Kernel/Layout.h"
#include "Tiling.h"

namespace mlir::act {

/// Returns the elements in an access, for each variant of a kernel from the
/// widest down to 1.
SmallVector<int64_t> getVectorWidths(const Kernel &kernel,
                                     const Tiling &tiling);

/// Says what the accesses of a variant are, and if narrower than `widest` why.
std::string describeAccess(const Kernel &kernel, int64_t width, int64_t widest);

class VectorAccess {
public:
  /// A width above 1 needs `layout.hasAlignedRows(width)`.
  VectorAccess(const Layout &layout, int64_t width)
      : layout(layout), width(width) {}

  /// Returns the position of `column` in each operand's `row`.
  SmallVector<Position> locate(ArrayRef<Index> row, Index column) const;

  /// Loads the inputs that `filter` accepts into their places in `loaded`, if
  /// `condition` holds.
  void load(Index condition, ArrayRef<Position> positions, Values &loaded,
            InputFilter filter = nullptr) const;

  /// Prefetches the inputs that `filter` accepts, if `condition` holds. Without
  /// one, those that no other access shares.
  void prefetch(Index condition, ArrayRef<Position> positions,
                InputFilter filter = nullptr) const;

  /// Returns, for each element of a step, the inputs that `loaded` holds.
  SmallVector<Values> unpack(ArrayRef<Value> loaded) const;

  /// Stores the outputs that `filter` accepts, given the kernel's results for
  /// each element.
  void store(ArrayRef<Values> results, ArrayRef<Position> positions,
             InputFilter filter = nullptr) const;

  /// Computes and stores the outputs. Returns the terms: for each sum in turn,
  /// one for each element.
  Values computeAndStore(ArrayRef<Value> loaded,
                         ArrayRef<Position> positions) const;

  /// Returns the elements that one access of `operand` moves; 0 if the access
  /// of its partner moves them.
  int64_t getLength(const KernelOperand &operand) const;

private:
  Value getElement(ArrayRef<Value> loaded, unsigned input, int64_t lane) const;

  const Layout &layout;
  int64_t width;
};

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_VECTORACCESS_H
