//===- Index.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the ops behind index expressions and control flow.
//
//===----------------------------------------------------------------------===//

#include "Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::act;
using arith::CmpIPredicate;

Index::Index(ImplicitLocOpBuilder &builder, int64_t constant)
    : Index(builder, arith::ConstantIndexOp::create(builder, constant)) {}

Index Index::getBool(ImplicitLocOpBuilder &builder, bool constant) {
  return {builder,
          arith::ConstantIntOp::create(builder, constant, /*width=*/1)};
}

Index Index::narrow() const {
  return isNarrow() ? *this
                    : Index(*builder, builder->createOrFold<arith::IndexCastOp>(
                                          builder->getI32Type(), value));
}

Index Index::widen() const {
  return isNarrow()
             ? Index(*builder, builder->createOrFold<arith::IndexCastUIOp>(
                                   builder->getIndexType(), value))
             : *this;
}

/// Narrows all of `indices` if any is narrow.
template <typename... Indices>
static void unify(Indices &...indices) {
  if ((indices.isNarrow() || ...))
    ((indices = indices.narrow()), ...);
}

template <typename OpTy>
static Index apply(Index lhs, Index rhs) {
  unify(lhs, rhs);
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  return {builder, builder.createOrFold<OpTy>(lhs.getValue(), rhs.getValue())};
}

static Index compare(CmpIPredicate predicate, Index lhs, Index rhs) {
  unify(lhs, rhs);
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  return {builder, builder.createOrFold<arith::CmpIOp>(
                       predicate, lhs.getValue(), rhs.getValue())};
}

Index act::operator+(Index lhs, Index rhs) {
  return apply<arith::AddIOp>(lhs, rhs);
}
Index act::operator-(Index lhs, Index rhs) {
  return apply<arith::SubIOp>(lhs, rhs);
}
Index act::operator*(Index lhs, Index rhs) {
  return apply<arith::MulIOp>(lhs, rhs);
}
Index act::operator/(Index lhs, Index rhs) {
  return apply<arith::DivUIOp>(lhs, rhs);
}
Index act::operator%(Index lhs, Index rhs) {
  return apply<arith::RemUIOp>(lhs, rhs);
}
Index act::operator&(Index lhs, Index rhs) {
  return apply<arith::AndIOp>(lhs, rhs);
}
Index act::operator|(Index lhs, Index rhs) {
  return apply<arith::OrIOp>(lhs, rhs);
}
Index act::operator>>(Index lhs, Index rhs) {
  return apply<arith::ShRUIOp>(lhs, rhs);
}
Index act::operator==(Index lhs, Index rhs) {
  return compare(CmpIPredicate::eq, lhs, rhs);
}
Index act::operator!=(Index lhs, Index rhs) {
  return compare(CmpIPredicate::ne, lhs, rhs);
}
Index act::operator<(Index lhs, Index rhs) {
  return compare(CmpIPredicate::slt, lhs, rhs);
}
Index act::operator>(Index lhs, Index rhs) {
  return compare(CmpIPredicate::sgt, lhs, rhs);
}
Index act::ceilDiv(Index lhs, Index rhs) { return (lhs + (rhs - 1)) / rhs; }
Index act::min(Index lhs, Index rhs) { return apply<arith::MinSIOp>(lhs, rhs); }
Index act::max(Index lhs, Index rhs) { return apply<arith::MaxSIOp>(lhs, rhs); }

Index act::negate(Index condition) {
  return apply<arith::XOrIOp>(condition,
                              Index::getBool(condition.getBuilder(), true));
}

Index act::select(Index condition, Index ifTrue, Index ifFalse) {
  unify(ifTrue, ifFalse);
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  return {builder, builder.createOrFold<arith::SelectOp>(condition.getValue(),
                                                         ifTrue.getValue(),
                                                         ifFalse.getValue())};
}

Index act::getProduct(ImplicitLocOpBuilder &builder, ArrayRef<Index> factors) {
  Index product(builder, 1);
  for (Index factor : factors)
    product = product * factor;
  return product;
}

Divisor::Divisor(Index divisor, Magnitude magnitude)
    : divisor(divisor), magnitude(magnitude),
      reciprocal(magnitude == Magnitude::Small
                     ? divisor.constant(INT64_MAX) / max(divisor, 1) + 1
                     : divisor.constant(-1) / max(divisor, 1)) {}

