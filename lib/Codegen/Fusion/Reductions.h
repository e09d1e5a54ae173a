//===- Reductions.h -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Decides how each reduction of a function is computed.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_FUSION_REDUCTIONS_H
#define ACT_LIB_CODEGEN_FUSION_REDUCTIONS_H

#include "Extents.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::act {

enum class ReductionKind : uint8_t {
  /// Its few terms are written out wherever it is used.
  Unrolled,
  /// It runs along rows, and the threads that hold a row compute it.
  Statistic,
  /// It is spread over the whole device, and used by a later kernel.
  Sum,
};

class Reductions {
public:
  Reductions(Block &block, const Extents &facts);

  ReductionKind getKind(linalg::GenericOp op) const;

  /// Returns whether something repeats the result of `op` along a loop.
  bool isRepeated(linalg::GenericOp op) const {
    return repeated.contains(op.getResult(0));
  }

private:
  const Extents &facts;
  DenseSet<Value> repeated;
};

/// Returns whether the reduction `op` keeps dimension `dim` of its input.
inline bool keeps(linalg::GenericOp op, unsigned dim) {
  return op.getIndexingMapsArray().back().isFunctionOfDim(dim);
}

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_FUSION_REDUCTIONS_H
