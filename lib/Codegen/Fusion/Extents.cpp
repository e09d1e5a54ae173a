//===- Extents.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Collects the equations and bounds among a function's sizes.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::act;

/// Beyond so many, the terms of a product would multiply.
static constexpr size_t kMostTerms = 64;

//===----------------------------------------------------------------------===//
// Reasoning
//===----------------------------------------------------------------------===//

Polynomial Extents::addVariable(Value value, bool isNonNegative) {
  variables.push_back({value, isNonNegative});
  return Polynomial::getVariable(variables.size() - 1);
}

Polynomial Extents::simplify(const Polynomial &number) const {
  Polynomial result;
  for (const auto &[monomial, coefficient] : number.getTerms()) {
    Polynomial term = coefficient;
    for (unsigned variable : monomial) {
      const std::optional<Polynomial> &known = variables[variable].definition;
      term =
          term * (known ? simplify(*known) : Polynomial::getVariable(variable));
    }
    result = result + term;
  }
  return result;
}

Polynomial Extents::getAsWritten(OpFoldResult number) const {
  if (std::optional<int64_t> constant = getConstantIntValue(number))
    return *constant;
  return numbers.at(cast<Value>(number));
}

Polynomial Extents::get(OpFoldResult number) const {
  return simplify(getAsWritten(number));
}

Shape Extents::get(ArrayRef<OpFoldResult> list) const {
  return llvm::map_to_vector<4>(list,
                                [&](OpFoldResult each) { return get(each); });
}

Shape Extents::getShape(Value value) const {
  return llvm::map_to_vector<4>(
      shapes.lookup(value),
      [&](const Polynomial &each) { return simplify(each); });
}

bool Extents::hasNoNegativeTerm(const Polynomial &number) const {
  return llvm::all_of(number.getTerms(), [&](const auto &term) {
    return term.second > 0 && llvm::all_of(term.first, [&](unsigned variable) {
             return variables[variable].isNonNegative;
           });
  });
}

bool Extents::isAtMost(const Polynomial &lhs, const Polynomial &rhs) const {
  Polynomial gap = rhs - lhs;
  return hasNoNegativeTerm(gap) ||
         (!gap.getConstant() &&
          llvm::any_of(bounds, [&](const Polynomial &bound) {
            return hasNoNegativeTerm(gap - simplify(bound));
          }));
}

bool Extents::equate(const Polynomial &lhs, const Polynomial &rhs,
                     bool keepsSigns) {
  Polynomial zero = simplify(lhs - rhs);
  uint64_t common = 0;
  for (int64_t coefficient : llvm::make_second_range(zero.getTerms()))
    common = std::gcd(common, llvm::AbsoluteValue(coefficient));
  if (common > 1 && common <= INT64_MAX)
    zero = zero.divide(static_cast<int64_t>(common)).first;

  // The latest variable goes, so that the arguments' extents stay.
  for (bool mustKeepSigns : {true, keepsSigns}) {
    for (const auto &[monomial, coefficient] : llvm::reverse(zero.getTerms())) {
      if (monomial.size() != 1 || (coefficient != 1 && coefficient != -1))
        continue;
      unsigned number = monomial.front();
      Polynomial rest = Polynomial::getVariable(number) - zero * coefficient;
      if ((mustKeepSigns && !hasNoNegativeTerm(rest)) ||
          llvm::any_of(rest.getTerms(), [&](const auto &term) {
            return llvm::is_contained(term.first, number);
          }))
        continue;
      if (variables[number].isNonNegative && !hasNoNegativeTerm(rest))
        bounds.push_back(rest);
      variables[number].definition = rest;
      return true;
    }
  }
  return false;
}

void Extents::assumeNonNegative(const Polynomial &number) {
  Polynomial simple = simplify(number);
  if (simple.getConstant() || isAtMost(0, simple))
    return;
  // With `rest = width - half`, the width becomes `half + rest`.
  if (!equate(number, addVariable(build(number), true), /*keepsSigns=*/true))
    bounds.push_back(number);
}

