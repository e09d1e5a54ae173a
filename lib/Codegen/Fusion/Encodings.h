//===- Encodings.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Results that are stored in another form than their values have: fp4 two to a
// byte, and scales in tiles.
//
// Each form can be spelled out in maps and views, and fused as those are. But
// that would cut the loops which compute the values, so where it can, a kernel
// keeps its loops and encodes as it stores.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_ENCODINGS_H
#define ACT_LIB_CODEGEN_FUSION_ENCODINGS_H

#include "Piece.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::act {

struct Encoding {
  /// What the result encodes. Null for a plain result.
  Value source = {};
  /// Absent for fp4.
  std::optional<ScaleLayout> layout = {};

  /// Makes `piece`, which is of the source, encode what it stores. Returns
  /// false, with the piece spoilt, if no kernel could.
  bool applyTo(Piece &piece) const;
};

/// Spells out all encodings in `function`, whose results of fp4 become bytes.
/// Returns that of each result.
FailureOr<SmallVector<Encoding>> expandEncodings(func::FuncOp function);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_ENCODINGS_H
