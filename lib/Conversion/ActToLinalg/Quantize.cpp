//===- Quantize.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Converts act.quantize. A group is a row of a tensor with one more dimension,
// so scales per group and per token are computed alike.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "act/Dialect/Act/IR/Broadcasting.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "act/Dialect/Act/IR/Indices.h"
#include "act/Dialect/Act/Scalar/Bits.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

static constexpr actrt::ElementFormat kF32 =
    actrt::getFormat(actrt::ElementType::F32);
static constexpr uint32_t kFraction = (1U << kF32.fractionBits) - 1;
static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static Scalar toF32(Scalar x) {
  return x.convertTo(x.getBuilder().getF32Type());
}

static Scalar toF32(Bits bits) {
  return bits.castTo<arith::BitcastOp>(bits.value.getBuilder().getF32Type());
}

static Scalar quantize(Scalar x, Scalar scale, Type type, bool isBounded) {
  ScalarBuilder &builder = x.getBuilder();
  return builder.wrap(ScalarQuantizeOp::create(builder, type, x.getValue(),
                                               scale.getValue(), isBounded));
}

namespace {
/// The scale of a row, and how the row's values are made.
struct Scaling {
  Scalar scale;
  /// Each value is first multiplied by this, unless it is null,
  Scalar factor = {};
  /// and then divided by this, unless that is.
  Scalar divisor = {};
  /// Unless this is null, the values are 0 where it does not hold.
  Scalar isUsable = {};
  /// Whether no quotient is beyond the values' range.
  bool isBounded = true;
};

/// The arithmetic of an op that computes its scales.
class Quantizer {
public:
  explicit Quantizer(QuantizeOp op)
      : op(op), valueType(getElementTypeOrSelf(op.getValues())),
        scaleType(getElementTypeOrSelf(op.getScales())),
        largest(getLargestFinite(valueType)),
        floor(op.getFloor() ? op.getFloor()->convertToFloat()
                            : QuantizeOp::kDefaultFloor) {}

  /// `row` starts with its largest magnitude, and then any scale that is given.
  Scaling getScaling(ArrayRef<Scalar> row) const;
  Scalar getValue(Scalar x, const Scaling &scaling) const;

private:
  bool hasNaN() const {
    return findFormat(valueType)->specials != actrt::Specials::None;
  }
  Scaling scaleByFloat(Scalar bound) const;
  Scaling scaleByExponent(Scalar bound) const;
  Scaling scaleTwice(Scalar bound, Scalar outer) const;

  mutable QuantizeOp op;
  Type valueType, scaleType;
  float largest, floor;
};
} // namespace

/// Returns `x`, or NaN in place of infinity.
static Scalar finiteOrNaN(Scalar x) {
  return select(x < kInfinity, x,
                x.constant(std::numeric_limits<double>::quiet_NaN()));
}

Scaling Quantizer::scaleByFloat(Scalar bound) const {
  Scalar scale = divideByCount(hasNaN() ? bound : finiteOrNaN(bound),
                               bound.constant(largest));
  // Any fraction carries into the exponent, and is then cleared.
  if (op.getPowerOfTwo())
    scale = select(isNaN(scale), scale,
                   toF32((Bits::of(scale) + kFraction) & ~kFraction));
  Scaling scaling = {scale};
  scaling.divisor = scale;
  scaling.isBounded = floor / largest >= 0x1p-80;
  if (!hasNaN()) {
    scaling.isUsable = bound < kInfinity;
    scaling.divisor = select(scaling.isUsable, scale, scale.constant(1));
  }
  return scaling;
}

