//===- Tails.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the precise and the coarse functions with exponential tails share.
//
//===----------------------------------------------------------------------===//

#include "Tails.h"

using namespace mlir;
using namespace mlir::act;

Scalar Scaled::materialize() const {
  if (!scale)
    return value;
  // A GPU skips a product for nothing, where it would pay to select a 1.
  ScalarBuilder &builder = value.getBuilder();
  auto choice = scale.getValue().getDefiningOp<arith::SelectOp>();
  if (!choice || !choice->use_empty() ||
      builder.wrap(choice.getFalseValue()).getConstant() != 1.0)
    return value * scale;
  return select(builder.wrap(choice.getCondition()),
                value * builder.wrap(choice.getTrueValue()), value);
}

Scalar act::evaluatePolynomial(ArrayRef<double> coefficients, Scalar x) {
  Scalar sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, x.constant(coefficient));
  return sum;
}

Scalar act::reciprocal(Scalar x) {
  return x.constant(1).apply<arith::DivFOp>(x.getValue(),
                                            arith::FastMathFlags::afn);
}

Scaled act::reflect(Scalar inTail, const Scaled &tail) {
  Scalar one = tail.value.constant(1);
  return {select(inTail, tail.value, fma(-tail.value, tail.scale, one)),
          select(inTail, tail.scale, one)};
}
