//===- Conversions.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Float conversions in integer arithmetic.
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

/// Returns `element` in the shape of `value`.
static Type getLike(Value value, Type element) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

bool act::isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type));
}

void act::widenTo32Bits(Operation *op) {
  if (isa<arith::BitcastOp, arith::ConstantOp, arith::ExtFOp, arith::SelectOp,
          arith::TruncFOp>(op))
    return;
  auto isNarrow = [](Type type) {
    return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
  };
  if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
      llvm::none_of(op->getResultTypes(), isNarrow))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type f32 = builder.getF32Type();
  for (OpOperand &operand : op->getOpOperands())
    if (isNarrow(operand.get().getType()))
      operand.set(builder.createOrFold<arith::ExtFOp>(f32, operand.get()));
  builder.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    Type type = result.getType();
    if (!isNarrow(type))
      continue;
    result.setType(f32);
    auto rounded = arith::TruncFOp::create(builder, type, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

/// Returns `wide` as an f32 that is exact or has an odd significand. Its last
/// bit then stands for all that was cut off, so a later rounding sees no false
/// tie.
static Value roundToOdd(ImplicitLocOpBuilder &builder, Value wide) {
  Type integer = getLike(wide, builder.getI32Type());
  Value nearest = arith::TruncFOp::create(
      builder, getLike(wide, builder.getF32Type()), wide);
  Value exact = math::AbsFOp::create(builder, wide);
  Value rounded = math::AbsFOp::create(
      builder, arith::ExtFOp::create(builder, wide.getType(), nearest));
  auto test = [&](arith::CmpFPredicate predicate) -> Value {
    return arith::ExtUIOp::create(
        builder, integer,
        arith::CmpFOp::create(builder, predicate, rounded, exact));
  };
  Value truncated = arith::SubIOp::create(
      builder, arith::BitcastOp::create(builder, integer, nearest),
      test(arith::CmpFPredicate::OGT));
  Value odd =
      arith::OrIOp::create(builder, truncated, test(arith::CmpFPredicate::ONE));
  return arith::BitcastOp::create(builder, nearest.getType(), odd);
}

void act::roundByWayOfF32(arith::TruncFOp op) {
  if (!getElementTypeOrSelf(op.getIn()).isF64() ||
      getElementTypeOrSelf(op.getType()).isF32())
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op.getInMutable().set(roundToOdd(builder, op.getIn()));
}

/// Returns the upper 16 bits of each i32.
static Value getUpperHalves(ImplicitLocOpBuilder &builder, Value bits) {
  Type i16 = builder.getI16Type();
  auto type = dyn_cast<VectorType>(bits.getType());
  if (!type || type.getRank() != 1 || type.isScalable()) {
    Value count = createScalarOrSplatConstant(builder, builder.getLoc(),
                                              bits.getType(), 16);
    return arith::TruncIOp::create(
        builder, getLike(bits, i16),
        arith::ShRUIOp::create(builder, bits, count));
  }
  // One shuffle serves two registers. The host is little-endian.
  Value halves = vector::BitCastOp::create(
      builder, VectorType::get(2 * type.getNumElements(), i16), bits);
  return vector::DeinterleaveOp::create(builder, halves).getRes2();
}

void act::expandBFloat16Rounding(arith::TruncFOp op) {
  if (op.getRoundingmode() || !getElementTypeOrSelf(op.getIn()).isF32() ||
      !getElementTypeOrSelf(op.getType()).isBF16())
    return;
  constexpr int kUnit = 1 << 16;
  constexpr int kQuietNaN = 0x7fc00000;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value x = op.getIn();
  Value bits =
      arith::BitcastOp::create(builder, getLike(x, builder.getI32Type()), x);
  auto getInteger = [&](int number) {
    return createScalarOrSplatConstant(builder, op.getLoc(), bits.getType(),
                                       number);
  };

  // A tie goes up only from an odd number.
  Value isEven = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::eq,
      arith::AndIOp::create(builder, bits, getInteger(kUnit)), getInteger(0));
  Value rounded = arith::AddIOp::create(
      builder, bits,
      arith::SelectOp::create(builder, isEven, getInteger(kUnit / 2 - 1),
                              getInteger(kUnit / 2)));
  // A NaN could round to a number.
  rounded = arith::SelectOp::create(
      builder, arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, x, x),
      getInteger(kQuietNaN), rounded);
  IRRewriter(op).replaceOpWithNewOp<arith::BitcastOp>(
      op, op.getType(), getUpperHalves(builder, rounded));
}

namespace {
/// Converts between an fp8 type and f32.
class Float8Converter {
public:
  Float8Converter(Operation *op, Type narrow)
      : builder(op->getLoc(), op), narrow(narrow),
        f32(getLike(op->getResult(0), builder.getF32Type())),
        i32(getLike(op->getResult(0), builder.getI32Type())),
        i8(getLike(op->getResult(0), builder.getI8Type())) {
    auto type = cast<FloatType>(getElementTypeOrSelf(narrow));
    shift = kFractionBits - (type.getFPMantissaWidth() - 1);
    bias = 1 - APFloat::semanticsMinExponent(type.getFloatSemantics());
    overflow = isa<Float8E5M2Type>(type) ? 0x7c : kNaN;
  }

