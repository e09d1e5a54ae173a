//===- Scalar.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the ops behind scalar expressions.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Scalar/Scalar.h"

#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

#include <limits>

using namespace mlir;
using namespace mlir::act;

Scalar ScalarBuilder::wrap(Value value) { return {*this, value}; }

SmallVector<Scalar> ScalarBuilder::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

Scalar Scalar::constant(double number) const {
  Type type = getType();
  if (builder->isReal() && type.isF32() && !std::isnan(number) &&
      static_cast<float>(number) != number) {
    Value exact =
        arith::ConstantOp::create(*builder, builder->getF64FloatAttr(number));
    return {*builder, arith::TruncFOp::create(*builder, type, exact)};
  }
  return {*builder, arith::ConstantOp::create(
                        *builder, builder->getFloatAttr(type, number))};
}

std::optional<double> Scalar::getConstant() const {
  Value source = value;
  if (auto truncation = value.getDefiningOp<arith::TruncFOp>();
      truncation && getType().isF32())
    source = truncation.getIn();
  FloatAttr attr;
  if (!matchPattern(source, m_Constant(&attr)))
    return std::nullopt;
  return attr.getValueAsDouble();
}

Scalar Scalar::convertTo(Type type) const {
  if (getType() == type)
    return *this;
  unsigned from = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  unsigned to = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (from < to)
    return {*builder, builder->createOrFold<arith::ExtFOp>(type, value)};
  if (from == to)
    return convertTo(builder->getF32Type()).convertTo(type);
  return {*builder, arith::TruncFOp::create(*builder, type, value)};
}

bool act::isRealArithmetic(Operation *op) {
  if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                       arith::NegFOp>(op))
    return false;
  return bitEnumContainsAll(
      cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(),
      arith::FastMathFlags::contract);
}

bool act::propagatesNaN(Value source, Value result) {
  SetVector<Value> reached;
  reached.insert(result);
  for (size_t i = 0; i < reached.size() && !reached.contains(source); ++i) {
    Operation *op = reached[i].getDefiningOp();
    if (auto product = dyn_cast_if_present<DampOp>(op))
      reached.insert(product.getFactor());
    else if (isRealArithmetic(op) || isa_and_present<PrimitiveOpInterface>(op))
      reached.insert_range(op->getOperands());
  }
  return reached.contains(source);
}

template <typename OpTy, typename... Values>
static Scalar applyArithmetic(Scalar first, Values... rest) {
  return first.apply<OpTy>(rest.getValue()...,
                           first.getBuilder().isReal()
                               ? arith::FastMathFlags::contract
                               : arith::FastMathFlags::none);
}

