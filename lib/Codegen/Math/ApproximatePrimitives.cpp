//===- ApproximatePrimitives.cpp ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the real arithmetic and the primitives of a formula into float
// operations that round as written.
//
//===----------------------------------------------------------------------===//

#include "CoarseExponentials.h"
#include "Exponentials.h"
#include "FormulaAnalysis.h"
#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/Scalar/Bits.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>

namespace mlir::act {
#define GEN_PASS_DEF_APPROXIMATEPRIMITIVESPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns `x / divisor`, correctly rounded unless the remainder underflows,
/// given the correctly rounded `inverse`. It is NaN if the quotient overflows.
static Scalar divideWithInverse(Scalar x, Scalar divisor, Scalar inverse) {
  Scalar estimate = x * inverse;
  // This way round, a zero keeps its sign.
  return fma(-fma(estimate, divisor, -x), inverse, estimate);
}

static Scalar buildDivisionByCount(Scalar x, Scalar count) {
  Scalar inverse = 1 / count;
  if (std::optional<double> number = count.getConstant();
      number && llvm::isPowerOf2_64(static_cast<uint64_t>(*number)))
    return x * inverse;
  Scalar quotient = divideWithInverse(x, count, inverse);
  return select(isNaN(quotient), x * inverse, quotient);
}

/// Returns `x / scale`, for a scale that `act.quantize` computed.
static Scalar divideByScale(Scalar x, Scalar scale) {
  // An infinite scale has the inverse 0, which must not meet it.
  Scalar finite = min(scale, x.constant(FLT_MAX));
  // Any other has a normal inverse. One Newton step rounds that correctly, as
  // in the GPU's own division, which also tests and branches for the rest.
  Scalar estimate = reciprocal(scale);
  Scalar error = fma(-finite, estimate, x.constant(1));
  return divideWithInverse(x, finite, fma(estimate, error, estimate));
}

/// The result of the rounding does not overflow, and is marked `ninf` for that.
static Scalar buildQuantize(ScalarQuantizeOp op, Scalar x) {
  Scalar quotient = x;
  if (op.getScale()) {
    Scalar scale = x.getBuilder().wrap(op.getScale());
    quotient = op.getBounded() ? divideByScale(x, scale) : x / scale;
  }
  if (!op.getBounded())
    quotient = saturate(quotient, op.getType());
  // Beside this number the unit of f32 is 1, and its own low bits are clear.
  if (isa<IntegerType>(op.getType()))
    return Bits::of(quotient + 0x1.8p23).castTo<arith::TruncIOp>(op.getType());
  auto rounding =
      arith::TruncFOp::create(x.getBuilder(), op.getType(), quotient);
  rounding.setFastmath(arith::FastMathFlags::ninf);
  return x.getBuilder().wrap(rounding);
}

namespace {
/// Rewrites the formulas of one block. The old ops stay until the end, so that
/// each new expression can look at the whole formula behind its operands.
class Approximator {
public:
  explicit Approximator(Block &block)
      : block(block), builder(block.getParent()->getLoc(),
                              OpBuilder(block.getParent()->getContext()),
                              ScalarBuilder::Arithmetic::Rounded) {}

  void run();

private:
  Scaled rewrite(Operation *op);
  Scaled rewriteExp(ExpOp op);
  Sigmoids rewriteSigmoid(SigmoidOp op);
  Scaled rewriteNormalSlope(Scalar x, bool hasCoarseTerms);
  Scaled rewriteDamp(DampOp op);
  Scaled rewriteSum(Value lhs, Value rhs, bool isDifference);
  Scaled rewriteProduct(arith::MulFOp op);

  /// Returns `value` with its scale apart, if it still has one.
  Scaled getScaled(Value value);

  /// Returns `value`, recomputed with the rounding errors of its formula.
  Twofold getTwofold(Value value);
  Twofold getExponent(ExpOp op);