Polynomial Extents::divide(const Polynomial &dividend, int64_t divisor) {
  auto [quotient, remainder] = dividend.divide(divisor);
  if (isAtMost(0, remainder) && isAtMost(remainder + 1, divisor))
    return quotient;
  Value value = materializeValue(dividend);
  return addVariable(arith::DivUIOp::create(builder, value.getLoc(), value,
                                            materializeValue(divisor)),
                     /*isNonNegative=*/true);
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

Value Extents::build(const Polynomial &number) {
  Location loc = builder.getBlock()->getParentOp()->getLoc();
  auto getConstant = [&](int64_t constant) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, constant);
  };
  Value sum = getConstant(0);
  for (const auto &[monomial, coefficient] : llvm::reverse(number.getTerms())) {
    Value term = getConstant(coefficient);
    for (unsigned variable : monomial)
      term = builder.createOrFold<arith::MulIOp>(
          loc,
          getValueOrCreateCastToIndexLike(builder, loc, builder.getIndexType(),
                                          variables[variable].value),
          term);
    sum = builder.createOrFold<arith::AddIOp>(loc, sum, term);
  }
  numbers.try_emplace(sum, number);
  return sum;
}

Value Extents::materializeValue(const Polynomial &number) {
  Value &value = values[number];
  if (!value)
    value = build(number);
  return value;
}

OpFoldResult Extents::materialize(const Polynomial &number) {
  if (std::optional<int64_t> constant = number.getConstant())
    return builder.getIndexAttr(*constant);
  return materializeValue(number);
}

SmallVector<OpFoldResult> Extents::materialize(ArrayRef<Polynomial> list) {
  return llvm::map_to_vector(
      list, [&](const Polynomial &each) { return materialize(each); });
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

std::optional<bool> Extents::decide(Value condition) const {
  using Predicate = arith::CmpIPredicate;
  auto op = condition.getDefiningOp<arith::CmpIOp>();
  if (!op || !numbers.contains(op.getLhs()) || !numbers.contains(op.getRhs()))
    return std::nullopt;
  Polynomial lhs = get(op.getLhs()), rhs = get(op.getRhs());
  auto holds = [&](Predicate predicate) {
    switch (predicate) {
    case Predicate::eq:
      return lhs == rhs;
    case Predicate::ne:
      return isAtMost(lhs + 1, rhs) || isAtMost(rhs + 1, lhs);
    case Predicate::slt:
      return isAtMost(lhs + 1, rhs);
    case Predicate::sle:
      return isAtMost(lhs, rhs);
    case Predicate::sgt:
      return isAtMost(rhs + 1, lhs);
    case Predicate::sge:
      return isAtMost(rhs, lhs);
    default:
      return false;
    }
  };
  if (holds(op.getPredicate()))
    return true;
  if (holds(arith::invertPredicate(op.getPredicate())))
    return false;
  return std::nullopt;
}

std::optional<Polynomial> Extents::readDivision(Operation *op, Value quotient) {
  Polynomial dividend = get(op->getOperand(0)),
             divisor = get(op->getOperand(1));
  if (!isAtMost(0, dividend) || !isAtMost(0, divisor))
    return std::nullopt;
  // A divisor that is not a constant may be 0.
  auto [exact, left] = dividend.divide(divisor);
  if (isAtMost(0, left) && isAtMost(left + 1, divisor))
    return exact;

  Polynomial result = addVariable(quotient, /*isNonNegative=*/true);
  Polynomial rest = getAsWritten(op->getOperand(0)) -
                    getAsWritten(op->getOperand(1)) * result;
  Polynomial remainder = addVariable(build(rest), /*isNonNegative=*/true);
  equate(rest, remainder, /*keepsSigns=*/true);
  if (isAtMost(1, divisor))
    bounds.push_back(divisor - remainder - 1);
  return result;
}

std::optional<Polynomial> Extents::readArithmetic(Operation *op) {
  using Result = std::optional<Polynomial>;
  if (!llvm::all_of(op->getOperands().drop_front(isa<arith::SelectOp>(op)),
                    [&](Value operand) { return numbers.contains(operand); }))
    return std::nullopt;
  auto in = [&](unsigned i) { return getAsWritten(op->getOperand(i)); };
  auto choose = [&](bool wantsLesser) -> Result {
    for (unsigned i : {0, 1})
      if (isAtMost(get(op->getOperand(i)), get(op->getOperand(1 - i))))
        return in(wantsLesser ? i : 1 - i);
    return std::nullopt;
  };
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::ConstantOp constant) {
        return getAsWritten(constant.getResult());
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp>(
          [&](auto) { return in(0); })
      .Case([&](arith::AddIOp) { return in(0) + in(1); })
      .Case([&](arith::SubIOp) { return in(0) - in(1); })
      .Case([&](arith::MulIOp) { return in(0) * in(1); })
      .Case([&](arith::MinSIOp) { return choose(/*wantsLesser=*/true); })
      .Case([&](arith::MaxSIOp) { return choose(/*wantsLesser=*/false); })
      .Case([&](arith::SelectOp choice) -> Result {
        std::optional<bool> holds = decide(choice.getCondition());
        return holds ? Result(in(*holds ? 1 : 2)) : std::nullopt;
      })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
          [&](auto) { return readDivision(op, op->getResult(0)); })
      .Case<arith::RemUIOp, arith::RemSIOp>([&](auto) -> Result {
        Result quotient =
            readDivision(op, arith::DivUIOp::create(builder, op->getLoc(),
                                                    op->getOperands()));
        return quotient ? Result(in(0) - in(1) * *quotient) : std::nullopt;
      })
      .Default(std::nullopt);
}

