//===- ExpandRowOps.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes out the statistics that have two ways to be computed: a quick one for
// ordinary rows, and a careful one. A select chooses, and a kernel skips what
// only the way that was not chosen needs.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using arith::CmpFPredicate;

/// Returns whether `x` is NaN, or not strictly between `low` and `high`.
static Scalar isOutside(Scalar x, double low, double high) {
  return compare(CmpFPredicate::ULE, x, x.constant(low)) |
         compare(CmpFPredicate::UGE, x, x.constant(high));
}

/// Returns the type from which `x` was extended, before any rescaling.
static Type getStoredType(Value x) {
  if (auto product = x.getDefiningOp<arith::MulFOp>();
      product && product.getRhs().getDefiningOp<RescaleOp>())
    x = product.getLhs();
  auto extension = x.getDefiningOp<arith::ExtFOp>();
  return extension ? extension.getIn().getType() : x.getType();
}

/// Returns whether `op` is `mean(x - mean(x))` of a bf16 `x`. That is the error
/// of the inner mean, whose sum has 16 bits to spare and needs no correction.
static bool isNeedlessCorrection(MeanOp op) {
  auto difference = op.getOperand().getDefiningOp<arith::SubFOp>();
  if (!isRealArithmetic(difference))
    return false;
  auto inner = difference.getRhs().getDefiningOp<MeanOp>();
  return inner && inner.getOperand() == difference.getLhs() &&
         getStoredType(difference.getLhs()).isBF16();
}

/// Returns the power of two that brings `x` into [1, 2), or the nearest from
/// `least` to `most`.
static Scalar buildInversePower(Scalar x, double least, double most) {
  ScalarBuilder &builder = x.getBuilder();
  auto type = cast<FloatType>(x.getType());
  Type integer = builder.getIntegerType(type.getWidth());
  Value exponent = arith::ConstantIntOp::create(
      builder, integer,
      APFloat::getInf(type.getFloatSemantics()).bitcastToAPInt());
  Value bits = arith::BitcastOp::create(builder, integer, x.getValue());
  Scalar power = builder.wrap(arith::BitcastOp::create(
      builder, type, arith::AndIOp::create(builder, bits, exponent)));
  // The exponents of a power and of its inverse add up to twice the bias.
  power = clamp(power, x.constant(1 / most), x.constant(1 / least));
  Value twiceBias = arith::ConstantIntOp::create(
      builder, integer,
      APFloat::getInf(type.getFloatSemantics()).bitcastToAPInt() -
          APFloat::getSmallestNormalized(type.getFloatSemantics())
              .bitcastToAPInt());
  return builder.wrap(arith::BitcastOp::create(
      builder, type,
      arith::SubIOp::create(
          builder, twiceBias,
          arith::BitcastOp::create(builder, integer, power.getValue()))));
}

/// Computes each sum that depends on `scale` as if that were 1 too, and takes
/// the real one only where `isRare`.
static void speculate(RewriterBase &rewriter, RescaleOp scale, Value isRare) {
  IRMapping usual;
  rewriter.setInsertionPoint(scale);
  usual.map(scale.getResult(),
            arith::ConstantOp::create(rewriter, scale.getLoc(),
                                      rewriter.getOneAttr(scale.getType())));
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(std::next(scale->getIterator()),
                            std::prev(scale->getBlock()->end())))) {
    if (llvm::none_of(op.getOperands(),
                      [&](Value v) { return usual.contains(v); }))
      continue;
    if (isa<arith::MulFOp>(op) && op.getOperand(1) == scale) {
      usual.map(op.getResult(0), usual.lookupOrDefault(op.getOperand(0)));
      continue;
    }
    rewriter.setInsertionPointAfter(&op);
    Operation *copy = rewriter.clone(op, usual);
    if (!isa<MeanOp, SumOp>(op))
      continue;
    auto chosen = arith::SelectOp::create(rewriter, op.getLoc(), isRare,
                                          op.getResult(0), copy->getResult(0));
    rewriter.replaceAllUsesExcept(op.getResult(0), chosen, chosen);
    usual.map(chosen.getResult(), copy->getResult(0));
  }
}

