//===- DerivedFunctions.cpp -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Hyperbolic and inverse functions, the trigonometry of f64, and powers of
// integers.
//
//===----------------------------------------------------------------------===//

#include "DerivedFunctions.h"

#include "Tails.h"
#include "act/Dialect/Act/Scalar/Bits.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using llvm::numbers::ln2;
using llvm::numbers::pi;

static Scalar withSign(Scalar magnitude, Scalar sign) {
  return magnitude.apply<math::CopySignOp>(sign.getValue());
}

static Scalar sqrt(Scalar x) { return x.apply<math::SqrtOp>(); }

/// Returns the sum of `count` terms in the powers of `x`.
static Scalar sumSeries(Scalar x, int count,
                        function_ref<double(int)> getTerm) {
  return evaluatePolynomial(llvm::map_to_vector(llvm::seq(count), getTerm), x);
}

//===----------------------------------------------------------------------===//
// Trigonometry
//===----------------------------------------------------------------------===//

/// The bits of 2 / pi, after a word of those before the point.
static constexpr uint64_t kTwoOverPi[] = {0,
                                          0xa2f9836e4e441529,
                                          0xfc2757d1f534ddc0,
                                          0xdb6295993c439041,
                                          0xfe5163abdebbc561,
                                          0xb7246e3a424dd2e0,
                                          0x06492eea09d1921c,
                                          0xfe1deb1cb129a73e,
                                          0xe88235f52ebb4484,
                                          0xe99c7026b45f7e41,
                                          0x3991d639835339f4,
                                          0x9c845f8bbdf9283b,
                                          0x1ff897ffde05980f,
                                          0xef2f118b5a0a6d1f,
                                          0x6d367ecf27cb09b7,
                                          0x4f463f669e5fea2d,
                                          0x7527bac7ebe5f17b,
                                          0x3d0739f78a5292ea,
                                          0x6bfb5fb11f8d5d08,
                                          0x56033046fc7b6bab};

/// Returns the whole quadrants nearest to `a`, which is at least pi / 4, and
/// the angle that is left.
static std::pair<Bits, Scalar> reduceAngle(Scalar a) {
  constexpr uint64_t kFractionBits = 52,
                     kHiddenBit = uint64_t{1} << kFractionBits;
  ScalarBuilder &builder = a.getBuilder();
  Bits bits = Bits::of(a);
  Bits significand = (bits & (kHiddenBit - 1)) | kHiddenBit;
  // The bits of the table before this one only add whole turns. The exponent's
  // bias is 1075, and a quadrant's higher bit comes 62 after the table's first.
  Bits first = (bits >> kFractionBits) + uint64_t(62 - 1075);
  auto getWord = [&](size_t i) {
    Bits word = bits.constant(0);
    for (size_t k : llvm::seq(std::size(kTwoOverPi) - i))
      word = {select(builder.wrap(arith::CmpIOp::create(
                         builder, arith::CmpIPredicate::eq, (first >> 6).value,
                         bits.constant(k).value)),
                     bits.constant(kTwoOverPi[k + i]).value, word.value)};
    return word;
  };
  Bits shift = first & 63;
  auto multiply = [&](size_t i) {
    // A shift by 64 is undefined, so that one takes two steps.
    Bits head = getWord(i) << shift;
    Bits digits = head | ((getWord(i + 1) >> 1) >> (shift ^ 63));
    auto product = arith::MulUIExtendedOp::create(builder, significand.value,
                                                  digits.value);
    return std::pair(Bits{builder.wrap(product.getHigh())},
                     Bits{builder.wrap(product.getLow())});
  };
  Bits whole = multiply(0).second;
  auto [carried, middle] = multiply(1);
  Bits lower = middle + multiply(2).first;
  Value overflow = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                         lower.value, middle.value);
  Bits upper = whole + carried;
  upper = upper + Bits{Bits{builder.wrap(overflow)}.castTo<arith::ExtUIOp>(
                      builder.getI64Type())};

  // No f64 is so close to a whole quadrant that it cancels more than 62 bits.
  auto toFloat = [&](Bits part) {
    return part.castTo<arith::SIToFPOp>(a.getType());
  };
  Bits leading = upper << 2;
  Scalar high = toFloat(leading | (lower >> 62));
  Scalar fraction = fma(toFloat((lower << 2) >> 11), a.constant(0x1p-53), high);
  return {(upper + (uint64_t{1} << 61)) >> 62,
          fraction * std::ldexp(pi / 2, -64)};
}