  Block &block;
  ScalarBuilder builder;
  DenseMap<Value, Scaled> scaled;
  /// The scales that come from primitives that are not coarse.
  DenseSet<Value> preciseScales;
  /// Products with a primitive, before its scale. Their value may have
  /// overflowed.
  DenseMap<Value, Scaled> unscaledProducts;
  DenseMap<Value, Twofold> twofolds;
};

struct ApproximatePrimitivesPass
    : act::impl::ApproximatePrimitivesPassBase<ApproximatePrimitivesPass> {
  void runOnOperation() override {
    getOperation()->walk([](Block *block) { Approximator(*block).run(); });
  }
};
} // namespace

void Approximator::run() {
  SmallVector<std::pair<Operation *, Value>> replacements;
  for (Operation &op : block) {
    if (!isa<PrimitiveOpInterface, DampOp, SurrogateOp, ScalarQuantizeOp>(op) &&
        !isDivisionByCount(&op) &&
        !(isRealArithmetic(&op) && isa<FloatType>(op.getResultTypes()[0])))
      continue;
    builder.setInsertionPoint(&op);
    builder.setLoc(op.getLoc());
    Scaled result = rewrite(&op);
    if (result.scale)
      scaled[op.getResult(0)] = result;
    if (isa<PrimitiveOpInterface>(op) && !isCoarse(&op))
      preciseScales.insert(result.scale);
    replacements.emplace_back(&op, result.materialize());
  }
  // A replacement may be an earlier op's result, so the later ops go first.
  for (auto [op, value] : llvm::reverse(replacements)) {
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  }
}

Scaled Approximator::rewrite(Operation *op) {
  Scalar x = builder.wrap(op->getOperand(0));
  return TypeSwitch<Operation *, Scaled>(op)
      .Case([&](ExpOp exponential) { return rewriteExp(exponential); })
      .Case([&](SigmoidOp sigmoid) { return rewriteSigmoid(sigmoid).direct; })
      .Case([&](NormalCdfOp) {
        return isCoarse(op) ? buildCoarseNormalCdf(x, hasFurtherFactor(op))
                            : buildNormalCdf(x);
      })
      .Case([&](NormalPdfOp) {
        return isCoarse(op) ? buildCoarseNormalPdf(x) : buildNormalPdf(x);
      })
      .Case([&](DampOp product) { return rewriteDamp(product); })
      .Case([&](SurrogateOp) { return Scaled{x}; })
      .Case([&](ScalarQuantizeOp quantize) {
        return Scaled{buildQuantize(quantize, x)};
      })
      .Case([&](arith::DivFOp division) {
        return Scaled{buildDivisionByCount(x, builder.wrap(division.getRhs()))};
      })
      .Case([&](arith::NegFOp) {
        Scaled operand = getScaled(x);
        return Scaled{-operand.value, operand.scale};
      })
      .Case([&](arith::AddFOp sum) {
        if (Value argument = matchNormalSlope(sum))
          return rewriteNormalSlope(builder.wrap(argument),
                                    isCoarse(sum.getLhs().getDefiningOp()));
        return rewriteSum(x, sum.getRhs(), /*isDifference=*/false);
      })
      .Case([&](arith::SubFOp difference) {
        return rewriteSum(x, difference.getRhs(), /*isDifference=*/true);
      })
      .Case([&](arith::MulFOp product) { return rewriteProduct(product); });
}

Scaled Approximator::rewriteExp(ExpOp op) {
  if (isCoarse(op))
    return buildCoarseExp(builder.wrap(op.getOperand()));
  auto [magnitude, isNegated] = stripNegations(op.getOperand());
  auto inner = magnitude.getDefiningOp<ExpOp>();
  if (inner && isNegated && op.getType().isF32())
    return buildDoubleExp(getExponent(inner));
  if (std::optional<MultipleOfExp> product =
          matchMultipleOfExp(op.getOperand()))
    return buildDoubleExp(builder.wrap(product->factor),
                          getExponent(product->exponential));
  // The outer exponential needs the first form anyway, and CSE merges the two.
  return isInExponent(op) ? buildInnerExp(getExponent(op))
                          : buildExp(getExponent(op));
}

Sigmoids Approximator::rewriteSigmoid(SigmoidOp op) {
  // Both sides are built from z, so that CSE merges what they share.
  auto [z, isMirrored] = stripNegations(op.getOperand());
  Sigmoids sigmoids = isCoarse(op) ? buildCoarseSigmoid(builder.wrap(z))
                                   : buildSigmoid(getTwofold(z));
  if (isMirrored)
    std::swap(sigmoids.direct, sigmoids.mirrored);
  if (!isCoarse(op))
    preciseScales.insert(sigmoids.slope.scale);
  return sigmoids;
}

Scaled Approximator::rewriteNormalSlope(Scalar x, bool hasCoarseTerms) {
  if (hasCoarseTerms)
    return buildCoarseNormalSlope(x);
  Scaled slope = buildNormalSlope(x);
  preciseScales.insert(slope.scale);
  return slope;
}

Scaled Approximator::rewriteDamp(DampOp op) {
  if (SigmoidOp sigmoid = matchSigmoidSlope(op); sigmoid && !isPartOfTerm(op))
    return rewriteSigmoid(sigmoid).slope;
  Scalar value = builder.wrap(op.getValue());
  Scaled factor = getScaled(op.getFactor());

  // x * x * root * root is a square too.
  if (auto first = op.getFactor().getDefiningOp<DampOp>();
      first && first.getValue() == op.getValue() &&
      getScaled(first.getFactor()).isSquare() && !getScaled(value).scale)
    return {factor.value, factor.value};

  // Either operand may be the one that vanishes, so both scales wait. In a sum,
  // the other term is then far larger, and a scale in common is worth more.
  Scalar scale = factor.scale;
  if (Scaled inner = unscaledProducts.lookup_or(value, getScaled(value));
      inner.scale && scale && !isPartOfTerm(op)) {
    value = inner.value;
    scale = inner.scale * scale;
    if (preciseScales.contains(factor.scale))
      preciseScales.insert(scale);
    // Without its scale an exponential is finite, and needs no test.
    if (op.getValue().getDefiningOp<ExpOp>() &&
        propagatesNaN(op.getValue(), op.getFactor()))
      return {inner.isSquare() && factor.isSquare() ? scale
                                                    : value * factor.value,
              scale};
  }

  // A distribution function vanishes at one end, where its argument may stop.
  Operation *primitive = op.getFactor().getDefiningOp();
  if (isa_and_present<SigmoidOp, NormalCdfOp>(primitive) &&
      primitive->getOperand(0) == value.getValue())
    return {max(value, value.constant(-FLT_MAX)) * factor.value, scale};

  if (isBounded(builder.wrap(op.getValue())))
    return {value * factor.value, scale};
  // This clamp leaves the loop, which a test of the factor cannot.
  if (dampsUniformRate(op) && value.getType().isF32()) {
    Scalar largest = value.constant(FLT_MAX);
    return {clamp(value, -largest, largest) * factor.value, scale};
  }
  Scalar product = value * factor.value;
  // Testing the factor is cheaper, since a GPU then just skips the product.
  // Testing the product keeps the sign of a zero.
  bool testsProduct =
      hasVisibleSign(op) && propagatesNaN(op.getValue(), op.getFactor());
  return {select(testsProduct ? isNaN(product) : factor.value == 0,
                 factor.value, product),
          scale};
}

Scaled Approximator::rewriteSum(Value lhs, Value rhs, bool isDifference) {
  auto withSign = [&](Scalar term) { return isDifference ? -term : term; };
  Scaled a = getScaled(lhs);
  Scaled b = getScaled(rhs);
  if (a.scale && a.scale.getValue() == b.scale.getValue())
    return {a.value + withSign(b.value), a.scale};

  // Contraction is decided here and not by LLVM, where it would depend on how
  // often a product is used, and so on the kernel around it.
  Scalar left = builder.wrap(lhs);
  Scalar right = withSign(builder.wrap(rhs));
  auto getFactors = [&](Value term) {
    auto product = getRealOp<arith::MulFOp>(term);
    if (!product || scaled.contains(product.getLhs()) ||
        scaled.contains(product.getRhs()))
      return SmallVector<Scalar>();
    return builder.wrap(product->getOperands());
  };
  if (SmallVector<Scalar> factors = getFactors(lhs); !factors.empty())
    return {fma(factors[0], factors[1], right)};
  if (SmallVector<Scalar> factors = getFactors(rhs); !factors.empty())
    return {fma(withSign(factors[0]), factors[1], left)};
  return {left + right};
}

Scaled Approximator::rewriteProduct(arith::MulFOp op) {
  Value lhs = op.getLhs();
  Value rhs = op.getRhs();
  auto isPreciseProduct = [&](Value value) {
    Scalar scale = unscaledProducts.lookup(value).scale;
    return scale && preciseScales.contains(scale);
  };
  if (!scaled.contains(lhs) && (scaled.contains(rhs) || !isPreciseProduct(lhs)))
    std::swap(lhs, rhs);
  Scalar factor = builder.wrap(rhs);

  // The factor has any magnitude, so the scale can wait no longer: one more
  // such factor might overflow a result that is finite.
  if (!isPreciseProduct(lhs)) {
    Scaled a = getScaled(lhs);
    Scaled product = {a.value * factor, a.scale};
    if (a.scale)
      unscaledProducts[op] = product;
    return {product.materialize()};
  }

  // Where it does not, the scale still comes last, or this factor would magnify
  // the rounding of a subnormal. A coarse result has the digits to spare.
  Scaled product = unscaledProducts.lookup(lhs);
  product.value = product.value * factor;
  unscaledProducts[op] = product;
  return {select(abs(product.value) < std::numeric_limits<double>::infinity(),
                 product.materialize(), builder.wrap(lhs) * factor)};
}

Scaled Approximator::getScaled(Value value) {
  return scaled.lookup_or(value, Scaled{builder.wrap(value)});
}

Twofold Approximator::getExponent(ExpOp op) {
  // Rounding the product of two inputs does less than an ULP of either would.
  auto product = getRealOp<arith::MulFOp>(op.getOperand());
  auto isInput = [&](Value factor) {
    return !builder.wrap(factor).getConstant() && !getTwofold(factor).low;
  };
  if (product && llvm::all_of(product->getOperands(), isInput) &&
      stripNegations(product.getLhs()).first !=
          stripNegations(product.getRhs()).first)
    return {builder.wrap(product)};
  return getTwofold(op.getOperand());
}

Twofold Approximator::getTwofold(Value value) {
  Scalar scalar = builder.wrap(value);
  // f64 has digits to spare.
  if (!value.getType().isF32())
    return {scalar};
  if (std::optional<double> constant = scalar.getConstant())
    return getTwofoldConstant(scalar, *constant);
  Operation *op = value.getDefiningOp();
  if (!isRealArithmetic(op) && !isa_and_present<ExpOp>(op))
    return {scalar};
  if (auto known = twofolds.find(value); known != twofolds.end())
    return known->second;

  Twofold a = getTwofold(op->getOperands().front());
  Value last = op->getOperands().back();
  Twofold result =
      TypeSwitch<Operation *, Twofold>(op)
          .Case([&](arith::NegFOp) { return -a; })
          .Case([&](arith::AddFOp sum) {
            auto product = getRealOp<arith::MulFOp>(sum.getLhs());
            double addend = builder.wrap(last).getConstant().value_or(0);
            if (!product || !std::isnormal(addend) ||
                product.getRhs().getDefiningOp<ExpOp>())
              return a + getTwofold(last);
            Twofold lhs = getTwofold(product.getLhs());
            return multiplyAdd(lhs, getTwofold(product.getRhs()), addend);
          })
          .Case([&](arith::SubFOp) { return a + -getTwofold(last); })
          .Case([&](arith::MulFOp) {
            auto exponential = last.getDefiningOp<ExpOp>();
            if (!exponential)
              return a * getTwofold(last);
            // With the scale last, 0 times a huge exponential is still 0.
            ScaledTwofold product = buildTwofoldExp(getExponent(exponential));
            product.value = a * product.value;
            return product.materialize();
          })
          .Case([&](ExpOp) { return buildTwofoldExp(a).materialize(); });
  twofolds[value] = result;
  return result;
}
