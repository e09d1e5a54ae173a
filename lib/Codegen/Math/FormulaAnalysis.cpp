//===- FormulaAnalysis.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Questions about the ops of a formula, which decide how each is approximated.
//
//===----------------------------------------------------------------------===//

#include "FormulaAnalysis.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace mlir::act;

Value act::matchNormalSlope(arith::AddFOp sum) {
  auto cdf = sum.getLhs().getDefiningOp<NormalCdfOp>();
  auto product = sum.getRhs().getDefiningOp<DampOp>();
  if (!cdf || !product)
    return nullptr;
  Value x = cdf.getOperand();
  auto pdf = product.getFactor().getDefiningOp<NormalPdfOp>();
  return pdf && pdf.getOperand() == x && product.getValue() == x ? x : nullptr;
}

std::pair<Value, bool> act::stripNegations(Value value) {
  bool isNegated = false;
  while (auto negation = value.getDefiningOp<arith::NegFOp>()) {
    value = negation.getOperand();
    isNegated = !isNegated;
  }
  return {value, isNegated};
}

SigmoidOp act::matchSigmoidSlope(DampOp product) {
  auto lhs = product.getValue().getDefiningOp<SigmoidOp>();
  auto rhs = product.getFactor().getDefiningOp<SigmoidOp>();
  if (!lhs || !rhs || lhs.getCoarse() != rhs.getCoarse())
    return nullptr;
  auto [z, isNegated] = stripNegations(lhs.getOperand());
  return stripNegations(rhs.getOperand()) == std::pair(z, !isNegated) ? rhs
                                                                      : nullptr;
}

bool act::isCoarse(Operation *op) {
  auto primitive = dyn_cast<PrimitiveOpInterface>(op);
  return primitive && primitive.getCoarse() &&
         op->getResultTypes().front().isF32();
}

bool act::isBounded(Scalar value) {
  if (std::optional<double> constant = value.getConstant())
    return std::isfinite(static_cast<float>(*constant));
  return isa_and_present<SigmoidOp, NormalCdfOp, NormalPdfOp>(
      value.getValue().getDefiningOp());
}

/// Returns whether `value` is the same at every point of `generic`.
static bool isUniform(Value value, linalg::GenericOp generic) {
  if (auto extension = value.getDefiningOp<arith::ExtFOp>())
    value = extension.getIn();
  if (value.getParentBlock() != generic.getBody())
    return true;
  auto element = dyn_cast<BlockArgument>(value);
  return element &&
         generic.getMatchingIndexingMap(generic.getMatchingOpOperand(element))
             .isConstant();
}

bool act::dampsUniformRate(DampOp product) {
  auto generic = dyn_cast<linalg::GenericOp>(product->getParentOp());
  Operation *tail = product.getFactor().getDefiningOp<ExpOp>();
  if (auto slope = product.getFactor().getDefiningOp<DampOp>())
    tail = matchSigmoidSlope(slope);
  if (!generic || !tail)
    return false;
  Value rate = stripNegations(product.getValue()).first;
  auto exponent = getRealOp<arith::MulFOp>(tail->getOperand(0));
  return exponent && isUniform(rate, generic) &&
         llvm::any_of(exponent->getOperands(), [&](Value factor) {
           return stripNegations(factor).first == rate;
         });
}

bool act::hasVisibleSign(Value value) {
  return !llvm::all_of(value.getUsers(), [](Operation *user) {
    if (auto product = dyn_cast<arith::MulFOp>(user))
      return bitEnumContainsAll(product.getFastmath(),
                                arith::FastMathFlags::nsz);
    return isa<DampOp, arith::AddFOp>(user);
  });
}

bool act::isPartOfTerm(Operation *op) {
  SetVector<Operation *> products;
  products.insert(op);
  for (size_t i = 0; i < products.size(); ++i) {
    for (Operation *user : products[i]->getUsers()) {
      if (isa<arith::AddFOp, arith::SubFOp>(user))
        return true;
      if (isa<DampOp, arith::NegFOp>(user))
        products.insert(user);
    }
  }
  return false;
}

bool act::hasFurtherFactor(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *product) {
    return llvm::any_of(product->getUsers(), llvm::IsaPred<arith::MulFOp>);
  });
}

std::optional<MultipleOfExp> act::matchMultipleOfExp(Value value) {
  auto product = getRealOp<arith::MulFOp>(value);
  if (!product || !product.getType().isF32())
    return std::nullopt;
  for (unsigned i : {0, 1}) {
    Value factor = product.getOperand(i);
    auto exponential = product.getOperand(1 - i).getDefiningOp<ExpOp>();
    Operation *source = stripNegations(factor).first.getDefiningOp();
    if (exponential && !isRealArithmetic(source) &&
        !isa_and_present<ExpOp>(source))
      return MultipleOfExp{factor, exponential};
  }
  return std::nullopt;
}

bool act::isInExponent(ExpOp op) {
  return llvm::any_of(op->getUsers(), [](Operation *product) {
    return isa<arith::MulFOp>(product) &&
           matchMultipleOfExp(product->getResult(0)) &&
           llvm::any_of(product->getUsers(), llvm::IsaPred<ExpOp>);
  });
}

bool act::isDivisionByCount(Operation *op) {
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
