//===- ElementaryFunctions.cpp --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Exponentials, logarithms, powers and error functions, from arithmetic alone.
//
//===----------------------------------------------------------------------===//

#include "ElementaryFunctions.h"

#include "CoarseExponentials.h"
#include "Exponentials.h"
#include "Trigonometry.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/MathExtras.h"

#include <limits>

using namespace mlir;
using namespace mlir::act;
namespace numbers = llvm::numbers;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

static Scalar copySign(Scalar magnitude, Scalar sign) {
  return magnitude.apply<math::CopySignOp>(sign.getValue());
}

/// Returns the first terms of a series: enough for the type of `like`, given
/// that each term is at least `bitsPerTerm` bits below the one before.
static SmallVector<double> getSeries(Scalar like, unsigned bitsPerTerm,
                                     function_ref<double(int)> getTerm) {
  unsigned precision = cast<FloatType>(like.getType()).getFPMantissaWidth();
  int numTerms = llvm::divideCeilSigned(precision, bitsPerTerm);
  return llvm::map_to_vector(llvm::seq(numTerms), getTerm);
}

static Scalar buildExpM1(Scalar x) {
  Twofold e = buildTwofoldExp({x}).materialize();
  return select(isInfinite(e.high), e.high, copySign((e.high - 1) + e.low, x));
}

/// Returns `perOctave` times the binary logarithm of x.
static Scalar buildLogarithm(Scalar x, double perOctave) {
  ScalarBuilder &builder = x.getBuilder();
  auto type = cast<FloatType>(x.getType());
  int fractionBits = type.getFPMantissaWidth() - 1;
  int minExponent = APFloat::semanticsMinExponent(type.getFloatSemantics());
  Type integer = builder.getIntegerType(type.getWidth());

  // Write x as m * 2^n, with m within a factor of sqrt(2) of 1.
  Scalar isSubnormal = x < std::ldexp(1.0, minExponent);
  Scalar normal = select(isSubnormal, x * std::ldexp(1.0, fractionBits), x);
  Value bits = arith::BitcastOp::create(builder, integer, normal.getValue());
  Value origin = builder.createOrFold<arith::BitcastOp>(
      integer, x.constant(numbers::inv_sqrt2).getValue());
  Value shift = arith::ConstantIntOp::create(builder, integer, fractionBits);
  Value exponent = arith::ShRSIOp::create(
      builder, arith::SubIOp::create(builder, bits, origin), shift);
  Value mantissa = arith::SubIOp::create(
      builder, bits, arith::ShLIOp::create(builder, exponent, shift));
  Scalar m = builder.wrap(arith::BitcastOp::create(builder, type, mantissa));
  Scalar n = builder.wrap(arith::SIToFPOp::create(builder, type, exponent));
  n = select(isSubnormal, n - fractionBits, n);

  // log(m) = 2 * atanh(s), where s^2 < 2^-5. Since 2 * s = f - s * f, the
  // leading term f is exact.
  Scalar f = m - 1;
  Scalar s = f / (m + 1);
  Scalar square = s * s;
  Scalar series = evaluatePolynomial(
      getSeries(x, 5, [](int k) { return 2.0 / (2 * k + 3); }), square);
  Scalar logM = fma(s, fma(square, series, -f), f);
  Scalar result =
      fma(n, x.constant(perOctave), logM * (perOctave / numbers::ln2));

  Scalar special = select(x == 0, x.constant(-kInfinity),
                          select(x < 0, x.constant(kNaN), x));
  return select((x > 0) & (x < kInfinity), result, special);
}

static Scalar buildLog(Scalar x) { return buildLogarithm(x, numbers::ln2); }

static Scalar buildLog1p(Scalar x) {
  // The correction is what rounding 1 + x lost, to first order.
  Scalar sum = 1 + x;
  Scalar log = buildLog(sum);
  return select(isInfinite(log), log, copySign(log + (x - (sum - 1)) / sum, x));
}

static Scalar buildTanh(Scalar x) {
  Scalar e = buildExpM1(-2 * abs(x));
  return copySign(e / (e + 2), x);
}

static Scalar buildErfc(Scalar x) {
  Scaled tail = buildErrorTail(x);
  Scalar twice = 2 * tail.value * tail.scale;
  return select(x < 0, 2 - twice, twice);
}

static Scalar buildErf(Scalar x) {
  // Below 1/2, where 1 - erfc(x) would cancel, the Taylor series is short.
  SmallVector<double> taylor = getSeries(x, 4, [](int k) {
    return (k % 2 ? -2 : 2) * numbers::inv_sqrtpi /
           (std::tgamma(k + 1) * (2 * k + 1));
  });
  return select(abs(x) < 0.5, x * evaluatePolynomial(taylor, x * x),
                copySign(1 - buildErfc(abs(x)), x));
}