static Value expand(RewriterBase &rewriter, ScalarBuilder &builder,
                    RescaleOp op) {
  Scalar x = builder.wrap(op.getOperand());
  if (getStoredType(x).isF16())
    return x.constant(1);
  // A gradient divides by the square, and must leave room for its cotangent.
  int range = op.getType().isF32() ? 128 : 1024;
  double bound = std::ldexp(1, range * 5 / 8);
  Scalar isRare = isOutside(builder.wrap(op.getSquare()), 1 / bound, bound);
  // An epsilon below the bound stays finite beside the square of the largest.
  Scalar power = buildInversePower(peak(abs(x)), std::ldexp(1, 2 - range),
                                   std::ldexp(1, range * 25 / 32));
  Scalar scale = select(isRare, power, x.constant(1));
  speculate(rewriter, op, isRare);
  return scale;
}

namespace {
/// The sum of the exponentials of a row, less its peak.
class Exponentials {
public:
  Exponentials(Scalar x, bool isCoarse)
      : x(x), top(peak(x)), isCoarse(isCoarse) {}

  /// With `waitsForPeak`, the row is read once more in any case.
  Scalar buildSum(bool waitsForPeak) const;
  Scalar buildLogarithm() const;

private:
  Scalar raise(Scalar exponent) const {
    auto op = ExpOp::create(x.getBuilder(), exponent.getValue(), isCoarse);
    return x.getBuilder().wrap(op);
  }
  /// Shifts the sum, and not its terms.
  Scalar buildQuickSum() const { return sum(raise(x)) / raise(top); }
  /// Within these bounds, neither that sum nor a term that counts leaves f32.
  Scalar isExtreme() const { return isOutside(top, -60, 60); }

  Scalar x, top;
  bool isCoarse;
};
} // namespace

Scalar Exponentials::buildSum(bool waitsForPeak) const {
  Scalar careful = sum(raise(x - top));
  // The quick way's two more roundings would be most of an f32's allowance.
  if (waitsForPeak || !isCoarse)
    return careful;
  return select(isExtreme(), careful, buildQuickSum());
}

Scalar Exponentials::buildLogarithm() const {
  // The logarithm magnifies the error of a sum near 1. The careful way leaves
  // out the 1 that the peak gives.
  Scalar quick = buildQuickSum();
  Scalar isRare = isExtreme() | (quick < (isCoarse ? 1 + 0x1p-11 : 8));
  Scalar isTop = compare(CmpFPredicate::OEQ, x, top);
  Scalar others = sum(select(isTop, x.constant(0), raise(x - top)));
  Scalar ties = sum(select(isTop, x.constant(1), x.constant(0)));
  return select(isRare, others + (ties - 1), quick - 1).apply<math::Log1pOp>();
}

/// Returns whether a plain sum in `body` depends on a peak.
static bool hasSumAfterPeak(Block &body) {
  DenseSet<Value> late;
  for (Operation &op : body) {
    bool isLate = llvm::any_of(op.getOperands(),
                               [&](Value v) { return late.contains(v); });
    if (isLate && isa<MeanOp, SumOp>(op))
      return true;
    if (isLate || isa<PeakOp>(op))
      late.insert_range(op.getResults());
  }
  return false;
}

void act::expandRowOps(RewriterBase &rewriter, Block &body, bool isCoarse) {
  if (llvm::none_of(body, [](Operation &op) { return op.hasTrait<SeesRow>(); }))
    return;
  OpBuilder::InsertionGuard guard(rewriter);
  auto simplify = [&] {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, body.getParentOp());
    (void)runRegionDCE(rewriter, *body.getParent());
  };
  simplify();
  for (MeanOp op :
       llvm::filter_to_vector(body.getOps<MeanOp>(), isNeedlessCorrection)) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, rewriter.getZeroAttr(op.getType()));
  }

  bool waitsForPeak = hasSumAfterPeak(body);
  // Speculation copies the ops that follow, so those are expanded first.
  for (Operation *op : llvm::filter_to_vector(
           llvm::make_pointer_range(llvm::reverse(body)),
           llvm::IsaPred<RescaleOp, SumExpOp, LogSumExpOp>)) {
    ScalarBuilder builder(op->getLoc(), OpBuilder(op),
                          ScalarBuilder::Arithmetic::Real);
    if (auto scale = dyn_cast<RescaleOp>(op)) {
      rewriter.replaceOp(op, expand(rewriter, builder, scale));
      continue;
    }
    Exponentials row(builder.wrap(op->getOperand(0)), isCoarse);
    rewriter.replaceOp(op, Value(isa<SumExpOp>(op) ? row.buildSum(waitsForPeak)
                                                   : row.buildLogarithm()));
  }
  simplify();
}
