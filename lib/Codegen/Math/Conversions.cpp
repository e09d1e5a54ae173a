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

#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

/// Returns `element` in the shape of `value`.
static Type getLike(Value value, Type element) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

bool act::isTinyFloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() <= 8;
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

/// The code rises with the magnitude by 2, 1 and 1/2 for each unit, and so is
/// the least of three lines. Beside 2^23 each is rounded to a whole number.
Value act::roundMagnitudeToFloat4(ImplicitLocOpBuilder &builder, Value x,
                                  bool mayOverflow) {
  auto getNumber = [&](float number) {
    return createScalarOrSplatConstant(builder, builder.getLoc(), x.getType(),
                                       APFloat(number));
  };
  auto base = llvm::bit_cast<float>(kFloat4Excess);
  Value magnitude = math::AbsFOp::create(builder, x);
  auto getLine = [&](float slope, float start) -> Value {
    return math::FmaOp::create(builder, magnitude, getNumber(slope),
                               getNumber(base + start));
  };
  // As integers, NaN are the largest.
  Type i32 = getLike(x, builder.getI32Type());
  SmallVector<Value> bounds = {getLine(2, 0), getLine(1, 2), getLine(0.5, 4)};
  if (mayOverflow)
    bounds.push_back(getNumber(base + 7));
  Value code;
  for (Value bound : bounds) {
    Value bits = builder.createOrFold<arith::BitcastOp>(i32, bound);
    code = code ? arith::MinUIOp::create(builder, code, bits) : bits;
  }
  return code;
}

void act::joinHalfBytes(vector::BitCastOp op) {
  Value source = op.getSource();
  while (auto cast = source.getDefiningOp<arith::BitcastOp>())
    source = cast.getIn();
  auto codes = source.getDefiningOp<arith::TruncIOp>();
  if (!codes || !isFloat4(op.getSourceVectorType()) ||
      !getElementTypeOrSelf(codes.getIn()).isInteger(8) ||
      !op.getType().getElementType().isInteger(8))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  VectorType type = op.getType().clone(builder.getI16Type());
  auto getInteger = [&](int64_t number) {
    return createScalarOrSplatConstant(builder, op.getLoc(), type, number);
  };
  Value pairs = arith::AndIOp::create(
      builder, vector::BitCastOp::create(builder, type, codes.getIn()),
      getInteger(0x0f0f));
  IRRewriter(op).replaceOpWithNewOp<arith::TruncIOp>(
      op, op.getType(),
      arith::OrIOp::create(
          builder, pairs,
          arith::ShRUIOp::create(builder, pairs, getInteger(4))));
}

namespace {
/// Converts between a tiny float and f32.
class TinyConverter {
public:
  TinyConverter(Operation *op, Type narrow)
      : builder(op->getLoc(), op), narrow(narrow),
        f32(getLike(op->getResult(0), builder.getF32Type())),
        i32(getLike(op->getResult(0), builder.getI32Type())),
        format(*findFormat(getElementTypeOrSelf(narrow))),
        codes(getLike(op->getResult(0), builder.getIntegerType(format.bits))),
        shift(kFractionBits - format.fractionBits), bias(format.getBias()),
        sign(1 << (format.exponentBits + format.fractionBits)),
        overflow(format.specials == actrt::Specials::IEEE
                     ? sign - (1 << format.fractionBits)
                     : sign - (format.specials == actrt::Specials::NaN)) {}

  Value round(Value x, bool mayOverflow);
  Value extend(Value x, Type type);

private:
  static constexpr int kFractionBits = 23;
  static constexpr int kF32Bias = 127;

  Value roundMagnitude(Value x);
  Value extendToF32(Value code);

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
  Type narrow, f32, i32;
  const actrt::ElementFormat &format;
  Type codes;
  /// The fraction bits that f32 has beyond the narrow type's.
  int shift;
  int bias;
  /// The bit above the exponent.
  int sign;
  /// The code after the largest finite one: infinity, or NaN if there is none.
  int overflow;
};
} // namespace