void Extents::readTensorOp(Operation *op) {
  auto getSizes = [&](ArrayRef<OpFoldResult> sizes) {
    Shape shape;
    for (OpFoldResult size : sizes)
      assumeNonNegative(shape.emplace_back(getAsWritten(size)));
    return shape;
  };
  auto getKeptSizes = [&](auto slice) {
    for (OpFoldResult offset : slice.getMixedOffsets())
      assumeNonNegative(getAsWritten(offset));
    Shape all = getSizes(slice.getMixedSizes()), kept;
    for (auto [dim, size] : llvm::enumerate(all))
      if (!slice.getDroppedDims()[dim])
        kept.push_back(size);
    return kept;
  };
  auto equateAll = [&](const Shape &lhs, const Shape &rhs) {
    for (auto [first, second] : llvm::zip(lhs, rhs))
      equate(first, second);
  };
  auto join = [](const Shape &shape, ArrayRef<ReassociationIndices> groups) {
    return llvm::map_to_vector<4>(
        groups, [&](const ReassociationIndices &group) {
          return multiply(ArrayRef(shape).slice(group.front(), group.size()));
        });
  };

  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    DenseMap<AffineExpr, Polynomial> loops;
    for (OpOperand &operand : op->getOpOperands())
      for (auto [index, extent] :
           llvm::zip(generic.getMatchingIndexingMap(&operand).getResults(),
                     shapes.lookup(operand.get())))
        if (isa<AffineDimExpr>(index))
          equate(loops.try_emplace(index, extent).first->second, extent);
    for (auto [result, init] :
         llvm::zip(op->getResults(), generic.getOutputs()))
      declare(result, shapes.lookup(init));
    return;
  }

  Shape shape =
      TypeSwitch<Operation *, Shape>(op)
          .Case<tensor::EmptyOp, tensor::SplatOp>([&](auto made) {
            return getSizes(getMixedValues(made.getType().getShape(),
                                           made.getDynamicSizes(),
                                           op->getContext()));
          })
          .Case(
              [&](linalg::FillOp fill) { return shapes.lookup(fill.output()); })
          .Case([&](tensor::CastOp cast) {
            return shapes.lookup(cast.getSource());
          })
          .Case(
              [&](tensor::ExtractSliceOp slice) { return getKeptSizes(slice); })
          .Case([&](tensor::InsertSliceOp slice) {
            Shape whole = shapes.lookup(slice.getDest());
            equateAll(getKeptSizes(slice), shapes.lookup(slice.getSource()));
            for (auto [extent, offset, size, stride] : llvm::zip_equal(
                     whole, slice.getMixedOffsets(), slice.getMixedSizes(),
                     slice.getMixedStrides()))
              if (isOneInteger(stride))
                assumeNonNegative(extent - getAsWritten(offset) -
                                  getAsWritten(size));
            return whole;
          })
          .Case([&](tensor::ExpandShapeOp expansion) {
            Shape sizes = getSizes(expansion.getMixedOutputShape());
            equateAll(shapes.lookup(expansion.getSrc()),
                      join(sizes, expansion.getReassociationIndices()));
            return sizes;
          })
          .Case([&](tensor::CollapseShapeOp collapse) {
            return join(shapes.lookup(collapse.getSrc()),
                        collapse.getReassociationIndices());
          })
          .Default(Shape());
  // A type may know more than the operands do.
  ArrayRef<int64_t> declared =
      cast<ShapedType>(op->getResultTypes()[0]).getShape();
  if (shape.size() != declared.size())
    shape.assign(declared.begin(), declared.end());
  for (auto [extent, known] : llvm::zip_equal(shape, declared))
    if (ShapedType::isStatic(known) && !equate(extent, known) &&
        simplify(extent) != known)
      extent = known;
  declare(op->getResult(0), shape);
}