/// An f8E8M0FNU is the exponent field of an f32.
Scaling Quantizer::scaleByExponent(Scalar bound) const {
  constexpr uint32_t kNaN = 0xff;
  // A fraction beyond that of the largest value carries into the exponent.
  uint32_t carry = op.roundsScalesDown()
                       ? 0
                       : ~llvm::bit_cast<uint32_t>(largest) & kFraction;
  Bits code = ((Bits::of(bound) + carry) >> kF32.fractionBits) -
              static_cast<uint64_t>(std::ilogb(largest));
  if (floor < largest * std::numeric_limits<float>::min())
    code = code.apply<arith::MaxSIOp>(0);

  Scalar isFinite = bound < kInfinity;
  Bits stored = {select(isFinite, code.value, code.constant(kNaN).value)};
  stored = {stored.castTo<arith::TruncIOp>(bound.getBuilder().getI8Type())};
  Scaling scaling = {stored.castTo<arith::BitcastOp>(scaleType)};
  // The inverse is exact, and normal even where the scale is not.
  scaling.factor = toF32((code.constant(uint64_t{2} * kF32.getBias()) - code)
                         << kF32.fractionBits);
  scaling.isBounded = !op.roundsScalesDown();
  if (hasNaN())
    scaling.factor = select(isFinite, scaling.factor, finiteOrNaN(bound));
  else
    scaling.isUsable = isFinite;
  return scaling;
}

Scaling Quantizer::scaleTwice(Scalar bound, Scalar outer) const {
  Scalar wanted = divideByCount(finiteOrNaN(bound), bound.constant(largest));
  Scaling scaling = {quantize(wanted, outer, scaleType, /*isBounded=*/false)};
  Scalar product = toF32(scaling.scale) * outer;
  scaling.isUsable = hasNaN() ? isNaN(product) | (product > 0)
                              : (product > 0) & (product < kInfinity);
  // The outer scale may be anything. A power of two on both sides brings the
  // divisor to where its reciprocal serves.
  scaling.factor = select(
      product < 0x1p-40, bound.constant(0x1p80),
      select(product > 0x1p40, bound.constant(0x1p-80), bound.constant(1)));
  scaling.divisor =
      select(scaling.isUsable, product * scaling.factor, bound.constant(1));
  scaling.isBounded = false;
  return scaling;
}

Scaling Quantizer::getScaling(ArrayRef<Scalar> row) const {
  Scalar bound = max(row[0], row[0].constant(floor));
  if (scaleType.isF32())
    return scaleByFloat(bound);
  return op.getGivenScale() ? scaleTwice(bound, toF32(row[1]))
                            : scaleByExponent(bound);
}

Scalar Quantizer::getValue(Scalar x, const Scaling &scaling) const {
  x = toF32(x);
  Scalar zero = x.constant(0);
  if (scaling.isBounded || !scaling.factor) {
    if (scaling.factor)
      x = x * scaling.factor;
    if (scaling.isUsable)
      x = select(scaling.isUsable, x, zero);
    return quantize(x, scaling.divisor, valueType, scaling.isBounded);
  }

  // Saturating first costs less than a division that may overflow.
  auto [least, most] = getRange(valueType);
  Scalar unit = scaling.divisor ? scaling.divisor : x.constant(1);
  Scalar low = least * unit, high = most * unit;
  if (hasNaN()) {
    x = clamp(x * scaling.factor, low, high);
    if (scaling.isUsable)
      x = select(scaling.isUsable, x, zero);
  } else {
    // Operands that a row chooses once make all its values +0, NaN included.
    auto orZero = [&](Scalar y) { return select(scaling.isUsable, y, zero); };
    x = fma(x, orZero(scaling.factor), orZero(x.constant(-0.0)))
            .apply<arith::MinNumFOp>(orZero(high).getValue());
    x = max(x, low);
  }
  return quantize(x, scaling.divisor, valueType, /*isBounded=*/true);
}

/// Builds the largest magnitude in each row of `x`, which has `extents`.
static Value buildMaxima(OpBuilder &builder, Location loc, Value x,
                         ArrayRef<OpFoldResult> extents) {
  unsigned rank = extents.size();
  Value magnitudes =
      buildMap(builder, loc, x, builder.getMultiDimIdentityMap(rank), extents,
               builder.getF32Type(),
               [](ArrayRef<Scalar> args) { return abs(toF32(args[0])); });
  return buildReduction(builder, loc, magnitudes,
                        getRowMap(builder.getContext(), rank),
                        extents.drop_back(),
                        [](Scalar lhs, Scalar rhs) { return max(lhs, rhs); });
}

