//===- Derivatives.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The derivative rules of scalar ops, and the chain rule that joins them.
//
// Derivatives are built from the inside out, and the cotangent is multiplied in
// last. A vanishing factor thus meets the unbounded one that it must absorb
// before anything else does, where reverse mode would have formed 0 * inf.
//
// Only the ops that see a whole row are passed in reverse. Each is a variable
// of its own, and its adjoint turns its gradient into a cotangent of its
// operand.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Scalar/Derivatives.h"

#include "RowAlgebra.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::act;
using arith::CmpFPredicate;

namespace {
/// A minimum or maximum, or several in a row, that a derivative went through.
struct Clamp {
  /// The derivative passes where `result` equals this. Null if another
  /// condition says where.
  Value source;
  /// If this is NaN, so is the derivative.
  Value result;

  bool operator==(const Clamp &other) const {
    return source == other.source && result == other.result;
  }
};

/// The derivative of a value: `slope` where `live` holds and the clamps let it
/// pass, and exactly 0 elsewhere. These stay apart so that no later factor, be
/// it infinite or NaN, can revive a gradient that was cut.
struct Tangent {
  /// Null if the derivative is 0 everywhere.
  Scalar slope;
  /// Null if it holds everywhere.
  Scalar live = {};
  SmallVector<Clamp, 1> clamps = {};

  Tangent withSlope(Scalar newSlope) const { return {newSlope, live, clamps}; }

  Tangent where(Scalar condition) const {
    return {slope, live ? live & condition : condition, clamps};
  }

  Tangent through(const Clamp &clamp) const {
    Tangent passed = *this;
    if (!clamps.empty() && clamps.back().source &&
        clamps.back().result == clamp.source)
      passed.clamps.back().result = clamp.result;
    else
      passed.clamps.push_back(clamp);
    return passed;
  }

  Scalar materialize() const {
    ScalarBuilder &builder = slope.getBuilder();
    Scalar value = slope;
    for (const Clamp &clamp : clamps) {
      Scalar source = builder.wrap(clamp.source);
      Scalar result = builder.wrap(clamp.result);
      Scalar zero = slope.constant(0);
      if (!source)
        value = select(isNaN(result), result, value);
      else if (propagatesNaN(result, slope))
        value =
            select(compare(CmpFPredicate::UEQ, result, source), value, zero);
      else
        value = select(compare(CmpFPredicate::OEQ, result, source), value,
                       select(isNaN(result), result, zero));
    }
    return live ? select(live, value, slope.constant(0)) : value;
  }

  bool isCutLike(const Tangent &other) const {
    return live.getValue() == other.live.getValue() && clamps == other.clamps;
  }
};

/// A sum of tangents. Those that are cut differently stay apart, since adding
/// them gives up their cuts, and rounds them before the last factors are in.
struct Terms {
  /// Enough for a bound that clamps one operand on both sides and another on
  /// one. Each later op is differentiated once for each term.
  static constexpr size_t kMaxTerms = 3;

  SmallVector<Tangent, 1> terms;

  void add(const Tangent &other) {
    if (!other.slope)
      return;
    Tangent *like = llvm::find_if(
        terms, [&](const Tangent &term) { return term.isCutLike(other); });
    if (like != terms.end())
      like->slope = like->slope + other.slope;
    else
      terms.push_back(other);
    if (terms.size() > kMaxTerms)
      terms = {Tangent{materialize()}};
  }

  /// Is null if there are no terms.
  Scalar materialize() const {
    Scalar sum;
    for (const Tangent &term : terms)
      sum = sum ? sum + term.materialize() : term.materialize();
    return sum;
  }
};
} // namespace

