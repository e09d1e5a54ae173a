//===- Trigonometry.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The sine, cosine and arctangent of any f32, from arithmetic alone.
//
//===----------------------------------------------------------------------===//

#include "Trigonometry.h"

#include "Coefficients.h"
#include "RareCases.h"
#include "Tails.h"
#include "act/Dialect/Act/Scalar/Bits.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::act;
using llvm::numbers::pi;

namespace {
/// The angle `quadrant * pi / 2 + rest`, less whole turns. Only the lowest two
/// bits of the quadrant count.
struct Angle {
  Bits quadrant;
  Scalar rest;
};
} // namespace

static constexpr int kFractionBits = 23;

/// Cody and Waite's reduction, for 0 <= a <= `kLargestPlainAngle`.
static Angle reducePlainly(Scalar a) {
  // Adding this rounds to an integer, and leaves that in the lowest bits.
  Scalar magic = a.constant(std::ldexp(1.5, kFractionBits));
  Scalar shifted = fma(a, a.constant(2 / pi), magic);
  Scalar n = shifted - magic;
  // A step rounds only once the cancellation is over.
  Scalar rest = a;
  for (double part : kHalfPiParts)
    rest = fma(n, a.constant(-part), rest);
  return {Bits::of(shifted), rest};
}

/// Payne and Hanek's reduction, for a >= 2. Of the digits of 2 / pi, those that
/// give whole turns are skipped, and 96 are used.
static Angle reduceFully(Scalar a) {
  ScalarBuilder &builder = a.getBuilder();
  Bits bits{Bits::of(a).castTo<arith::ExtUIOp>(builder.getI64Type())};
  constexpr uint64_t kOne = uint64_t{1} << kFractionBits;
  Bits significand = (bits & (kOne - 1)) | kOne;

  // The exponent field, less 128, is how many digits to skip. Selects keep the
  // digits in registers, where indexing would put them in memory.
  Bits field = bits >> kFractionBits;
  Scalar skipsWord = field.hasBit(6);
  Bits shift = field & 63;
  auto getWord = [&](size_t i) -> Bits {
    return {select(skipsWord, bits.constant(kTwoOverPiWords[i + 1]).value,
                   bits.constant(kTwoOverPiWords[i]).value)};
  };
  auto getDigits = [&](size_t i) {
    // A shift by 64 is undefined, so that one takes two steps.
    Bits head = getWord(i) << shift;
    Bits next = getWord(i + 1) >> 1;
    return head | (next >> (shift ^ 63));
  };

  // This counts quadrants, with 62 bits after the point. No f32 is so close to
  // a whole quadrant that it cancels more than 30 of them.
  Bits product = significand * getDigits(0);
  product = product + ((significand * (getDigits(1) >> 32)) >> 32);
  Bits nearest = (product + (uint64_t{1} << 61)) >> 62;
  Scalar fraction =
      (product << 2).castTo<arith::SIToFPOp>(builder.getF64Type());
  Scalar rest = (fraction * std::ldexp(pi / 2, -64)).convertTo(a.getType());
  // An infinite angle gives NaN.
  return {{nearest.castTo<arith::TruncIOp>(builder.getI32Type())},
          fma(a, a.constant(0), rest)};
}

static Angle reduce(Scalar a) {
  Scalar isHuge = markRare(a > kLargestPlainAngle);
  Angle full = reduceFully(a);
  Angle plain = reducePlainly(a);
  return {{select(isHuge, full.quadrant.value, plain.quadrant.value)},
          select(isHuge, full.rest, plain.rest)};
}

/// Returns the sine of `angle`. Its cosine has all but the last steps in
/// common.
static Scalar evaluateSin(const Angle &angle) {
  Scalar r = angle.rest;
  Scalar square = r * r;
  Scalar cube = r * square;
  Scalar sine = fma(evaluatePolynomial(kSinF32, square), cube, r);
  Scalar cosine =
      fma(evaluatePolynomial(kCosF32, square), square, r.constant(1));
  return select(angle.quadrant.hasBit(0), cosine, sine);
}

/// Negates `x` if the highest bit of `sign` is set.
static Scalar flipSign(Scalar x, Bits sign) {
  Bits flip = sign & (uint64_t{1} << 31);
  return (Bits::of(x) ^ flip).castTo<arith::BitcastOp>(x.getType());
}

Scalar act::buildSin(Scalar x) {
  Angle angle = reduce(abs(x));
  Scalar magnitude = evaluateSin(angle);
  Bits isLowerHalf = angle.quadrant << 30;
  return flipSign(magnitude, isLowerHalf ^ Bits::of(x));
}

Scalar act::buildCos(Scalar x) {
  Angle angle = reduce(abs(x));
  angle.quadrant = angle.quadrant + 1;
  Scalar magnitude = evaluateSin(angle);
  return flipSign(magnitude, angle.quadrant << 30);
}

Scalar act::buildAtan(Scalar x) {
  Scalar a = abs(x);
  Scalar isSteep = a > 1;
  Scalar t = select(isSteep, reciprocal(a), a);
  Scalar square = t * t;
  Scalar cube = t * square;
  Scalar angle = fma(evaluatePolynomial(kAtanF32, square), cube, t);
  return select(isSteep, pi / 2 - angle, angle)
      .apply<math::CopySignOp>(x.getValue());
}
