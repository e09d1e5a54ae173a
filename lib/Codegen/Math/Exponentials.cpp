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
  Scalar lower;
  Scalar upper;
};
} // namespace

static ReducedExp reduceExpArgument(const Twofold &z) {
  using llvm::numbers::ln2;
  // What a double lacks of ln(2).
  constexpr double kLn2Rest = 2.3190468138462996e-17;

  ScalarBuilder &builder = z.high.getBuilder();
  auto type = cast<FloatType>(z.high.getType());
  int fractionBits = type.getFPMantissaWidth() - 1;
  int bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());

  // At the lower bound both factors have an exponent field of 0, and are 0. At
  // the upper bound their product overflows, while each has room to spare.
  Scalar x = clamp(z.high, z.high.constant(-2 * bias * ln2),
                   z.high.constant(1.5 * bias * ln2));

  // Adding this rounds to an integer, and leaves that in the lowest bits.
  Scalar magic = x.constant(std::ldexp(1.5, fractionBits));
  Scalar shifted = fma(x, x.constant(log2e), magic);
  Scalar n = shifted - magic;

  Scalar ln2High = x.constant(ln2);
  Scalar ln2Low = x.constant(ln2 - *ln2High.getConstant() + kLn2Rest);
  // The low part is this small unless z was clamped, and then it is of no use.
  constexpr double kLargestLow = 0x1p-10;
  Scalar low = z.low
                   ? fma(n, -ln2Low,
                         select(abs(z.low) < kLargestLow, z.low, x.constant(0)))
                   : n * -ln2Low;

  Type integer = builder.getIntegerType(type.getWidth());
  auto constant = [&](int value) -> Value {
    return arith::ConstantIntOp::create(builder, integer, value);
  };
  auto getBits = [&](Scalar value) -> Value {
    return builder.createOrFold<arith::BitcastOp>(integer, value.getValue());
  };
  auto getPowerOfTwo = [&](Value exponent) {
    Value field = arith::AddIOp::create(builder, exponent, constant(bias));
    Value bits = arith::ShLIOp::create(builder, field, constant(fractionBits));
    return builder.wrap(arith::BitcastOp::create(builder, type, bits));
  };
  Value exponent =
      arith::SubIOp::create(builder, getBits(shifted), getBits(magic));
  Value half = arith::ShRSIOp::create(builder, exponent, constant(1));
  Value otherHalf = arith::SubIOp::create(builder, exponent, half);
  return {{fma(n, -ln2High, x), low},
          getPowerOfTwo(half),
          getPowerOfTwo(otherHalf)};
}

/// Returns (exp(r) - 1 - r - r^2 / 2) / r^3.
static Scalar evaluateExpRemainder(Scalar r) {
  return evaluatePolynomial(
      r.getType().isF64() ? ArrayRef(kExpF64) : ArrayRef(kExpF32), r);
}

Scaled act::buildExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(z);
  Scalar r = reduced.rest.high + reduced.rest.low;
  Scalar sum = evaluateExpRemainder(r);
  for (double coefficient : {0.5, 1.0, 1.0})
    sum = fma(sum, r, r.constant(coefficient));
  return {sum * reduced.lower, reduced.upper};
}

Twofold act::buildTwofoldExp(const Twofold &z) {
  ReducedExp reduced = reduceExpArgument(z);
  Scalar r = reduced.rest.high;
  Scalar half = r.constant(0.5);
  // The three leading terms are summed without error. They fall in magnitude,
  // which makes one subtraction enough to recover what each sum lost.
  Twofold square = Twofold{r} * Twofold{r};
  Scalar linear = 1 + r;
  Scalar quadratic = fma(half, square.high, linear);
  Scalar lost = ((1 - linear) + r) + fma(half, square.high, linear - quadratic);
  Scalar rest = fma(square.high * r, evaluateExpRemainder(r),
                    fma(half, square.low, lost));
  Scalar high = quadratic + rest;
  Scalar low = fma(high, reduced.rest.low, (quadratic - high) + rest);
  return {high * reduced.lower * reduced.upper,
          low * reduced.lower * reduced.upper};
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
  Scalar estimate = n.high * inverse;
  Scalar residual = fma(-estimate, a, fma(-estimate, a.constant(k), n.high));
  return {estimate, n.low ? residual + n.low : residual, inverse};
}

SigmoidPair act::buildSigmoid(const Twofold &z) {
  Scalar isNegative = z.high < 0;
  Scaled e = buildExp(
      {-abs(z.high), z.low ? select(isNegative, z.low, -z.low) : Scalar()});
  Scalar one = z.high.constant(1);
  auto buildSide = [&](Scalar inTail) -> Scaled {
    return {
        divideBySum({select(inTail, e.value, one)}, e.materialize(), 1).round(),
        select(inTail, e.scale, one)};
  };
  return {buildSide(isNegative), buildSide(z.high > 0)};
}

/// Returns exp(-factor * x^2), for a factor that is a power of two.
static Scaled buildGaussian(Scalar x, double factor) {
  return buildExp(Twofold{x} * Twofold{-factor * x});
}

/// Returns Phi(-a), given exp(-a^2 / 2).
static Scaled buildNormalTail(Scalar a, const Scaled &gaussian) {
  bool isWide = a.getType().isF64();
  a = min(a, a.constant(isWide ? kTailEndF64 : kTailEndF32));
  ArrayRef<double> table = isWide ? ArrayRef(kTailF64) : ArrayRef(kTailF32);
  Scalar u = divideBySum({a}, a, kTailShift).round() - 0.5;
  // The last step of the polynomial keeps its rounding error.
  Scalar slope = evaluatePolynomial(table.drop_front(), u);
  Twofold first = getTwofoldConstant(a, table.front());
  Scalar numerator = fma(slope, u, first.high);
  Scalar error = fma(slope, u, first.high - numerator);
  Quotient ratio = divideBySum(
      {numerator, first.low ? error + first.low : error}, a, kTailShift);
  return {ratio.times(gaussian.value), gaussian.scale};
}

Scaled act::buildNormalPdf(Scalar x) {
  Scaled gaussian = buildGaussian(x, 0.5);
  return {gaussian.value * kInvSqrt2Pi, gaussian.scale};
}

Scaled act::buildNormalCdf(Scalar x) {
  return reflect(x < 0, buildNormalTail(abs(x), buildGaussian(x, 0.5)));
}

Scaled act::buildErrorTail(Scalar x) {
  return buildNormalTail(abs(x) * llvm::numbers::sqrt2, buildGaussian(x, 1));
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

Scaled act::buildCoarseExp(Scalar z) {
  // The square overflows long before this, and the root has room to spare.
  constexpr double kLargestExponent = 96;
  Scalar root = fastExp2(min(z * (log2e / 2), z.constant(kLargestExponent)));
  return {root, root};
}

SigmoidPair act::buildCoarseSigmoid(Scalar z) {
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
          buildSide(select(isNegative, one, root))};
}

Scaled act::buildCoarseNormalPdf(Scalar x) {
  Scalar root = fastExp2(x * x * (-log2e / 4));
  return {root * kInvSqrt2Pi, root};
}

Scaled act::buildCoarseNormalCdf(Scalar x) {
  // The polynomial keeps falling beyond the interval that it was fitted on, so
  // the argument needs no clamp.
  static_assert(kCoarseTail[std::size(kCoarseTail) - 1] < 0);
  Scalar root = fastExp2(evaluatePolynomial(kCoarseTail, abs(x)));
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
