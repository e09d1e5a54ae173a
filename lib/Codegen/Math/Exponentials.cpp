//===- Exponentials.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, from arithmetic alone.
//
//===----------------------------------------------------------------------===//

#include "Exponentials.h"

#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::act;
using llvm::numbers::ln2;
using llvm::numbers::log2e;

/// The peak of the normal density.
static constexpr double kInvSqrt2Pi =
    llvm::numbers::inv_sqrt2 * llvm::numbers::inv_sqrtpi;

Scalar act::evaluatePolynomial(ArrayRef<double> coefficients, Scalar x) {
  Scalar sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, x.constant(coefficient));
  return sum;
}

/// Returns 1 / x to within an ULP, for a normal x with a normal reciprocal.
static Scalar reciprocal(Scalar x) {
  return x.constant(1).apply<arith::DivFOp>(x.getValue(),
                                            arith::FastMathFlags::afn);
}

/// Returns `tail` where `inTail` holds, and 1 - `tail` elsewhere.
static Scaled reflect(Scalar inTail, const Scaled &tail) {
  Scalar one = tail.value.constant(1);
  return {select(inTail, tail.value, fma(-tail.value, tail.scale, one)),
          select(inTail, tail.scale, one)};
}

//===----------------------------------------------------------------------===//
// Full precision
//===----------------------------------------------------------------------===//

namespace {
/// exp(z) as `exp(rest.high + rest.low) * lower * upper`, where the rest is at
/// most ln(2) / 2 and the two factors are powers of two.
struct ReducedExp {
  Twofold rest;
  Scalar roundedRest;
  Scalar lower;
  Scalar upper;
};
} // namespace

static int getExponentBias(Scalar like) {
  return APFloat::semanticsMaxExponent(
      cast<FloatType>(like.getType()).getFloatSemantics());
}

/// Returns the z at which both factors of exp(z) have become 0.
static double getLowestArgument(Scalar like) {
  return -2 * getExponentBias(like) * ln2;
}

static Twofold clampBelow(const Twofold &z) {
  // The low part is this small unless z is out of range, and then of no use.
  constexpr double kLargestLow = 0x1p-10;
  return {max(z.high, z.high.constant(getLowestArgument(z.high))),
          z.low ? select(abs(z.low) < kLargestLow, z.low, z.low.constant(0))
                : z.low};
}

static Twofold clampBothWays(const Twofold &z) {
  // Here the product of the factors overflows, while each has room to spare.
  Scalar highest = z.high.constant(1.5 * getExponentBias(z.high) * ln2);
  return clampBelow({min(z.high, highest), z.low});
}

/// `z` must lie between the bounds of the clamps above.
static ReducedExp reduceExpArgument(const Twofold &z) {
  // What a double lacks of ln(2).
  constexpr double kLn2Rest = 2.3190468138462996e-17;

  Scalar x = z.high;
  ScalarBuilder &builder = x.getBuilder();
  auto type = cast<FloatType>(x.getType());
  int fractionBits = type.getFPMantissaWidth() - 1;
  int64_t bias = getExponentBias(x);

  // Adding this rounds to an integer n, and leaves the sum of the factors'
  // exponent fields in the lowest bits.
  Scalar magic = x.constant(std::ldexp(1.5, fractionBits) + 2.0 * bias);
  Scalar shifted = fma(x, x.constant(log2e), magic);
  Scalar n = shifted - magic;

  Type integer = builder.getIntegerType(type.getWidth());
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, integer, value);
  };
  auto shiftLeft = [&](int count) -> Value {
    return arith::ShLIOp::create(
        builder, builder.createOrFold<arith::BitcastOp>(integer, shifted),
        constant(count));
  };
  auto toFloat = [&](Value bits) {
    return builder.wrap(arith::BitcastOp::create(builder, type, bits));
  };
  Value half = shiftLeft(fractionBits - 1);
  Value lower = arith::AndIOp::create(builder, half,
                                      constant((2 * bias + 1) << fractionBits));
  Value upper = arith::SubIOp::create(builder, shiftLeft(fractionBits), lower);

  Scalar ln2High = x.constant(ln2);
  Scalar ln2Low = x.constant(ln2 - *ln2High.getConstant() + kLn2Rest);
  Scalar high = fma(n, -ln2High, x);
  Scalar low = z.low ? fma(n, -ln2Low, z.low) : n * -ln2Low;
  return {{high, low},
          z.low ? high + low : fma(n, -ln2Low, high),
          toFloat(lower),
          toFloat(upper)};
}

