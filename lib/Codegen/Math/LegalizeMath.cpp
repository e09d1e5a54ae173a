//===- LegalizeMath.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Rewrites float ops into those that every target does without a library.
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "DerivedFunctions.h"
#include "ElementaryFunctions.h"
#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/Scalar/Scalar.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <limits>

namespace mlir::act {
#define GEN_PASS_DEF_LEGALIZEMATHPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns `x` with `OpTy` applied to its bits and `number`.
template <typename OpTy>
static Scalar changeBits(Scalar x, int number) {
  ScalarBuilder &builder = x.getBuilder();
  Type integer = builder.getIntegerType(x.getType().getIntOrFloatBitWidth());
  Value bits = arith::BitcastOp::create(builder, integer, x.getValue());
  Value operand = arith::ConstantIntOp::create(builder, integer, number);
  bits = OpTy::create(builder, bits, operand);
  return builder.wrap(arith::BitcastOp::create(builder, x.getType(), bits));
}

/// Rounds `x` to `type` in `mode`, by way of rounding to nearest even.
static Scalar buildRounding(Scalar x, Type type, arith::RoundingMode mode) {
  if (mode == arith::RoundingMode::to_nearest_even)
    return x.convertTo(type);
  Scalar isFinite = abs(x) < std::numeric_limits<double>::infinity();
  // A tie's last bit is clear, and setting it moves nothing else across one.
  if (mode == arith::RoundingMode::to_nearest_away)
    return select(isFinite, changeBits<arith::OrIOp>(x, 1), x).convertTo(type);

  // Codes are ordered by magnitude, up to that of an overflow, which is NaN in
  // a type without infinities.
  Scalar nearest = x.convertTo(type);
  auto is = [&](arith::CmpFPredicate predicate) {
    return compare(predicate, abs(nearest.convertTo(x.getType())), abs(x));
  };
  Scalar inner = select(is(arith::CmpFPredicate::UGT) & isFinite,
                        changeBits<arith::AddIOp>(nearest, -1), nearest);
  if (mode == arith::RoundingMode::toward_zero)
    return inner;
  Scalar outer = select(is(arith::CmpFPredicate::OLT),
                        changeBits<arith::AddIOp>(nearest, 1), nearest);
  return select(mode == arith::RoundingMode::upward ? x > 0 : x < 0, outer,
                inner);
}

/// LLVM takes a rounding mode as a fact about the environment, and rounds to
/// nearest whatever it says.
static void expandRoundingMode(arith::TruncFOp op) {
  std::optional<arith::RoundingMode> mode = op.getRoundingmode();
  if (!mode || !isa<FloatType>(op.getType()))
    return;
  ScalarBuilder builder(op.getLoc(), OpBuilder(op),
                        ScalarBuilder::Arithmetic::Rounded);
  Scalar result = buildRounding(builder.wrap(op.getIn()), op.getType(), *mode);
  IRRewriter(op).replaceOp(op, result.getValue());
}

/// An integer division by zero, or one that overflows, has no defined result,
/// but must not trap as it does on a CPU.
static void guardDivision(Operation *op) {
  bool isSigned = isa<arith::CeilDivSIOp, arith::DivSIOp, arith::FloorDivSIOp,
                      arith::RemSIOp>(op);
  if (!isSigned && !isa<arith::CeilDivUIOp, arith::DivUIOp, arith::RemUIOp>(op))
    return;
  // Outside a generic, an index is an extent or a position, and not data.
  Type type = op->getResultTypes().front();
  bool isIndexData =
      type.isIndex() && isa<linalg::GenericOp>(op->getParentOp());
  if (!isa<IntegerType>(type) && !isIndexData)
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  unsigned width = isIndexData ? IndexType::kInternalStorageBitWidth
                               : type.getIntOrFloatBitWidth();
  auto getConstant = [&](const APInt &number) -> Value {
    return arith::ConstantOp::create(builder, IntegerAttr::get(type, number));
  };
  auto equals = [&](unsigned operand, const APInt &number) {
    return builder.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::eq, op->getOperand(operand), getConstant(number));
  };
  Value traps = equals(1, APInt::getZero(width));
  if (isSigned)
    traps = builder.createOrFold<arith::OrIOp>(
        traps, builder.createOrFold<arith::AndIOp>(
                   equals(0, APInt::getSignedMinValue(width)),
                   equals(1, APInt::getAllOnes(width))));
  op->setOperand(1,
                 builder.createOrFold<arith::SelectOp>(
                     traps, getConstant(APInt(width, 1)), op->getOperand(1)));
}

static bool isMathOp(Operation *op) {
  return isa_and_present<math::MathDialect>(op->getDialect());
}

/// Returns whether LLVM makes instructions of `op` on every target.
static bool needsNoLibrary(Operation *op) {
  if (auto rounding = dyn_cast<arith::TruncFOp>(op))
    return !rounding.getRoundingmode();
  if (!isMathOp(op))
    return !isa<arith::RemFOp>(op);
  return isFastEstimate(op) ||
         isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
             math::CountLeadingZerosOp, math::CountTrailingZerosOp,
             math::CtPopOp, math::FloorOp, math::FmaOp, math::RoundEvenOp,
             math::RoundOp, math::SqrtOp, math::TruncOp>(op);
}

namespace {
struct LegalizeMathPass : act::impl::LegalizeMathPassBase<LegalizeMathPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk(expandRoundingMode);
    getOperation()->walk([](math::FPowIOp power) {
      inlineExponent(power);
      expandWholePower(power);
    });
    getOperation()->walk(expandDerivedFunction);
    SmallVector<Operation *> ops;
    getOperation()->walk([&](Operation *op) {
      if (!isMathOp(op) &&
          !isa_and_present<arith::ArithDialect>(op->getDialect()))
        return;
      if (isa<math::PowFOp>(op))
        inlineExponent(op);
      guardDivision(op);
      widenTo32Bits(op);
      if (auto power = dyn_cast<math::PowFOp>(op))
        guardRoot(power);
      if (!needsNoLibrary(op) || (!hasFastExp2 && isFastEstimate(op)))
        ops.push_back(op);
    });

    // The specialised patterns come first, and win among equals.
    RewritePatternSet patterns(&getContext());
    populateMathAlgebraicSimplificationPatterns(patterns);
    populateElementaryFunctions(patterns, hasFastExp2);
    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
    if (failed(applyOpPatternsGreedily(ops, std::move(patterns), config)))
      return signalPassFailure();

    getOperation()->walk([&](Operation *op) {
      if (needsNoLibrary(op))
        return;
      emitError(op->getLoc())
          << "'" << op->getName() << "' op on " << op->getOperand(0).getType()
          << " cannot be lowered: it would need a call to a math library";
      signalPassFailure();
    });
  }
};
} // namespace
