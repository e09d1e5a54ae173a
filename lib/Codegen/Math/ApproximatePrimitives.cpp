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

#include "Exponentials.h"
#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>

namespace mlir::act {
#define GEN_PASS_DEF_APPROXIMATEPRIMITIVESPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns the op that defines `value`, if it is an `OpTy` of a formula.
template <typename OpTy>
static OpTy getRealOp(Value value) {
  auto op = value.getDefiningOp<OpTy>();
  return isRealArithmetic(op) ? op : nullptr;
}

/// Returns x if `sum` is a coarse `cdf(x) + x * pdf(x)`.
static Value matchNormalSlope(arith::AddFOp sum) {
  auto cdf = sum.getLhs().getDefiningOp<NormalCdfOp>();
  auto product = sum.getRhs().getDefiningOp<DampOp>();
  if (!cdf || !product || !cdf.getCoarse() || !sum.getType().isF32())
    return nullptr;
  Value x = cdf.getOperand();
  auto pdf = product.getFactor().getDefiningOp<NormalPdfOp>();
  return pdf && pdf.getOperand() == x && product.getValue() == x ? x : nullptr;
}

/// Returns whether `value` is known not to be infinite.
static bool isBounded(Scalar value) {
  if (std::optional<double> constant = value.getConstant())
    return std::isfinite(static_cast<float>(*constant));
  return isa_and_present<SigmoidOp, NormalCdfOp, NormalPdfOp>(
      value.getValue().getDefiningOp());
}

/// Returns whether the sign of a zero `value` can show in a result.
static bool hasVisibleSign(Value value) {
  return !llvm::all_of(value.getUsers(), llvm::IsaPred<DampOp, arith::AddFOp>);
}

/// Returns whether `op` divides by a whole number, as `divideByCount` does.
static bool isDivisionByCount(Operation *op) {
  auto division = dyn_cast<arith::DivFOp>(op);
  if (!division || division.getFastmath() != arith::FastMathFlags::contract ||
      !isa<Float32Type, Float64Type>(division.getType()))
    return false;
  APFloat count(0.0);
  return division.getRhs().getDefiningOp<arith::UIToFPOp>() ||
         (matchPattern(division.getRhs(), m_ConstantFloat(&count)) &&
          count.isInteger() && count.convertToDouble() < 0x1p64 &&
          !count.isNegative());
}

/// Returns `x / divisor`, correctly rounded unless the remainder underflows,
/// given the correctly rounded `inverse`. It is NaN if the quotient overflows.
static Scalar divideWithInverse(Scalar x, Scalar divisor, Scalar inverse) {
  Scalar estimate = x * inverse;
  // This way round, a zero keeps its sign.
  return fma(-fma(estimate, divisor, -x), inverse, estimate);
}

static Scalar buildDivisionByCount(Scalar x, Scalar count) {
  Scalar inverse = 1 / count;
  Scalar quotient = divideWithInverse(x, count, inverse);
  return select(isNaN(quotient), x * inverse, quotient);
}

/// The result of the rounding does not overflow, and is marked `ninf` for that.
static Scalar buildQuantize(ScalarQuantizeOp op, Scalar x) {
  Scalar scale = x.getBuilder().wrap(op.getScale());
  Scalar largest = x.constant(getLargestFinite(op.getType()));
  // An infinite scale has the inverse 0, which must not meet it.
  Scalar quotient =
      op.getBounded()
          ? divideWithInverse(x, min(scale, x.constant(FLT_MAX)), 1 / scale)
          : clamp(x / scale, -largest, largest);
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
  Scaled rewriteSigmoid(SigmoidOp op, bool isCoarse);
  Scaled rewriteDamp(DampOp op);
  Scaled rewriteSum(Value lhs, Value rhs, bool isDifference);
  Scaled rewriteProduct(arith::MulFOp op);

  /// Returns `value` with its scale apart, if it still has one.
  Scaled getScaled(Value value);

  /// Returns `value`, recomputed with the rounding errors of its formula.
  Twofold getTwofold(Value value);

  Block &block;
  ScalarBuilder builder;
  DenseMap<Value, Scaled> scaled;
  /// The scales of primitives that are not coarse.
  DenseSet<Value> preciseScales;
  /// Products with such a primitive, before the scale. Their value may have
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
    if (!isa<PrimitiveOpInterface, DampOp, ScalarQuantizeOp>(op) &&
        !isDivisionByCount(&op) &&
        !(isRealArithmetic(&op) && isa<FloatType>(op.getResultTypes()[0])))
      continue;
    builder.setInsertionPoint(&op);
    builder.setLoc(op.getLoc());
    Scaled result = rewrite(&op);
    if (result.scale)
      scaled[op.getResult(0)] = result;
    if (auto primitive = dyn_cast<PrimitiveOpInterface>(op);
        primitive && !primitive.getCoarse())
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
  auto primitive = dyn_cast<PrimitiveOpInterface>(op);
  Scalar x = builder.wrap(op->getOperand(0));
  bool isCoarse = primitive && primitive.getCoarse() && x.getType().isF32();
  return TypeSwitch<Operation *, Scaled>(op)
      .Case([&](ExpOp) {
        return isCoarse ? buildCoarseExp(x) : buildExp(getTwofold(x));
      })
      .Case(
          [&](SigmoidOp sigmoid) { return rewriteSigmoid(sigmoid, isCoarse); })
      .Case([&](NormalCdfOp) {
        return isCoarse ? buildCoarseNormalCdf(x) : buildNormalCdf(x);
      })
      .Case([&](NormalPdfOp) {
        return isCoarse ? buildCoarseNormalPdf(x) : buildNormalPdf(x);
      })
      .Case([&](DampOp product) { return rewriteDamp(product); })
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
          return buildCoarseNormalSlope(builder.wrap(argument));
        return rewriteSum(x, sum.getRhs(), /*isDifference=*/false);
      })
      .Case([&](arith::SubFOp difference) {
        return rewriteSum(x, difference.getRhs(), /*isDifference=*/true);
      })
      .Case([&](arith::MulFOp product) { return rewriteProduct(product); });
}