/// Returns what operand `index` of `op`, whose derivative is `tangent`, adds to
/// the derivative of the result; or nothing if `op` has no rule.
static std::optional<Tangent> applyRule(Operation *op, unsigned index,
                                        Tangent tangent) {
  using llvm::numbers::inv_sqrtpi;
  using llvm::numbers::ln2;

  ScalarBuilder &builder = tangent.slope.getBuilder();
  SmallVector<Scalar> operands = builder.wrap(op->getOperands());
  Scalar t = tangent.slope;
  Scalar x = operands[0];
  Scalar y = builder.wrap(op->getResult(0));
  bool isFirst = index == 0;

  // A tie goes to the first operand, so a clamp passes the gradient at its
  // bound.
  auto isNotFirst = [&] { return compare(CmpFPredicate::UNE, y, x); };
  auto sign = [](Scalar z) {
    return z.constant(1).apply<math::CopySignOp>(z.getValue());
  };
  std::optional<Tangent> piecewise =
      TypeSwitch<Operation *, std::optional<Tangent>>(op)
          .Case<arith::MinimumFOp, arith::MaximumFOp>([&](auto) {
            return isFirst ? tangent.through({x, y})
                           : tangent.where(isNotFirst()).through({nullptr, y});
          })
          .Case([&](math::ClampFOp) {
            return (isFirst ? tangent : tangent.where(isNotFirst()))
                .through({operands[index], y});
          })
          .Case<arith::MinNumFOp, arith::MaxNumFOp>([&](auto) {
            return tangent.where(isFirst ? compare(CmpFPredicate::OEQ, y, x)
                                         : isNotFirst());
          })
          .Case([&](arith::SelectOp) {
            Value yes = arith::ConstantIntOp::create(builder, 1, /*width=*/1);
            return tangent.where(index == 1 ? x : x.apply<arith::XOrIOp>(yes));
          })
          .Case([&](math::CopySignOp) {
            return isFirst ? tangent.withSlope(
                                 t * select(x == 0, x, sign(x) * sign(y)))
                           : Tangent();
          })
          .Case([&](SurrogateOp) { return isFirst ? Tangent() : tangent; })
          .Case<math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp,
                math::TruncOp>([](auto) { return Tangent(); })
          .Default(std::nullopt);
  if (piecewise)
    return piecewise;

  Scalar slope =
      TypeSwitch<Operation *, Scalar>(op)
          .Case([&](arith::AddFOp) { return t; })
          .Case([&](arith::SubFOp) { return isFirst ? t : -t; })
          .Case([&](arith::NegFOp) { return -t; })
          .Case([&](arith::MulFOp) { return t * operands[1 - index]; })
          .Case([&](arith::DivFOp) {
            return (isFirst ? t : -(t * y)) / operands[1];
          })
          .Case<arith::ExtFOp, arith::TruncFOp>(
              [&](auto) { return t.convertTo(y.getType()); })
          .Case([&](math::FmaOp) {
            return index == 2 ? t : t * operands[1 - index];
          })
          .Case([&](math::AbsFOp) {
            // 0 * x is the derivative at 0 and at NaN.
            return select(x > 0, t, select(x < 0, -t, 0 * x));
          })
          .Case([&](DampOp) {
            return isFirst ? damp(t, operands[1]) : damp(x, t);
          })
          .Case<ExpOp, math::ExpOp>([&](auto) { return damp(t, y); })
          .Case([&](SigmoidOp) { return damp(t, damp(sigmoid(-x), y)); })
          .Case([&](NormalCdfOp) { return damp(t, normalPdf(x)); })
          .Case([&](NormalPdfOp) { return damp(t, damp(-x, y)); })
          .Case([&](math::Exp2Op) { return damp(t * ln2, y); })
          .Case([&](math::ExpM1Op) { return damp(t, exp(x)); })
          .Case([&](math::LogOp) { return t / x; })
          .Case([&](math::Log2Op) { return t / (x * ln2); })
          .Case([&](math::Log10Op) { return t / (x * llvm::numbers::ln10); })
          .Case([&](math::Log1pOp) { return t / (1 + x); })
          .Case([&](math::TanhOp) {
            // 1 - y * y would cancel where tanh saturates.
            Scalar twice = 2 * x;
            return damp(4 * t, damp(sigmoid(-twice), sigmoid(twice)));
          })
          .Case([&](math::ErfOp) {
            return damp(2 * inv_sqrtpi * t, exp(-x * x));
          })
          .Case([&](math::ErfcOp) {
            return damp(-2 * inv_sqrtpi * t, exp(-x * x));
          })
          .Case([&](math::SqrtOp) { return t / (2 * y); })
          .Case([&](math::RsqrtOp) { return t * (-0.5 * y * y * y); })
          .Case([&](math::SinOp) { return t * x.apply<math::CosOp>(); })
          .Case([&](math::CosOp) { return -t * x.apply<math::SinOp>(); })
          .Case([&](math::AtanOp) { return t / (1 + x * x); })
          .Case([&](math::TanOp) { return t * (1 + y * y); })
          .Case([&](math::AsinOp) { return t * rsqrt((1 - x) * (1 + x)); })
          .Case([&](math::AcosOp) { return -t * rsqrt((1 - x) * (1 + x)); })
          .Case([&](math::SinhOp) { return t * x.apply<math::CoshOp>(); })
          .Case([&](math::CoshOp) { return t * x.apply<math::SinhOp>(); })
          .Case([&](math::AsinhOp) {
            // The square of a larger x might overflow, and 1 is lost beside it.
            return t * select(abs(x) > 0x1p30, 1 / abs(x), rsqrt(x * x + 1));
          })
          .Case([&](math::AcoshOp) { return t * rsqrt(x - 1) * rsqrt(x + 1); })
          .Case([&](math::AtanhOp) { return t / ((1 - x) * (1 + x)); })
          .Case([&](math::CbrtOp) { return t / (3 * y * y); })
          .Case([&](math::Atan2Op) {
            Scalar size = max(abs(x), abs(operands[1]));
            Scalar a = x / size, b = operands[1] / size;
            Scalar slope = (isFirst ? b : -a) / (a * a + b * b) / size;
            return t * select(size == 0, size, slope);
          })
          .Case([&](arith::RemFOp) {
            return isFirst ? t : -t * (x / operands[1]).apply<math::TruncOp>();
          })
          .Case([&](math::PowFOp) {
            Scalar n = operands[1];
            // 0^n does not vary from n = 0 upwards.
            if (!isFirst)
              return t * select((x == 0) & (n == 0), n,
                                damp(x.apply<math::LogOp>(), y));
            return t * damp(x.apply<math::PowFOp>((n - 1).getValue()), n);
          })
          .Case([&](math::FPowIOp power) {
            Value n = power.getRhs();
            Value one = arith::ConstantIntOp::create(builder, n.getType(), 1);
            Value factor =
                builder.createOrFold<arith::SIToFPOp>(x.getType(), n);
            return t * damp(x.apply<math::FPowIOp>(
                                builder.createOrFold<arith::SubIOp>(n, one)),
                            builder.wrap(factor));
          })
          .Default(Scalar());
  if (!slope)
    return std::nullopt;
  return tangent.withSlope(slope);
}