/// Returns the product if a factor is 1 or -1, as most default operands are.
static Scalar multiplyByUnit(Scalar lhs, Scalar rhs) {
  for (auto [unit, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    if (unit.getConstant() == 1.0)
      return other;
    if (unit.getConstant() == -1.0)
      return -other;
  }
  return {};
}

Scalar act::operator-(Scalar x) { return applyArithmetic<arith::NegFOp>(x); }

Scalar act::operator+(Scalar lhs, Scalar rhs) {
  if (lhs.getBuilder().isReal() && rhs.getConstant() == 0.0)
    return lhs;
  return applyArithmetic<arith::AddFOp>(lhs, rhs);
}

Scalar act::operator-(Scalar lhs, Scalar rhs) {
  return applyArithmetic<arith::SubFOp>(lhs, rhs);
}

/// Returns `value * factor` if `factor` is a primitive of an expression in
/// `value`, or in the last factor of `value`.
static Scalar multiplyByTail(Scalar value, Scalar factor) {
  ScalarBuilder &builder = value.getBuilder();
  if (!builder.isReal() ||
      !factor.getValue().getDefiningOp<PrimitiveOpInterface>())
    return {};
  if (propagatesNaN(value, factor))
    return damp(value, factor);
  auto product = value.getValue().getDefiningOp<arith::MulFOp>();
  if (!isRealArithmetic(product) || !propagatesNaN(product.getRhs(), factor))
    return {};
  return builder.wrap(product.getLhs()) *
         damp(builder.wrap(product.getRhs()), factor);
}

Scalar act::operator*(Scalar lhs, Scalar rhs) {
  for (auto [value, factor] : {std::pair(lhs, rhs), std::pair(rhs, lhs)})
    if (Scalar product = multiplyByTail(value, factor))
      return product;
  if (Scalar product = multiplyByUnit(lhs, rhs))
    return product;
  return applyArithmetic<arith::MulFOp>(lhs, rhs);
}

Scalar act::operator/(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::DivFOp>(rhs.getValue());
}

Scalar act::divideByCount(Scalar x, Scalar count) {
  return x.apply<arith::DivFOp>(count.getValue(),
                                arith::FastMathFlags::contract);
}

Scalar act::compare(arith::CmpFPredicate predicate, Scalar lhs, Scalar rhs) {
  ScalarBuilder &builder = lhs.getBuilder();
  return builder.wrap(builder.createOrFold<arith::CmpFOp>(
      predicate, lhs.getValue(), rhs.getValue()));
}

Scalar act::operator<(Scalar x, double c) {
  return compare(arith::CmpFPredicate::OLT, x, x.constant(c));
}

Scalar act::operator>(Scalar x, double c) {
  return compare(arith::CmpFPredicate::OGT, x, x.constant(c));
}

Scalar act::operator==(Scalar x, double c) {
  return compare(arith::CmpFPredicate::OEQ, x, x.constant(c));
}

Scalar act::isNaN(Scalar x) { return compare(arith::CmpFPredicate::UNO, x, x); }

Scalar act::isInfinite(Scalar x) {
  return abs(x) == std::numeric_limits<double>::infinity();
}

Scalar act::operator&(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::AndIOp>(rhs.getValue());
}

Scalar act::operator|(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::OrIOp>(rhs.getValue());
}

Scalar act::select(Scalar condition, Scalar ifTrue, Scalar ifFalse) {
  return condition.apply<arith::SelectOp>(ifTrue.getValue(),
                                          ifFalse.getValue());
}

Scalar act::min(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::MinimumFOp>(rhs.getValue());
}

Scalar act::max(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::MaximumFOp>(rhs.getValue());
}

Scalar act::clamp(Scalar x, Scalar low, Scalar high) {
  return min(max(x, low), high);
}

Scalar act::abs(Scalar x) {
  // This lets sigmoid(x) and sigmoid(-x) share their exponential.
  if (auto negation = x.getValue().getDefiningOp<arith::NegFOp>())
    return abs(x.getBuilder().wrap(negation.getOperand()));
  return x.apply<math::AbsFOp>();
}

Scalar act::rsqrt(Scalar x) { return x.apply<math::RsqrtOp>(); }

Scalar act::fma(Scalar a, Scalar b, Scalar c) {
  return a.apply<math::FmaOp>(b.getValue(), c.getValue());
}

Scalar act::exp(Scalar x) { return x.apply<ExpOp>(); }
Scalar act::sigmoid(Scalar x) { return x.apply<SigmoidOp>(); }
Scalar act::normalCdf(Scalar x) { return x.apply<NormalCdfOp>(); }
Scalar act::normalPdf(Scalar x) { return x.apply<NormalPdfOp>(); }

Scalar act::damp(Scalar value, Scalar factor) {
  if (Scalar product = multiplyByUnit(value, factor))
    return product;
  return value.apply<DampOp>(factor.getValue());
}

Scalar act::mean(Scalar x) { return x.apply<MeanOp>(); }
Scalar act::sum(Scalar x) { return x.apply<SumOp>(); }
Scalar act::peak(Scalar x) { return x.apply<PeakOp>(); }
Scalar act::sumExp(Scalar x) { return x.apply<SumExpOp>(); }
Scalar act::logSumExp(Scalar x) { return x.apply<LogSumExpOp>(); }

Scalar act::rescale(Scalar x, Scalar square) {
  return x.apply<RescaleOp>(square.getValue());
}

Scalar act::turn(Scalar x, SplitLayout layout) {
  return x.apply<TurnOp>(layout);
}

Scalar act::width(Scalar like) {
  ScalarBuilder &builder = like.getBuilder();
  return builder.wrap(arith::UIToFPOp::create(builder, like.getType(),
                                              WidthOp::create(builder)));
}

static Scalar compareLabel(Scalar label, arith::CmpIPredicate predicate,
                           Value other) {
  ScalarBuilder &builder = label.getBuilder();
  Value wide = label;
  if (wide.getType() != other.getType())
    wide = arith::ExtSIOp::create(builder, other.getType(), wide);
  return builder.wrap(arith::CmpIOp::create(builder, predicate, wide, other));
}

Scalar act::isThisColumn(Scalar label) {
  return compareLabel(label, arith::CmpIPredicate::eq,
                      ColumnOp::create(label.getBuilder()));
}

Scalar act::isAnyColumn(Scalar label) {
  return compareLabel(label, arith::CmpIPredicate::ult,
                      WidthOp::create(label.getBuilder()));
}

Scalar act::isLabel(Scalar label, int64_t number) {
  return compareLabel(
      label, arith::CmpIPredicate::eq,
      arith::ConstantIntOp::create(label.getBuilder(), number, /*width=*/64));
}