std::pair<Index, Index> Divisor::divide(Index dividend) const {
  dividend =
      magnitude == Magnitude::Small ? dividend.narrow() : dividend.widen();
  APInt constant;
  if (matchPattern(divisor.getValue(), m_ConstantInt(&constant)) &&
      !constant.isZero())
    return {dividend / divisor, dividend % divisor};
  if (magnitude == Magnitude::Small) {
    // This is exact because dividend * divisor is below 2^63.
    Index twice = (dividend * 2).widen();
    Index low = twice * (reciprocal & UINT32_MAX) >> 32;
    Index quotient = ((twice * (reciprocal >> 32) + low) >> 32).narrow();
    return {quotient, dividend - quotient * divisor};
  }
  // The reciprocal was rounded down, so the estimate is short by at most 1.
  ImplicitLocOpBuilder &builder = dividend.getBuilder();
  Index estimate(builder,
                 arith::MulUIExtendedOp::create(builder, dividend.getValue(),
                                                reciprocal.getValue())
                     .getHigh());
  Index remainder = dividend - estimate * divisor;
  Index isExact = remainder < divisor;
  return {select(isExact, estimate, estimate + 1),
          select(isExact, remainder, remainder - divisor)};
}

Space::Space(ArrayRef<Index> extents, Magnitude magnitude)
    : rank(extents.size()) {
  extents = extents.drop_while(
      [](Index extent) { return matchPattern(extent.getValue(), m_One()); });
  for (Index extent : extents.drop_front(!extents.empty()))
    divisors.emplace_back(extent, magnitude);
  isPoint = extents.empty();
}

SmallVector<Index> Space::delinearize(Index linear) const {
  SmallVector<Index> coordinates(rank, linear.constant(0));
  auto coordinate = coordinates.rbegin();
  for (const Divisor &divisor : llvm::reverse(divisors))
    std::tie(linear, *coordinate++) = divisor.divide(linear);
  if (!isPoint)
    *coordinate = linear;
  return coordinates;
}

Value act::buildZero(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

void act::buildIf(Index condition, function_ref<void()> body) {
  if (matchPattern(condition.getValue(), m_One()))
    return body();
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  auto op = scf::IfOp::create(builder, condition.getValue(),
                              /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op.thenYield());
  body();
}

Values act::buildIfElse(Index condition, function_ref<Values()> body,
                        ValueRange fallback) {
  Values results;
  return buildIfElse(
      condition, [&] { return results = body(); },
      [&] {
        Values others(fallback);
        if (others.empty())
          for (Value result : results)
            others.push_back(
                ub::PoisonOp::create(condition.getBuilder(), result.getType()));
        return others;
      });
}

Values act::buildIfElse(Index condition, function_ref<Values()> body,
                        function_ref<Values()> otherwise) {
  if (matchPattern(condition.getValue(), m_One()))
    return body();
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  return scf::IfOp::create(
             builder, condition.getValue(),
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, body());
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, otherwise());
             })
      .getResults();
}

Values act::buildFor(Index begin, Index end, Index step, ValueRange values,
                     function_ref<Values(Index, ValueRange)> body) {
  unify(begin, end, step);
  ImplicitLocOpBuilder &builder = begin.getBuilder();
  // The op hands its callback this same builder, moved into the body.
  return scf::ForOp::create(
             builder, begin.getValue(), end.getValue(), step.getValue(), values,
             [&](OpBuilder &, Location, Value index, ValueRange state) {
               scf::YieldOp::create(builder, body({builder, index}, state));
             })
      .getResults();
}

void act::buildFor(Index begin, Index end, Index step,
                   function_ref<void(Index)> body) {
  buildFor(begin, end, step, {}, [&](Index index, ValueRange) {
    body(index);
    return Values();
  });
}

void act::buildFirstMatch(ArrayRef<Branch> branches) {
  ImplicitLocOpBuilder &builder = branches.front().condition.getBuilder();
  OpBuilder::InsertionGuard guard(builder);
  for (const auto &[condition, build] : branches) {
    // A branch that static shapes rule out is not even built.
    if (matchPattern(condition.getValue(), m_Zero()))
      continue;
    if (matchPattern(condition.getValue(), m_One()))
      return build();
    auto op = scf::IfOp::create(builder, condition.getValue(),
                                /*withElseRegion=*/true);
    builder.setInsertionPoint(op.thenYield());
    build();
    builder.setInsertionPoint(op.elseYield());
  }
}
