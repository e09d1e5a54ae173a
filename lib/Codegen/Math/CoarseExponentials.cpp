//===- CoarseExponentials.cpp ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions with exponential tails, in f32 and for 16-bit results.
//
// The fast exp2 flushes subnormal results, which bf16 shares with f32. So these
// functions take the square root of each exponential and use it twice, as value
// and as scale, which costs one multiplication and doubles the range.
//
//===----------------------------------------------------------------------===//

#include "CoarseExponentials.h"

#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;
using llvm::numbers::log2e;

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
