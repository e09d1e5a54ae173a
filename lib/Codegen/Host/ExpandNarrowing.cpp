//===- ExpandNarrowing.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Rounds f64 to a 16-bit type without rounding twice.
//
//===----------------------------------------------------------------------===//

#include "act/Codegen/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::act {
#define GEN_PASS_DEF_EXPANDNARROWINGPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns `wide` as an f32 that is exact or has an odd significand. Its last
/// bit then stands for all that was cut off, so a later rounding sees no false
/// tie.
static Value roundToOdd(ImplicitLocOpBuilder &builder, Value wide) {
  auto withElement = [&](Type element) {
    auto vector = dyn_cast<VectorType>(wide.getType());
    return vector ? vector.clone(element) : element;
  };
  Type integer = withElement(builder.getI32Type());
  Value nearest =
      arith::TruncFOp::create(builder, withElement(builder.getF32Type()), wide);
  Value exact = math::AbsFOp::create(builder, wide);
  Value rounded = math::AbsFOp::create(
      builder, arith::ExtFOp::create(builder, wide.getType(), nearest));
  auto test = [&](arith::CmpFPredicate predicate) -> Value {
    return arith::ExtUIOp::create(
        builder, integer,
        arith::CmpFOp::create(builder, predicate, rounded, exact));
  };
  Value truncated = arith::SubIOp::create(
      builder, arith::BitcastOp::create(builder, integer, nearest),
      test(arith::CmpFPredicate::OGT));
  Value odd =
      arith::OrIOp::create(builder, truncated, test(arith::CmpFPredicate::ONE));
  return arith::BitcastOp::create(builder, nearest.getType(), odd);
}

namespace {
struct ExpandNarrowingPass
    : act::impl::ExpandNarrowingPassBase<ExpandNarrowingPass> {
  void runOnOperation() override {
    getOperation()->walk([](arith::TruncFOp op) {
      if (!getElementTypeOrSelf(op.getIn()).isF64() ||
          getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth() != 16)
        return;
      ImplicitLocOpBuilder builder(op.getLoc(), op);
      op.getInMutable().set(roundToOdd(builder, op.getIn()));
    });
  }
};
} // namespace
