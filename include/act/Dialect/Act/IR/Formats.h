//===- Formats.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MLIR's types in the table of formats, and the tiles that scales are laid out
// in.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_FORMATS_H
#define ACT_DIALECT_ACT_IR_FORMATS_H

#include "act/Artifact/Formats.h"
#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {

/// Returns the row of the table for numbers of `type`, or null.
const actrt::ElementFormat *findFormat(Type type);

/// Returns the magnitude at which quantisation to `type` saturates.
inline float getLargestFinite(Type type) { return findFormat(type)->largest; }

/// Returns the least and the greatest finite value of the quantised `type`.
std::pair<float, float> getRange(Type type);

/// Clamps `x` to the finite range of the quantised `type`. NaN becomes 0 if the
/// type has none.
Scalar saturate(Scalar x, Type type);

/// Returns whether the elements of `type` are f4E2M1FN.
bool isFloat4(Type type);

/// A tile of scales, as `act.tile_scales` describes it.
struct ScaleTile {
  /// The scales of a row that are neighbours in memory.
  static constexpr int64_t kColumns = 4;
  /// A swizzled tile has so many rows, in bands that are interleaved.
  static constexpr int64_t kRows = 128;
  static constexpr int64_t kBandRows = 32;
  static constexpr int64_t kBands = kRows / kBandRows;

  static constexpr int64_t getRows(ScaleLayout layout) {
    return layout == ScaleLayout::Swizzled ? kRows : 1;
  }
};

/// Returns the extents of scales of `extents` with the padding of `layout`.
SmallVector<OpFoldResult> getPaddedExtents(OpBuilder &builder, Location loc,
                                           ScaleLayout layout,
                                           ArrayRef<OpFoldResult> extents);
/// Returns those of the same scales once they are in `layout`.
SmallVector<OpFoldResult> getTiledExtents(OpBuilder &builder, Location loc,
                                          ScaleLayout layout,
                                          ArrayRef<OpFoldResult> extents);
SmallVector<int64_t> getTiledShape(ScaleLayout layout, ArrayRef<int64_t> shape);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_IR_FORMATS_H
