//===- ExpandPrimitives.cpp -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Rewrites the scalar primitives in terms of the math dialect.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::act {
#define GEN_PASS_DEF_EXPANDPRIMITIVESPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns the expansion of `op`, or null if it is no primitive. Adds any
/// math.erfc in it to `erfcs`.
static Value expand(Operation *op, SmallVectorImpl<Operation *> &erfcs) {
  using llvm::numbers::inv_sqrt2;
  using llvm::numbers::inv_sqrtpi;

  if (!isa<PrimitiveOpInterface, DampOp, SurrogateOp, ScalarQuantizeOp>(op))
    return nullptr;
  ScalarBuilder builder(op->getLoc(), OpBuilder(op),
                        ScalarBuilder::Arithmetic::Rounded);
  Scalar x = builder.wrap(op->getOperand(0));
  auto mathExp = [](Scalar z) { return z.apply<math::ExpOp>(); };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ExpOp) { return mathExp(x); })
      .Case([&](SigmoidOp) {
        Scalar e = mathExp(-abs(x));
        return select(x < 0, e, x.constant(1)) / (1 + e);
      })
      .Case([&](NormalCdfOp) {
        Value z = x * -inv_sqrt2;
        erfcs.push_back(math::ErfcOp::create(builder, z));
        return 0.5 * builder.wrap(erfcs.back()->getResult(0));
      })
      .Case([&](NormalPdfOp) {
        return inv_sqrt2 * inv_sqrtpi * mathExp(-0.5 * x * x);
      })
      .Case([&](DampOp damp) {
        Scalar factor = builder.wrap(damp.getFactor());
        Scalar product = x * factor;
        return select(isNaN(product) & (factor == 0), factor, product);
      })
      .Case([&](SurrogateOp) { return x; })
      .Case([&](ScalarQuantizeOp quantize) {
        Value scale = quantize.getScale();
        Type type = quantize.getType();
        Scalar number = saturate(scale ? x / builder.wrap(scale) : x, type);
        if (isa<FloatType>(type))
          return number.convertTo(type).getValue();
        return builder.createOrFold<arith::FPToSIOp>(
            type, number.apply<math::RoundEvenOp>().getValue());
      });
}

namespace {
struct ExpandPrimitivesPass
    : act::impl::ExpandPrimitivesPassBase<ExpandPrimitivesPass> {
  void runOnOperation() override {
    SmallVector<Operation *> erfcs;
    getOperation()->walk([&](Operation *op) {
      if (Value expansion = expand(op, erfcs))
        IRRewriter(op).replaceOp(op, expansion);
    });

    // Neither LLVM nor IREE lowers math.erfc. Upstream has a polynomial for
    // f32.
    RewritePatternSet patterns(&getContext());
    populatePolynomialApproximateErfcPattern(patterns);
    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingOps)
        .enableConstantCSE(false);
    if (failed(applyOpPatternsGreedily(erfcs, std::move(patterns), config)))
      signalPassFailure();
  }
};
} // namespace