/// Returns the sine and the cosine.
static std::pair<Scalar, Scalar> buildSinCos(Scalar x) {
  // With these, the first term that is left out is below 2^-56.
  constexpr int kNumTerms = 9;
  Scalar a = abs(x);
  auto [turns, rest] = reduceAngle(a);
  Scalar isSmall = a < pi / 4;
  Bits quadrant = {select(isSmall, turns.constant(0).value, turns.value)};
  // An infinite angle gives NaN.
  Scalar r = select(isSmall, a, fma(a, a.constant(0), rest));
  auto getSeries = [&](int first) {
    return sumSeries(r * r, kNumTerms, [&](int k) {
      return (k % 2 ? -1 : 1) / std::tgamma(2 * k + first + 1);
    });
  };
  Scalar sine = r * getSeries(1), cosine = getSeries(0);
  auto getSine = [&](Bits whole) {
    Scalar magnitude = select(whole.hasBit(0), cosine, sine);
    return select(whole.hasBit(1), -magnitude, magnitude);
  };
  Scalar ofMagnitude = getSine(quadrant);
  return {ofMagnitude * withSign(x.constant(1), x), getSine(quadrant + 1)};
}

static Scalar buildAtan2(Scalar y, Scalar x) {
  // Two halvings leave a tangent under 1/5, and 12 terms then reach 2^-56.
  constexpr int kNumTerms = 12;
  Scalar small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  Scalar slope = select(isInfinite(small), x.constant(1),
                        select(large == 0, large, small / large));
  auto halve = [](Scalar t) { return t / (1 + sqrt(1 + t * t)); };
  Scalar t = halve(halve(slope));
  Scalar angle =
      select(slope < 0x1p-30, slope,
             4 * t *
                 sumSeries(
                     t * t, kNumTerms,
                     [](int k) { return (k % 2 ? -1.0 : 1.0) / (2 * k + 1); }));
  angle = select(compare(arith::CmpFPredicate::OGT, abs(y), abs(x)),
                 pi / 2 - angle, angle);
  return withSign(select(withSign(x.constant(1), x) < 0, pi - angle, angle), y);
}

//===----------------------------------------------------------------------===//
// Other functions
//===----------------------------------------------------------------------===//

/// From here on, a square swallows the 1 beside it.
static constexpr double kLarge = 0x1p28;

static Scalar buildSinh(Scalar x) {
  Scalar e = abs(x).apply<math::ExpM1Op>();
  // The exponential overflows before its half does.
  Scalar root = (0.5 * abs(x)).apply<math::ExpOp>();
  return withSign(
      select(e < kLarge, 0.5 * (e + e / (e + 1)), 0.5 * root * root), x);
}

static Scalar buildCosh(Scalar x) {
  Scalar root = (0.5 * abs(x)).apply<math::ExpOp>();
  return 0.5 * root * root + 0.5 / (root * root);
}

/// Returns `log(2 * x)` for a large x, and otherwise `log(1 + excess)`.
static Scalar buildInverseHyperbolic(Scalar x, Scalar excess) {
  Scalar isLarge = x > kLarge;
  return select(isLarge, x, excess).apply<math::Log1pOp>() +
         select(isLarge, ln2 - 1 / x, x.constant(0));
}

static Scalar buildCbrt(Scalar x) {
  Scalar a = abs(x);
  Scalar y = (a.apply<math::LogOp>() * (1.0 / 3)).apply<math::ExpOp>();
  Scalar refined = y - (y - a / y / y) * (1.0 / 3);
  return withSign(select(isNaN(refined), y, refined), x);
}

