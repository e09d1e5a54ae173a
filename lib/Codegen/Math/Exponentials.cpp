//===- Exponentials.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, to the full precision of f32 or f64.
//
//===----------------------------------------------------------------------===//

#include "Exponentials.h"

#include "Coefficients.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::act;
using llvm::numbers::ln2;
using llvm::numbers::log2e;

/// What a double lacks of ln(2).
static constexpr double kLn2Rest = 2.3190468138462996e-17;

/// Returns ln(2) with 12 bits to spare, so that its multiples are exact.
static double getLn2Head(Scalar like) {
  int numBits = cast<FloatType>(like.getType()).getFPMantissaWidth() - 12;
  return std::ldexp(std::rint(std::ldexp(ln2, numBits)), -numBits);
}

static int getExponentBias(Scalar like) {
  return APFloat::semanticsMaxExponent(
      cast<FloatType>(like.getType()).getFloatSemantics());
}

/// Returns the z at which both factors of exp(z) have become 0.
static double getLowestArgument(Scalar like) {
  return -2 * getExponentBias(like) * ln2;
}

static Twofold clampBelow(const Twofold &z, double lowest) {
  // The low part is this small unless z is out of range, and then of no use.
  constexpr double kLargestLow = 0x1p-10;
  return {max(z.high, z.high.constant(lowest)),
          z.low ? select(abs(z.low) < kLargestLow, z.low, z.low.constant(0))
                : z.low};
}

static Twofold clampBothWays(const Twofold &z) {
  // Here the product of the factors overflows, while each has room to spare.
  Scalar highest = z.high.constant(1.5 * getExponentBias(z.high) * ln2);
  return clampBelow({min(z.high, highest), z.low}, getLowestArgument(z.high));
}

namespace {
/// 2^n, where n is the integer nearest to `a * b`. The clamps above bound it.
class PowerOfTwo {
public:
  PowerOfTwo(Scalar a, Scalar b)
      : builder(a.getBuilder()), type(cast<FloatType>(a.getType())),
        integer(builder.getIntegerType(type.getWidth())),
        fractionBits(type.getFPMantissaWidth() - 1), bias(getExponentBias(a)) {
    // Adding this rounds to n, and leaves the sum of the factors' exponent
    // fields in the lowest bits.
    Scalar magic = a.constant(std::ldexp(1.5, fractionBits) + 2.0 * bias);
    shifted = fma(a, b, magic);
    n = shifted - magic;
  }

  /// Returns the power as two factors, each about its square root.
  Scaled split() const {
    Value lower = arith::AndIOp::create(builder, shiftLeft(fractionBits - 1),
                                        getField(2 * bias + 1));
    return {toFloat(lower), getRest(lower)};
  }

  /// Returns the power, which must be a normal number.
  Scalar getWhole() const { return getRest(getField(bias)); }

  Scalar n;

private:
  Value getField(int64_t field) const {
    return arith::ConstantIntOp::create(builder, integer,
                                        field << fractionBits);
  }
  Value shiftLeft(int count) const {
    Value bits =
        builder.createOrFold<arith::BitcastOp>(integer, shifted.getValue());
    return arith::ShLIOp::create(
        builder, bits, arith::ConstantIntOp::create(builder, integer, count));
  }
  Scalar toFloat(Value bits) const {
    return builder.wrap(arith::BitcastOp::create(builder, type, bits));
  }
  /// Returns the other factor, given the bits of one.
  Scalar getRest(Value factor) const {
    return toFloat(
        arith::SubIOp::create(builder, shiftLeft(fractionBits), factor));
  }

  ScalarBuilder &builder;
  FloatType type;
  Type integer;
  int fractionBits;
  int64_t bias;
  Scalar shifted;
};

/// exp(z) as `exp(rest) * power`, where the rest is at most ln(2) / 2.
struct ReducedExp {
  Twofold rest;
  Scalar roundedRest;
  PowerOfTwo power;
};
} // namespace

static ReducedExp reduceExpArgument(const Twofold &z) {
  Scalar x = z.high;
  PowerOfTwo power(x, x.constant(log2e));
  Scalar n = power.n;
  Scalar ln2High = x.constant(ln2);
  Scalar ln2Low = x.constant(ln2 - *ln2High.getConstant() + kLn2Rest);
  Scalar high = fma(n, -ln2High, x);
  Scalar low = z.low ? fma(n, -ln2Low, z.low) : n * -ln2Low;
  return {{high, low}, z.low ? high + low : fma(n, -ln2Low, high), power};
}

