//===- ExpandNarrowing.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Expands the float conversions that CPUs lack.
//
//===----------------------------------------------------------------------===//

#include "../Math/Conversions.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::act {
#define GEN_PASS_DEF_EXPANDNARROWINGPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// On x86, LLVM drops the low bits of a vector of integers where it should
/// round them to bf16.
static void convertByWayOfF32(Operation *op) {
  if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return;
  Value result = op->getResult(0);
  Type type = result.getType();
  if (!getElementTypeOrSelf(type).isBF16())
    return;
  OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
  auto vector = dyn_cast<VectorType>(type);
  result.setType(vector ? vector.clone(builder.getF32Type())
                        : Type(builder.getF32Type()));
  auto rounded = arith::TruncFOp::create(builder, op->getLoc(), type, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

namespace {
struct ExpandNarrowingPass
    : act::impl::ExpandNarrowingPassBase<ExpandNarrowingPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto rounding = dyn_cast<arith::TruncFOp>(op))
        roundByWayOfF32(rounding);
      convertByWayOfF32(op);
      expandTinyConversion(op);
    });
    getOperation()->walk(joinHalfBytes);
    // Extending fp8 to bf16 has made more of these.
    getOperation()->walk(expandBFloat16Rounding);
  }
};
} // namespace