/// Returns 1 + r + r^2 / 2 + r^3 * q.
static Scalar addLeadingTerms(Scalar q, Scalar r) {
  for (double coefficient : {0.5, 1.0, 1.0})
    q = fma(q, r, r.constant(coefficient));
  return q;
}

static Scaled buildClampedExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(z);
  Scalar r = reduced.roundedRest;
  Scalar q = evaluatePolynomial(
      r.getType().isF64() ? ArrayRef(kExpF64) : ArrayRef(kExpF32), r);
  return {addLeadingTerms(q, r) * reduced.lower, reduced.upper};
}

Scaled act::buildExp(const Twofold &z) {
  return buildClampedExp(clampBothWays(z));
}

ScaledTwofold act::buildTwofoldExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(clampBothWays(z));
  Scalar r = reduced.rest.high;
  Scalar q = evaluatePolynomial(
      r.getType().isF64() ? ArrayRef(kExpF64) : ArrayRef(kTwofoldExpF32), r);
  Scalar high = addLeadingTerms(q, r);
  // The same terms again, less their rounded sum. The first two steps are
  // exact, and the others round what is already small.
  Scalar lost = fma(r * r * r, q, fma(0.5 * r, r, (1 - high) + r));
  Scalar low = fma(high, reduced.rest.low, lost);
  return {{high * reduced.lower, low * reduced.lower}, reduced.upper};
}

namespace {
/// The number `estimate + residual * inverse`.
struct Quotient {
  Scalar estimate;
  Scalar residual;
  Scalar inverse;

  Scalar round() const { return fma(residual, inverse, estimate); }
  Scalar times(Scalar x) const {
    return fma(x, estimate, x * (residual * inverse));
  }
};
} // namespace

/// Returns n / (a + k), with what the rounding of the sum and of its reciprocal
/// have cost.
static Quotient divideBySum(const Twofold &n, Scalar a, double k) {
  Scalar inverse = reciprocal(a + k);
  Scalar estimate = (n.low ? n.high + n.low : n.high) * inverse;
  Scalar residual = fma(-estimate, a, fma(-estimate, a.constant(k), n.high));
  return {estimate, n.low ? residual + n.low : residual, inverse};
}

Sigmoids act::buildSigmoid(const Twofold &z) {
  Scalar isNegative = z.high < 0;
  Scaled e = buildClampedExp(clampBelow(
      {-abs(z.high), z.low ? select(isNegative, z.low, -z.low) : Scalar()}));
  Scalar one = z.high.constant(1);
  auto buildSide = [&](Scalar inTail) -> Scaled {
    return {
        divideBySum({select(inTail, e.value, one)}, e.materialize(), 1).round(),
        select(inTail, e.scale, one)};
  };
  Scalar larger = divideBySum({one}, e.materialize(), 1).round();
  return {buildSide(isNegative),
          buildSide(z.high > 0),
          {e.value * larger * larger, e.scale}};
}

namespace {
struct Gaussian : Scaled {
  /// |x|, but no further out than where the value has become 0.
  Scalar a;
};
} // namespace

/// Returns exp(-factor * x^2), for a factor that is a power of two.
static Gaussian buildGaussian(Scalar x, double factor) {
  Scalar a = min(abs(x), x.constant(std::sqrt(-getLowestArgument(x) / factor)));
  return {buildClampedExp(Twofold{a} * Twofold{-factor * a}), a};
}

/// Returns Phi(-a) / exp(-a^2 / 2).
static Quotient buildTailRatio(Scalar a) {
  Scalar u = fma(reciprocal(a + kTailMapShift), a.constant(kTailMapShift),
                 a.constant(-0.5));
  Scalar p = evaluatePolynomial(
      a.getType().isF64() ? ArrayRef(kTailF64) : ArrayRef(kTailF32), u);
  return divideBySum({a.constant(0.5), p}, a, kTailShift);
}

Scaled act::buildNormalPdf(Scalar x) {
  Gaussian gaussian = buildGaussian(x, 0.5);
  return {gaussian.value * kInvSqrt2Pi, gaussian.scale};
}

Scaled act::buildNormalCdf(Scalar x) {
  Gaussian gaussian = buildGaussian(x, 0.5);
  Scalar tail = buildTailRatio(gaussian.a).times(gaussian.value);
  return reflect(x < 0, {tail, gaussian.scale});
}