/// Returns the sum of `cotangents[i]` times the derivative of `outputs[i]`,
/// which `ops` compute, with respect to `variable`. Rows are held fixed. The
/// sum is null if no output depends on `variable`.
static FailureOr<Scalar> differentiate(ArrayRef<Operation *> ops,
                                       Scalar variable,
                                       ArrayRef<Scalar> outputs,
                                       ArrayRef<Scalar> cotangents) {
  DenseMap<Value, Terms> tangents;
  tangents[variable].add({variable.constant(1)});
  for (Operation *op : ops) {
    // Integers have no derivative, but any other type may carry floats.
    if (op->hasTrait<SeesRow>() ||
        llvm::all_of(op->getResultTypes(), [](Type type) {
          return getElementTypeOrSelf(type).isIntOrIndex();
        }))
      continue;
    Terms sum;
    for (OpOperand &operand : op->getOpOperands()) {
      for (const Tangent &tangent : tangents[operand.get()].terms) {
        std::optional<Tangent> term =
            applyRule(op, operand.getOperandNumber(), tangent);
        if (!term)
          return emitError(op->getLoc())
                 << "'" << op->getName() << "' op has no derivative rule";
        sum.add(*term);
      }
    }
    tangents[op->getResult(0)] = sum;
  }

  Terms gradient;
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    for (const Tangent &term : tangents[output].terms)
      gradient.add(term.withSlope(term.slope * cotangent));
  return gradient.materialize();
}