Value TinyConverter::roundMagnitude(Value x) {
  Value magnitude = math::AbsFOp::create(builder, x);
  Value bits = getBits(magnitude);

  // Just under half a unit, plus the last bit that stays, rounds ties to even.
  Value parity = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, shift), 1);
  Value normal = apply<arith::ShRUIOp>(
      apply<arith::AddIOp>(arith::AddIOp::create(builder, bits, parity),
                           (1 << (shift - 1)) - 1 -
                               ((kF32Bias - bias) << kFractionBits)),
      shift);
  // Beside this number, the unit of f32 is that of the subnormals.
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
  return selectBy(arith::CmpFPredicate::UNO, getInteger(sign - 1), code);
}

Value TinyConverter::round(Value x, bool mayOverflow) {
  if (x.getType() != f32)
    x = arith::ExtFOp::create(builder, f32, x);
  Value magnitude = isFloat4(narrow)
                        ? roundMagnitudeToFloat4(builder, x, mayOverflow)
                        : roundMagnitude(x);
  Value signBit = apply<arith::AndIOp>(
      apply<arith::ShRUIOp>(getBits(x), 32 - format.bits), sign);
  Value byte = arith::TruncIOp::create(
      builder, getLike(x, builder.getI8Type()),
      arith::OrIOp::create(builder, magnitude, signBit));
  return arith::BitcastOp::create(
      builder, narrow,
      isFloat4(narrow) ? arith::TruncIOp::create(builder, codes, byte) : byte);
}

Value TinyConverter::extendToF32(Value code) {
  constexpr int kExponentField = 0xff << kFractionBits;
  constexpr int kHalf = 1 << (kFractionBits - 1);
  Value magnitude = apply<arith::AndIOp>(code, sign - 1);
  Value bits = apply<arith::ShLIOp>(magnitude, shift);
  // Without a fraction, the least code is no zero and the largest no infinity.
  if (format.fractionBits == 0)
    bits = apply<arith::MaxUIOp>(bits, kHalf);
  else
    bits = arith::OrIOp::create(
        builder, bits,
        apply<arith::ShLIOp>(apply<arith::AndIOp>(code, sign),
                             32 - format.bits));
  bits = arith::SelectOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, magnitude,
                            getInteger(overflow)),
      bits,
      apply<arith::OrIOp>(bits, kExponentField |
                                    (format.fractionBits == 0 ? kHalf : 0)));
  // The product corrects the bias, and normalises a subnormal.
  return builder.createOrFold<arith::MulFOp>(
      arith::BitcastOp::create(builder, f32, bits),
      getPowerOfTwo(kF32Bias - bias));
}

Value TinyConverter::extend(Value x, Type type) {
  Value wide = extendToF32(arith::ExtUIOp::create(
      builder, i32, arith::BitcastOp::create(builder, codes, x)));
  if (type == f32)
    return wide;
  if (getElementTypeOrSelf(type).isF64())
    return arith::ExtFOp::create(builder, type, wide);
  return arith::TruncFOp::create(builder, type, wide);
}

bool act::mayOverflow(arith::TruncFOp op) {
  return op.getFastmath() != arith::FastMathFlags::ninf;
}

void act::expandTinyConversion(Operation *op) {
  if (!isa<arith::ExtFOp, arith::SIToFPOp, arith::TruncFOp, arith::UIToFPOp>(
          op))
    return;
  Value x = op->getOperand(0);
  Type type = op->getResultTypes().front();
  for (Type each : {x.getType(), type})
    if (isTinyFloat(each) && !findFormat(getElementTypeOrSelf(each)))
      return;
  // An integer that f32 has to round is beyond the range of a tiny float.
  if (isTinyFloat(type) && isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
    OpBuilder builder(op);
    x = builder.clone(*op)->getResult(0);
    x.setType(getLike(x, builder.getF32Type()));
  }
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if (isTinyFloat(x.getType()))
    x = TinyConverter(op, x.getType())
            .extend(x, isTinyFloat(type)
                           ? getLike(x, Float32Type::get(op->getContext()))
                           : type);
  if (isTinyFloat(type))
    x = TinyConverter(op, type).round(x, !rounding || mayOverflow(rounding));
  if (x != op->getOperand(0))
    IRRewriter(op).replaceOp(op, x);
}