/// Returns `exp(unit * r) * power`, for a unit that is a power of two.
static Scaled evaluateExp(Scalar r, const PowerOfTwo &power, double unit = 1) {
  SmallVector<double> coefficients = {1, 1, 0.5};
  llvm::append_range(coefficients, r.getType().isF64() ? ArrayRef(kExpF64)
                                                       : ArrayRef(kExpF32));
  for (auto [degree, coefficient] : llvm::enumerate(coefficients))
    coefficient *= std::pow(unit, degree);
  Scaled factors = power.split();
  return {evaluatePolynomial(coefficients, r) * factors.value, factors.scale};
}

static Twofold evaluateTwofoldExp(const Twofold &rest) {
  Scalar r = rest.high;
  Scalar q = evaluatePolynomial(
      r.getType().isF64() ? ArrayRef(kExpF64) : ArrayRef(kTwofoldExpF32), r);
  Scalar high = q;
  for (double coefficient : {0.5, 1.0, 1.0})
    high = fma(high, r, r.constant(coefficient));
  // The same terms again, less their rounded sum. The first two steps are
  // exact, and the others round what is already small.
  Scalar lost = fma(r * r * r, q, fma(0.5 * r, r, (1 - high) + r));
  return {high, fma(high, rest.low, lost)};
}

static Scaled buildClampedExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(z);
  return evaluateExp(reduced.roundedRest, reduced.power);
}

Scaled act::buildExp(const Twofold &z) {
  return buildClampedExp(clampBothWays(z));
}

ScaledTwofold act::buildTwofoldExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(clampBothWays(z));
  Twofold e = evaluateTwofoldExp(reduced.rest);
  Scaled factors = reduced.power.split();
  return {{e.high * factors.value, e.low * factors.value}, factors.scale};
}

Scaled act::buildDoubleExp(const Twofold &z) {
  // Beyond these bounds the result is 1 and 0. They keep the inner power
  // normal, and the outer argument in range.
  constexpr double kLowest = -64;
  Scalar highest = z.high.constant(std::log(-getLowestArgument(z.high)));
  ReducedExp reduced =
      reduceExpArgument(clampBelow({min(z.high, highest), z.low}, kLowest));
  ScaledTwofold inner = {evaluateTwofoldExp(reduced.rest),
                         reduced.power.getWhole()};
  return buildClampedExp(-inner.materialize());
}

namespace {
/// An f32 exp(z) as `(1 + linear + rest) * power`. These terms are good to an
/// eighth of an ULP, for a z that is off by a twentieth of one.
struct ExpTerms {
  explicit ExpTerms(const Twofold &z) {
    ReducedExp reduced = reduceExpArgument(clampBothWays(z));
    linear = reduced.rest.high;
    Scalar square = linear * linear;
    Scalar q = fma(evaluatePolynomial(kTwofoldExpF32, linear), linear,
                   linear.constant(0.5));
    rest = z.low ? fma(square, q, reduced.rest.low) : square * q;
    roundedSum = 1 + (linear + rest);
    power = reduced.power.split();
  }

  Scalar linear;
  Scalar rest;
  Scalar roundedSum;
  Scaled power;
};
} // namespace

Scaled act::buildInnerExp(const Twofold &z) {
  ExpTerms terms(z);
  return {terms.roundedSum * terms.power.value, terms.power.scale};
}

Scaled act::buildDoubleExp(Scalar factor, const Twofold &z) {
  ExpTerms terms(z);
  // In this order, 0 times a huge exponential is still 0.
  Scalar unit = factor * terms.power.value * terms.power.scale;
  Scalar exponent = unit * terms.roundedSum;
  Scalar clamped = clampBothWays({exponent}).high;
  PowerOfTwo power(clamped, factor.constant(log2e));

  // The rounded exponent only chooses the power. The terms meet that one by
  // one, so none is rounded before the larger ones have cancelled.
  double ln2Head = getLn2Head(factor);
  Scalar r = fma(power.n, factor.constant(-ln2Head), unit);
  r = fma(unit, terms.rest, fma(unit, terms.linear, r));
  r = fma(power.n, factor.constant(ln2Head - ln2), r);
  Scalar isClamped = compare(arith::CmpFPredicate::ONE, clamped, exponent);
  return evaluateExp(select(isClamped, r.constant(0), r), power);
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
      {-abs(z.high), z.low ? select(isNegative, z.low, -z.low) : Scalar()},
      getLowestArgument(z.high)));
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
  PowerOfTwo power(a, a * (-factor * log2e));
  // The square is rounded only after most of it has cancelled.
  double ln2Head = getLn2Head(x);
  Scalar r = fma(a, a, power.n * (ln2Head / factor));
  r = fma(power.n, x.constant((ln2 - ln2Head + kLn2Rest) / factor), r);
  return {evaluateExp(r, power, -factor), a};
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