Scaled Approximator::rewriteSigmoid(SigmoidOp op, bool isCoarse) {
  // Both sides are built from z, so that CSE merges what they share.
  Value z = op.getOperand();
  bool isMirrored = false;
  while (auto negation = z.getDefiningOp<arith::NegFOp>()) {
    z = negation.getOperand();
    isMirrored = !isMirrored;
  }
  SigmoidPair pair = isCoarse ? buildCoarseSigmoid(builder.wrap(z))
                              : buildSigmoid(getTwofold(z));
  return isMirrored ? pair.mirrored : pair.direct;
}

Scaled Approximator::rewriteDamp(DampOp op) {
  Scalar value = builder.wrap(op.getValue());
  Scaled factor = getScaled(op.getFactor());
  if (isBounded(value))
    return {value * factor.value, factor.scale};
  // Testing the factor is cheaper, since a GPU then just skips the product.
  // Testing the product keeps the sign of a zero.
  Scalar product = value * factor.value;
  bool testsProduct =
      hasVisibleSign(op) && propagatesNaN(value, op.getFactor());
  return {select(testsProduct ? isNaN(product) : factor.value == 0,
                 factor.value, product),
          factor.scale};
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
  if (!scaled.contains(lhs) &&
      (scaled.contains(rhs) || !unscaledProducts.contains(lhs)))
    std::swap(lhs, rhs);
  Scalar factor = builder.wrap(rhs);

  // The factor has any magnitude, so the scale can wait no longer: one more
  // such factor might overflow a result that is finite.
  if (!unscaledProducts.contains(lhs)) {
    Scaled a = getScaled(lhs);
    Scaled product = {a.value * factor, a.scale};
    if (a.scale && preciseScales.contains(a.scale))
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
  Twofold b = getTwofold(op->getOperands().back());
  Twofold result = TypeSwitch<Operation *, Twofold>(op)
                       .Case([&](arith::NegFOp) { return -a; })
                       .Case([&](arith::AddFOp) { return a + b; })
                       .Case([&](arith::SubFOp) { return a + -b; })
                       .Case([&](arith::MulFOp) {
                         // 0 times an exponential that overflowed is still 0.
                         Twofold product = a * b;
                         if (op->getOperand(1).getDefiningOp<ExpOp>())
                           product.high =
                               select((a.high == 0) & isInfinite(b.high),
                                      a.high, product.high);
                         return product;
                       })
                       .Case([&](ExpOp) { return buildTwofoldExp(a); });
  twofolds[value] = result;
  return result;
}