void Extents::read(Operation *op) {
  builder.setInsertionPointAfter(op);
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    dim.replaceAllUsesWith(
        build(shapes.at(dim.getSource())[*dim.getConstantIndex()]));
    return dim.erase();
  }
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    auto comparison = check.getArg().getDefiningOp<arith::CmpIOp>();
    if (comparison && comparison.getPredicate() == arith::CmpIPredicate::eq &&
        numbers.contains(comparison.getLhs()))
      equate(getAsWritten(comparison.getLhs()),
             getAsWritten(comparison.getRhs()));
    return;
  }
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return readTensorOp(op);
  for (Value result : op->getResults()) {
    if (!result.getType().isIndex() && !result.getType().isInteger(64))
      continue;
    std::optional<Polynomial> number = readArithmetic(op);
    if (!number || number->getTerms().size() > kMostTerms ||
        (!number->getTerms().empty() &&
         number->getTerms().rbegin()->first.size() > kMostTerms))
      number = addVariable(result, /*isNonNegative=*/false);
    numbers[result] = *number;
  }
}

Extents::Extents(Block &block) : builder(OpBuilder::atBlockBegin(&block)) {
  SmallVector<Operation *> ops =
      llvm::to_vector(llvm::make_pointer_range(block));
  for (BlockArgument argument : block.getArguments()) {
    if (argument.getType().isInteger(64) || argument.getType().isIndex())
      numbers[argument] = addVariable(argument, /*isNonNegative=*/false);
    if (!isa<TensorType>(argument.getType()))
      continue;
    Shape shape;
    for (OpFoldResult size :
         tensor::getMixedSizes(builder, argument.getLoc(), argument)) {
      if (auto value = dyn_cast<Value>(size))
        numbers[value] = addVariable(value, /*isNonNegative=*/true);
      shape.push_back(getAsWritten(size));
    }
    declare(argument, shape);
  }
  for (Operation *op : ops)
    read(op);

  builder.setInsertionPoint(block.getTerminator());
  for (auto [number, variable] : llvm::enumerate(variables))
    if (variable.value.getType().isIndex())
      values.try_emplace(simplify(Polynomial::getVariable(number)),
                         variable.value);
}