/// Returns the cotangent of the operand of `op`, which sees its row. The
/// gradient of its result is `ofPoints` at each point, and `ofRow` once for the
/// row. Either may be null.
static Scalar applyAdjoint(Operation *op, Scalar ofPoints, Scalar ofRow) {
  Scalar x = (ofPoints ? ofPoints : ofRow).getBuilder().wrap(op->getOperand(0));
  if (auto rotation = dyn_cast<TurnOp>(op))
    return -turn(ofPoints, rotation.getLayout());

  bool isMean = isa<MeanOp>(op);
  Scalar total = ofRow && isMean ? divideByCount(ofRow, width(x)) : ofRow;
  if (ofPoints) {
    Scalar own =
        isMean ? buildFactoredMean(ofPoints) : buildFactoredSum(ofPoints);
    total = total ? total + own : own;
  }
  if (isa<LogSumExpOp>(op))
    total = total * (1 / sumExp(x));
  return isa<SumExpOp, LogSumExpOp>(op) ? exp(x - peak(x)) * total : total;
}

/// As `differentiate`, but lets the rest of the row vary too.
static FailureOr<Scalar> differentiateRows(ArrayRef<Operation *> ops,
                                           Scalar variable,
                                           SmallVector<Scalar> outputs,
                                           SmallVector<Scalar> cotangents,
                                           bool arePerRow) {
  ScalarBuilder &builder = variable.getBuilder();
  SmallVector<Scalar> rowOutputs, rowCotangents;
  if (arePerRow) {
    std::swap(outputs, rowOutputs);
    std::swap(cotangents, rowCotangents);
  }
  SmallVector<Operation *> linear = llvm::filter_to_vector(
      ops, llvm::IsaPred<MeanOp, SumOp, SumExpOp, LogSumExpOp, TurnOp>);
  for (Operation *op : llvm::reverse(linear)) {
    Scalar result = builder.wrap(op->getResult(0));
    FailureOr<Scalar> ofPoints =
        differentiate(ops, result, outputs, cotangents);
    if (failed(ofPoints))
      return failure();
    FailureOr<Scalar> ofRow = Scalar();
    if (arePerRow)
      ofRow = differentiate(ops, result, rowOutputs, rowCotangents);
    if (failed(ofRow))
      return failure();
    if (!*ofPoints && !*ofRow)
      continue;
    outputs.push_back(builder.wrap(op->getOperand(0)));
    cotangents.push_back(applyAdjoint(op, *ofPoints, *ofRow));
  }
  FailureOr<Scalar> gradient =
      differentiate(ops, variable, outputs, cotangents);
  if (failed(gradient) || !*gradient || linear.empty())
    return gradient;
  return collectRowTerms(*gradient);
}

FailureOr<Scalar> act::pullBack(ScalarFunction function,
                                ArrayRef<Scalar> inputs, unsigned wrt,
                                ArrayRef<Scalar> cotangents, bool arePerRow) {
  // The input may be a constant, or the same value as another input. A stand-in
  // keeps it a variable of its own until the derivative is built.
  Scalar input = inputs[wrt];
  ScalarBuilder &builder = input.getBuilder();
  auto variable = UnrealizedConversionCastOp::create(builder, input.getType(),
                                                     input.getValue());
  SmallVector<Scalar> arguments(inputs);
  arguments[wrt] = builder.wrap(variable.getResult(0));
  SmallVector<Scalar> outputs = function(arguments);
  SmallVector<Operation *> ops =
      llvm::to_vector(llvm::make_pointer_range(llvm::make_range(
          std::next(variable->getIterator()), builder.getInsertionPoint())));

  FailureOr<Scalar> gradient = differentiateRows(
      ops, arguments[wrt], outputs, llvm::to_vector(cotangents), arePerRow);
  Value result = gradient.value_or(Scalar());
  if (result == variable.getResult(0))
    result = input;
  variable.getResult(0).replaceAllUsesWith(input);
  variable.erase();
  if (failed(gradient))
    return failure();
  return result ? builder.wrap(result) : input.constant(0);
}