Scaled act::buildNormalSlope(Scalar x) {
  Gaussian gaussian = buildGaussian(x, 0.5);
  Scalar ratio = fma(gaussian.a, x.constant(-kInvSqrt2Pi),
                     buildTailRatio(gaussian.a).round());
  return reflect(x < 0, {ratio * gaussian.value, gaussian.scale});
}

Scaled act::buildErrorTail(Scalar x) {
  Gaussian gaussian = buildGaussian(x, 1);
  Twofold a = Twofold{gaussian.a} * getTwofoldConstant(x, llvm::numbers::sqrt2);
  Quotient ratio = buildTailRatio(a.high);
  ratio.residual = fma(-ratio.estimate, a.low, ratio.residual);
  return {ratio.times(gaussian.value), gaussian.scale};
}

//===----------------------------------------------------------------------===//
// Coarse precision
//===----------------------------------------------------------------------===//
//
// The fast exp2 flushes subnormal results, which bf16 shares with f32. So these
// functions take the square root of each exponential and use it twice, as value
// and as scale, which costs one multiplication and doubles the range.

static Scalar fastExp2(Scalar x) {
  return x.apply<math::Exp2Op>(arith::FastMathFlags::afn);
}

Scalar act::buildExp2Estimate(Scalar x) {
  constexpr int kFractionBits = 23;
  constexpr int kBias = 127;
  // exp2(n + f) is 2 * exp2(f) times 2^(n - 1), a power that is 0 at the lower
  // bound and infinite at the upper.
  x = clamp(x, x.constant(1 - kBias), x.constant(kBias + 2));
  // Adding this rounds to n, and leaves that power's exponent field in the
  // lowest bits.
  Scalar magic = x.constant(std::ldexp(1.5, kFractionBits) + kBias - 1);
  Scalar shifted = x + magic;
  ScalarBuilder &builder = x.getBuilder();
  Type i32 = builder.getI32Type();
  Value power = arith::ShLIOp::create(
      builder, arith::BitcastOp::create(builder, i32, shifted),
      arith::ConstantIntOp::create(builder, i32, kFractionBits));

  SmallVector<double> twice = {2};
  for (double coefficient : kExp2Estimate)
    twice.push_back(2 * coefficient);
  return evaluatePolynomial(twice, x - (shifted - magic)) *
         builder.wrap(arith::BitcastOp::create(builder, x.getType(), power));
}

Scaled act::buildCoarseExp(Scalar z) {
  // The square overflows long before this, and the root has room to spare.
  constexpr double kLargestExponent = 96;
  Scalar root = fastExp2(min(z * (log2e / 2), z.constant(kLargestExponent)));
  return {root, root};
}

Sigmoids act::buildCoarseSigmoid(Scalar z) {
  Scalar one = z.constant(1);
  // The fast exp2 errs low. This is too little to move exp2(0) off 1, and
  // enough to round bf16 silu correctly at -2^-8, the input nearest to a tie.
  constexpr double kBias = 0x1p-25;
  Scalar root =
      fastExp2(fma(abs(z), z.constant(-log2e / 2), z.constant(kBias)));
  Scalar inverse = reciprocal(fma(root, root, one));
  auto buildSide = [&](Scalar scale) -> Scaled {
    return {scale * inverse, scale};
  };
  Scalar isNegative = z < 0;
  return {buildSide(select(isNegative, root, one)),
          buildSide(select(isNegative, one, root)),
          {root * inverse * inverse, root}};
}

Scaled act::buildCoarseNormalPdf(Scalar x) {
  Scalar root = fastExp2(x * x * (-log2e / 4));
  return {root * kInvSqrt2Pi, root};
}

Scaled act::buildCoarseNormalCdf(Scalar x, bool keepsScale) {
  // The polynomial keeps falling beyond the interval that it was fitted on, so
  // the argument needs no clamp.
  static_assert(kCoarseTail[std::size(kCoarseTail) - 1] < 0);
  Scalar root = fastExp2(evaluatePolynomial(kCoarseTail, abs(x)));
  if (keepsScale)
    return reflect(x < 0, {root, root});
  Scalar tail = root * root;
  return {select(x < 0, tail, 1 - tail)};
}

Scaled act::buildCoarseNormalSlope(Scalar x) {
  // The root is 0 well before this, and the clamp keeps its cofactor finite.
  constexpr double kEnd = 32;
  Scalar a = min(abs(x), x.constant(kEnd));
  Scalar root = fastExp2(evaluatePolynomial(kCoarseSlope, a));
  return reflect(x < 0, {(kSlopeRoot - a) * root, root});
}