static Scalar buildPower(Scalar x, Scalar y) {
  // The error of the logarithm is magnified by up to 100, which f64 can afford.
  if (Type type = x.getType(); type.isF32()) {
    Type f64 = x.getBuilder().getF64Type();
    return buildPower(x.convertTo(f64), y.convertTo(f64)).convertTo(type);
  }
  auto isInteger = [](Scalar value) {
    return compare(arith::CmpFPredicate::OEQ, value.apply<math::FloorOp>(),
                   value);
  };
  Scalar one = x.constant(1);
  Scalar magnitude =
      select(abs(x) == 1, one,
             buildExp(Twofold{y} * Twofold{buildLog(abs(x))}).materialize());
  Scalar whole = select(isInteger(y * 0.5), magnitude, copySign(magnitude, x));
  Scalar fractional =
      select((x < 0) & (x > -kInfinity), x.constant(kNaN), magnitude);
  return select(y == 0, one, select(isInteger(y), whole, fractional));
}

/// Returns x^n by products, for an x of `precision` bits. Whatever overflows or
/// underflows on the way, the result does too.
static Scalar buildProducts(Scalar x, int64_t n, unsigned precision) {
  if (n == 0)
    return x.constant(1);
  // Each costs up to an ULP, and that of a reciprocal counts for each factor.
  constexpr int64_t kMaxRoundings = 4;
  int64_t numRoundings = n > 0 ? n - 1 : -2 * n - 1;
  if (numRoundings > kMaxRoundings && precision == 32)
    x = x.convertTo(x.getBuilder().getF64Type());
  Scalar factor = n > 0 ? x : 1 / x;
  Scalar product = factor;
  for (int64_t i = 1; i < std::abs(n); ++i)
    product = product * factor;
  return product;
}

/// Returns x^n in f64. A double could not say whether a huge n is odd.
static Scalar buildWholePower(Scalar x, Value n) {
  ScalarBuilder &builder = x.getBuilder();
  Type f64 = builder.getF64Type();
  x = x.convertTo(f64);
  Scalar magnitude = buildPower(
      abs(x), builder.wrap(builder.createOrFold<arith::SIToFPOp>(f64, n)));
  Type bit = builder.getI1Type();
  Value isOdd =
      n.getType() == bit ? n : builder.createOrFold<arith::TruncIOp>(bit, n);
  return select(builder.wrap(isOdd), copySign(magnitude, x), magnitude);
}

bool act::isFast(arith::ArithFastMathInterface op) {
  return op->getResultTypes().front().isF32() &&
         op.getFastMathFlagsAttr().getValue() == arith::FastMathFlags::afn;
}

bool act::isFastEstimate(Operation *op) {
  return isa<math::Exp2Op, math::RsqrtOp>(op) &&
         isFast(cast<arith::ArithFastMathInterface>(op));
}

/// Adds a pattern that replaces a scalar f32 or f64 `OpTy` with `build` of its
/// operands, unless it `isLeft` as it is.
template <typename OpTy, typename BuildFn>
static void addExpansion(RewritePatternSet &patterns, BuildFn build,
                         bool (*isLeft)(Operation *) = nullptr) {
  struct Expansion : OpRewritePattern<OpTy> {
    Expansion(MLIRContext *context, BuildFn build, bool (*isLeft)(Operation *))
        : OpRewritePattern<OpTy>(context), build(build), isLeft(isLeft) {}

    LogicalResult matchAndRewrite(OpTy op,
                                  PatternRewriter &rewriter) const override {
      if (!isa<Float32Type, Float64Type>(op->getOperand(0).getType()) ||
          (isLeft && isLeft(op)))
        return failure();
      ScalarBuilder builder(op.getLoc(), rewriter,
                            ScalarBuilder::Arithmetic::Rounded);
      SmallVector<Scalar> operands = builder.wrap(op->getOperands());
      Scalar result;
      if constexpr (OpTy::template hasTrait<OpTrait::OneOperand>())
        result = build(operands[0]);
      else if constexpr (OpTy::template hasTrait<OpTrait::NOperands<2>::Impl>())
        result = build(operands[0], operands[1]);
      else
        result = build(operands[0], operands[1], operands[2]);
      rewriter.replaceOp(op, result.getValue());
      return success();
    }

    BuildFn build;
    bool (*isLeft)(Operation *);
  };
  patterns.add<Expansion>(patterns.getContext(), build, isLeft);
}

template <typename OpTy>
static void addF32Expansion(RewritePatternSet &patterns,
                            Scalar (*build)(Scalar)) {
  addExpansion<OpTy>(patterns, build, [](Operation *op) {
    return !op->getOperand(0).getType().isF32();
  });
}

static Scalar buildExp2(Scalar x) {
  return buildExp(Twofold{x} * getTwofoldConstant(x, numbers::ln2))
      .materialize();
}