/// Returns the reassociation that joins the last two of `rank` dimensions. A
/// reshape to rank 0 has no groups.
static SmallVector<ReassociationIndices> joinLastTwo(int64_t rank) {
  return rank == 1 ? SmallVector<ReassociationIndices>()
                   : joinAt(rank - 2, rank);
}

/// Gives `tensor` the shape `extents`, by cutting its last dimension in two.
static Value expandLast(OpBuilder &builder, Location loc, Value tensor,
                        ArrayRef<OpFoldResult> extents) {
  auto type = RankedTensorType::get(decomposeMixedValues(extents).first,
                                    getElementTypeOrSelf(tensor));
  return tensor::ExpandShapeOp::create(builder, loc, type, tensor,
                                       joinLastTwo(extents.size()), extents);
}

LogicalResult act::convertQuantize(QuantizeOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Value x = op.getInput();
  SmallVector<OpFoldResult> extents = tensor::getMixedSizes(rewriter, loc, x);
  Type valueType = getElementTypeOrSelf(op.getValues());
  Value given = op.getGivenScale();
  AffineMap givenMap =
      given ? getBroadcastMap(given.getType(), getShape(x.getType()))
            : AffineMap();
  if (!op.getScales()) {
    rewriter.replaceOp(
        op,
        buildMap(rewriter, loc, {x, given},
                 {rewriter.getMultiDimIdentityMap(extents.size()), givenMap},
                 extents, valueType, [&](ArrayRef<Scalar> args) {
                   Scalar value = toF32(args[0]);
                   return quantize(value, toF32(args[1]), valueType,
                                   /*isBounded=*/false);
                 }));
    return success();
  }

  SmallVector<OpFoldResult> scalesExtents = op.reifyScalesShape(rewriter);
  if (op.getGroup()) {
    extents = scalesExtents;
    extents.push_back(rewriter.getIndexAttr(*op.getGroup()));
    x = expandLast(rewriter, loc, x, extents);
  }
  unsigned rank = extents.size();
  SmallVector<Value> row = {buildMaxima(rewriter, loc, x, extents)};
  SmallVector<AffineMap> maps = {rewriter.getMultiDimIdentityMap(rank - 1)};
  if (given) {
    row.push_back(given);
    // It has one element along the last dimension of x.
    AffineExpr column = rewriter.getAffineDimExpr(givenMap.getNumDims() - 1);
    maps.push_back(givenMap.replace(column, rewriter.getAffineConstantExpr(0),
                                    rank - 1, /*numResultSyms=*/0));
  }
  Quantizer quantizer(op);
  Value scales = buildMap(
      rewriter, loc, row, maps, ArrayRef(extents).drop_back(),
      getElementTypeOrSelf(op.getScales()),
      [&](ArrayRef<Scalar> args) { return quantizer.getScaling(args).scale; });

  for (AffineMap &map : maps)
    map = map.compose(getRowMap(op.getContext(), rank));
  row.push_back(x);
  maps.push_back(rewriter.getMultiDimIdentityMap(rank));
  Value values = buildMap(
      rewriter, loc, row, maps, extents, valueType, [&](ArrayRef<Scalar> args) {
        return quantizer.getValue(args[row.size() - 1],
                                  quantizer.getScaling(args));
      });
  if (op.getGroup())
    values = tensor::CollapseShapeOp::create(rewriter, loc, values,
                                             joinLastTwo(extents.size()));
  else
    scales = expandLast(rewriter, loc, scales, scalesExtents);
  scales = rewriter.createOrFold<tensor::CastOp>(loc, op.getScales().getType(),
                                                 scales);
  rewriter.replaceOp(op, {values, scales});
  return success();
}