  Value round(Value x);
  Value extend(Value x, Type type);

private:
  static constexpr int kFractionBits = 23;
  static constexpr int kF32Bias = 127;
  static constexpr int kNaN = 0x7f;
  static constexpr int kSign = 0x80;

  Value getInteger(int64_t number) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), i32, number);
  }
  Value getPowerOfTwo(int exponent) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), f32,
                                       APFloat(std::ldexp(1.0F, exponent)));
  }
  Value getBits(Value x) {
    return builder.createOrFold<arith::BitcastOp>(i32, x);
  }
  template <typename OpTy>
  Value apply(Value bits, int64_t number) {
    return OpTy::create(builder, bits, getInteger(number));
  }

  ImplicitLocOpBuilder builder;
  Type narrow, f32, i32, i8;
  /// The fraction bits that f32 has beyond fp8's.
  int shift;
  int bias;
  /// The code after the largest finite one: infinity, or NaN if there is none.
  int overflow;
};
} // namespace

Value Float8Converter::round(Value x) {
  if (x.getType() != f32)
    x = arith::ExtFOp::create(builder, f32, x);
  Value magnitude = math::AbsFOp::create(builder, x);
  Value bits = getBits(magnitude);

  // Just under half a unit, plus the last bit that stays, rounds ties to even.
  Value parity = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, shift), 1);
  Value normal = apply<arith::ShRUIOp>(
      apply<arith::AddIOp>(arith::AddIOp::create(builder, bits, parity),
                           (1 << (shift - 1)) - 1 -
                               ((kF32Bias - bias) << kFractionBits)),
      shift);
  // Beside this number, the unit of f32 is that of fp8's subnormals.
  Value magic = getPowerOfTwo(1 - bias + shift);
  Value subnormal = arith::SubIOp::create(
      builder, getBits(arith::AddFOp::create(builder, magnitude, magic)),
      getBits(magic));

  auto selectBy = [&](arith::CmpFPredicate predicate, Value yes,
                      Value no) -> Value {
    return arith::SelectOp::create(
        builder,
        arith::CmpFOp::create(builder, predicate, magnitude,
                              getPowerOfTwo(1 - bias)),
        yes, no);
  };
  Value code = selectBy(arith::CmpFPredicate::OLT, subnormal,
                        apply<arith::MinUIOp>(normal, overflow));
  code = selectBy(arith::CmpFPredicate::UNO, getInteger(kNaN), code);
  Value sign =
      apply<arith::AndIOp>(apply<arith::ShRUIOp>(getBits(x), 24), kSign);
  return arith::BitcastOp::create(
      builder, narrow,
      arith::TruncIOp::create(builder, i8,
                              arith::OrIOp::create(builder, code, sign)));
}

Value Float8Converter::extend(Value x, Type type) {
  constexpr int kExponentField = 0xff << kFractionBits;
  Value code = arith::ExtUIOp::create(builder, i32,
                                      arith::BitcastOp::create(builder, i8, x));
  Value magnitude = apply<arith::AndIOp>(code, ~kSign);
  Value bits = arith::OrIOp::create(
      builder, apply<arith::ShLIOp>(magnitude, shift),
      apply<arith::ShLIOp>(apply<arith::AndIOp>(code, kSign), 24));
  bits = arith::SelectOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, magnitude,
                            getInteger(overflow)),
      bits, apply<arith::OrIOp>(bits, kExponentField));
  // The product corrects the bias, and normalises a subnormal.
  Value wide = arith::MulFOp::create(
      builder, arith::BitcastOp::create(builder, f32, bits),
      getPowerOfTwo(kF32Bias - bias));
  if (type == f32)
    return wide;
  if (getElementTypeOrSelf(type).isF64())
    return arith::ExtFOp::create(builder, type, wide);
  return arith::TruncFOp::create(builder, type, wide);
}

void act::expandFloat8Conversion(Operation *op) {
  if (!isa<arith::ExtFOp, arith::SIToFPOp, arith::TruncFOp, arith::UIToFPOp>(
          op))
    return;
  Value x = op->getOperand(0);
  Type type = op->getResultTypes().front();
  // An integer that f32 has to round is beyond the range of fp8.
  if (isFloat8(type) && isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
    OpBuilder builder(op);
    x = builder.clone(*op)->getResult(0);
    x.setType(getLike(x, builder.getF32Type()));
  }
  if (isFloat8(type))
    IRRewriter(op).replaceOp(op, Float8Converter(op, type).round(x));
  else if (isFloat8(x.getType()))
    IRRewriter(op).replaceOp(op,
                             Float8Converter(op, x.getType()).extend(x, type));
}