static LogicalResult expandFastExp2(math::Exp2Op op,
                                    PatternRewriter &rewriter) {
  if (!isFastEstimate(op))
    return failure();
  ScalarBuilder builder(op.getLoc(), rewriter,
                        ScalarBuilder::Arithmetic::Rounded);
  rewriter.replaceOp(
      op, buildExp2Estimate(builder.wrap(op.getOperand())).getValue());
  return success();
}

/// On a GPU, one step of Newton's method from an estimate is a third of the
/// instructions of a root and a division, and has no branch.
static Scalar buildRsqrt(Scalar x, bool hasEstimate) {
  if (!hasEstimate || !x.getType().isF32())
    return 1 / x.apply<math::SqrtOp>();
  Scalar y = x.apply<math::RsqrtOp>(arith::FastMathFlags::afn);
  Scalar residual = fma(-(x * y), y, x.constant(1));
  return select(isNaN(residual), y, fma(0.5 * y, residual, y));
}

void act::populateElementaryFunctions(RewritePatternSet &patterns,
                                      bool hasEstimates) {
  addExpansion<math::ExpOp>(
      patterns, [](Scalar x) { return buildExp({x}).materialize(); });
  if (!hasEstimates)
    patterns.add(expandFastExp2);
  addExpansion<math::Exp2Op>(patterns, buildExp2);
  addExpansion<math::ExpM1Op>(patterns, buildExpM1);
  addExpansion<math::LogOp>(patterns, buildLog);
  addExpansion<math::Log1pOp>(patterns, buildLog1p);
  addExpansion<math::Log2Op>(patterns,
                             [](Scalar x) { return buildLogarithm(x, 1); });
  addExpansion<math::Log10Op>(patterns, [](Scalar x) {
    return buildLogarithm(x, numbers::ln2 * numbers::log10e);
  });
  addExpansion<math::RsqrtOp>(
      patterns, [=](Scalar x) { return buildRsqrt(x, hasEstimates); },
      hasEstimates ? isFastEstimate : nullptr);
  addExpansion<math::IsNaNOp>(patterns, isNaN);
  addExpansion<math::IsInfOp>(patterns, isInfinite);
  addExpansion<math::IsFiniteOp>(patterns,
                                 [](Scalar x) { return abs(x) < kInfinity; });
  addExpansion<math::TanhOp>(patterns, buildTanh);
  addExpansion<math::ErfOp>(patterns, buildErf);
  addExpansion<math::ErfcOp>(patterns, buildErfc);
  addExpansion<math::PowFOp>(patterns, buildPower);
  // Upstream's expansion has the two bounds the wrong way round.
  addExpansion<math::ClampFOp>(patterns, clamp);
  addF32Expansion<math::SinOp>(patterns, buildSin);
  addF32Expansion<math::CosOp>(patterns, buildCos);
  addF32Expansion<math::AtanOp>(patterns, buildAtan);
}

void act::inlineExponent(Operation *power) {
  auto argument = dyn_cast<BlockArgument>(power->getOperand(1));
  auto generic = dyn_cast<linalg::GenericOp>(power->getParentOp());
  SplatElementsAttr splat;
  if (!argument || !generic || argument.getOwner() != generic.getBody() ||
      argument.getArgNumber() >= generic.getNumDpsInputs() ||
      !matchPattern(generic.getMatchingOpOperand(argument)->get(),
                    m_Constant(&splat)))
    return;
  OpBuilder builder(power);
  power->setOperand(
      1, arith::ConstantOp::create(builder, power->getLoc(),
                                   splat.getSplatValue<TypedAttr>()));
}

void act::expandWholePower(math::FPowIOp power) {
  constexpr int64_t kMaxFactors = 8;
  auto type = dyn_cast<FloatType>(power.getType());
  if (!type || type.getWidth() > 64)
    return;
  ScalarBuilder builder(power.getLoc(), OpBuilder(power),
                        ScalarBuilder::Arithmetic::Rounded);
  Scalar x = builder.wrap(power.getLhs());
  Type narrowest = type.isF64() ? type : builder.getF32Type();
  x = x.convertTo(narrowest);
  APInt n;
  Scalar result = matchPattern(power.getRhs(), m_ConstantInt(&n)) &&
                          n.abs().ule(kMaxFactors)
                      ? buildProducts(x, n.getSExtValue(), type.getWidth())
                      : buildWholePower(x, power.getRhs());
  IRRewriter(power).replaceOp(
      power, result.convertTo(narrowest).convertTo(type).getValue());
}

void act::guardRoot(math::PowFOp power) {
  ScalarBuilder builder(power.getLoc(), OpBuilder(power),
                        ScalarBuilder::Arithmetic::Rounded);
  std::optional<double> exponent = builder.wrap(power.getRhs()).getConstant();
  if (!exponent || *exponent == std::floor(*exponent))
    return;
  Scalar x = builder.wrap(power.getLhs());
  power.getLhsMutable().set(select((x < 0) & (x > -kInfinity), x, abs(x)));
}