static Scalar buildInF64(Operation *op, ArrayRef<Scalar> operands) {
  Scalar x = operands.front();
  auto getCosine = [&] { return sqrt((1 - x) * (1 + x)); };
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](math::SinOp) { return buildSinCos(x).first; })
      .Case([&](math::CosOp) { return buildSinCos(x).second; })
      .Case([&](math::TanOp) {
        auto [sine, cosine] = buildSinCos(x);
        return sine / cosine;
      })
      .Case([&](math::AtanOp) { return buildAtan2(x, x.constant(1)); })
      .Case([&](math::Atan2Op) { return buildAtan2(x, operands[1]); })
      .Case([&](math::AsinOp) { return buildAtan2(x, getCosine()); })
      .Case([&](math::AcosOp) { return buildAtan2(getCosine(), x); })
      .Case([&](math::SinhOp) { return buildSinh(x); })
      .Case([&](math::CoshOp) { return buildCosh(x); })
      .Case([&](math::AsinhOp) {
        Scalar a = abs(x);
        return withSign(
            buildInverseHyperbolic(a, a + a * a / (1 + sqrt(1 + a * a))), x);
      })
      .Case([&](math::AcoshOp) {
        return buildInverseHyperbolic(x, x - 1 + sqrt(x - 1) * sqrt(x + 1));
      })
      .Case([&](math::AtanhOp) {
        return withSign(
            0.5 * (2 * abs(x) / (1 - abs(x))).apply<math::Log1pOp>(), x);
      })
      .Case([&](math::CbrtOp) { return buildCbrt(x); });
}

/// Squares and multiplies. A negative exponent leaves a whole number only of 1
/// and -1.
static Value buildIntegerPower(ScalarBuilder &builder, math::IPowIOp op) {
  Bits base = {builder.wrap(op.getLhs())},
       exponent = {builder.wrap(op.getRhs())};
  unsigned width = op.getType().getIntOrFloatBitWidth();
  Bits one = base.constant(1), product = one, square = base;
  for (unsigned bit : llvm::seq(width - 1)) {
    product = {
        select(exponent.hasBit(bit), (product * square).value, product.value)};
    square = square * square;
  }
  Scalar isUnit = builder.wrap(
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                            base.value.apply<math::AbsIOp>(), one.value));
  return select(exponent.hasBit(width - 1),
                select(isUnit, product.value, one.constant(0).value),
                product.value);
}

void act::expandDerivedFunction(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()) ||
      !op->getOperand(0).getType().isIntOrFloat() ||
      op->getOperand(0).getType().getIntOrFloatBitWidth() > 64)
    return;
  ScalarBuilder builder(op->getLoc(), OpBuilder(op),
                        ScalarBuilder::Arithmetic::Rounded);
  IRRewriter rewriter(op);
  Scalar x = builder.wrap(op->getOperand(0));
  Type type = x.getType();

  if (auto power = dyn_cast<math::IPowIOp>(op))
    return rewriter.replaceOp(op, buildIntegerPower(builder, power));
  if (isa<math::IsNormalOp>(op)) {
    const llvm::fltSemantics &semantics =
        cast<FloatType>(type).getFloatSemantics();
    Scalar a = abs(x.convertTo(builder.getF64Type()));
    Scalar least =
        a.constant(APFloat::getSmallestNormalized(semantics).convertToDouble());
    return rewriter.replaceOp(
        op, (compare(arith::CmpFPredicate::OGE, a, least) & (a < INFINITY))
                .getValue());
  }
  if (isa<math::SincosOp>(op)) {
    Value sine = math::SinOp::create(builder, x.getValue());
    Value cosine = math::CosOp::create(builder, x.getValue());
    rewriter.replaceOp(op, {sine, cosine});
    for (Value each : {sine, cosine})
      expandDerivedFunction(each.getDefiningOp());
    return;
  }
  if (isa<math::SinOp, math::CosOp, math::AtanOp>(op)
          ? !type.isF64()
          : !isa<math::TanOp, math::Atan2Op, math::AsinOp, math::AcosOp,
                 math::SinhOp, math::CoshOp, math::AsinhOp, math::AcoshOp,
                 math::AtanhOp, math::CbrtOp>(op))
    return;
  SmallVector<Scalar> operands = builder.wrap(op->getOperands());
  for (Scalar &operand : operands)
    operand = operand.convertTo(builder.getF64Type());
  rewriter.replaceOp(op, buildInF64(op, operands).convertTo(type).getValue());
}
