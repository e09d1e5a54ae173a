//===- TinyFloats.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions to and from fp8 and fp4 on an NVIDIA chip.
//
//===----------------------------------------------------------------------===//

#include "TinyFloats.h"

#include "../Math/Conversions.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::act;

/// Replaces `op`, which rounds a vector, by the integers that `round` makes of
/// each `count` of its elements.
static void
roundInChunks(arith::TruncFOp op, size_t count,
              function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> round) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  ValueRange elements =
      vector::ToElementsOp::create(builder, op.getIn()).getResults();
  SmallVector<Value> chunks;
  for (size_t i = 0; i < elements.size(); i += count)
    chunks.push_back(round(builder, elements.slice(i, count)));
  IRRewriter(op).replaceOpWithNewOp<vector::BitCastOp>(
      op, cast<VectorType>(op.getType()),
      vector::FromElementsOp::create(
          builder, VectorType::get(chunks.size(), chunks[0].getType()),
          chunks));
}

/// Rounds f32 two at a time. The instructions saturate, so `op` must be known
/// not to overflow.
static void roundInPairs(arith::TruncFOp op) {
  Type element = getElementTypeOrSelf(op.getType());
  StringRef intrinsic =
      isFloat4(element)              ? "llvm.nvvm.ff.to.e2m1x2.rn.satfinite"
      : isa<Float8E5M2Type>(element) ? "llvm.nvvm.ff.to.e5m2x2.rn"
                                     : "llvm.nvvm.ff.to.e4m3x2.rn";
  // It takes one element, or two.
  auto round = [&](ImplicitLocOpBuilder &builder,
                   ValueRange elements) -> Value {
    Value pair =
        LLVM::CallIntrinsicOp::create(
            builder, builder.getI16Type(), builder.getStringAttr(intrinsic),
            ValueRange{elements.back(), elements.front()})
            .getResult(0);
    Type type = builder.getIntegerType(elements.size() *
                                       element.getIntOrFloatBitWidth());
    return type == pair.getType()
               ? pair
               : arith::TruncIOp::create(builder, type, pair);
  };
  if (isa<VectorType>(op.getType()))
    return roundInChunks(op, 2, round);
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  IRRewriter(op).replaceOpWithNewOp<arith::BitcastOp>(
      op, element, round(builder, op.getIn()));
}

/// The fp4 in a word.
static constexpr int64_t kPerWord = 8;

/// Rounds f32 to the fp4 of one word. Each takes one instruction to join its
/// magnitude to the others, and one for its sign.
static Value roundToWord(ImplicitLocOpBuilder &builder, ValueRange elements) {
  constexpr unsigned kBits = 4;
  constexpr uint32_t kSigns = 0x88888888;
  auto getWord = [&](uint32_t number) -> Value {
    return arith::ConstantIntOp::create(builder, static_cast<int32_t>(number),
                                        32);
  };
  Value magnitudes = getWord(0), signs = getWord(0);
  uint32_t excess = 0;
  for (Value x : llvm::reverse(elements)) {
    magnitudes = arith::AddIOp::create(
        builder, arith::ShLIOp::create(builder, magnitudes, getWord(kBits)),
        roundMagnitudeToFloat4(builder, x, /*mayOverflow=*/false));
    excess = (excess << kBits) + kFloat4Excess;
    signs = LLVM::FshlOp::create(
        builder, signs, arith::BitcastOp::create(builder, signs.getType(), x),
        getWord(kBits));
  }
  magnitudes = arith::SubIOp::create(builder, magnitudes, getWord(excess));
  signs = arith::AndIOp::create(builder, signs, getWord(kSigns));
  return arith::OrIOp::create(builder, magnitudes, signs);
}

/// Extends f8E4M3FN by way of f16, which holds all of its values.
static void extendByWayOfHalves(arith::ExtFOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value pair = arith::ExtUIOp::create(
      builder, builder.getI16Type(),
      arith::BitcastOp::create(builder, builder.getI8Type(), op.getIn()));
  auto halves = LLVM::CallIntrinsicOp::create(
      builder, VectorType::get(2, builder.getF16Type()),
      builder.getStringAttr("llvm.nvvm.e4m3x2.to.f16x2.rn"), pair);
  op.getInMutable().set(
      vector::ExtractOp::create(builder, halves.getResult(0), 0));
}

void act::lowerTinyConversion(Operation *op, TargetAttr target) {
  if (auto extension = dyn_cast<arith::ExtFOp>(op);
      extension && target.getFloat8() && extension.getType().isF32() &&
      isa<Float8E4M3FNType>(extension.getIn().getType()))
    return extendByWayOfHalves(extension);
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if (!rounding || !isTinyFloat(rounding.getType()))
    return expandTinyConversion(op);
  roundByWayOfF32(rounding);
  if (!getElementTypeOrSelf(rounding.getIn()).isF32() || mayOverflow(rounding))
    return expandTinyConversion(op);
  bool isHalfByte = isFloat4(rounding.getType());
  if (isHalfByte ? target.getFloat4() : target.getFloat8())
    return roundInPairs(rounding);
  if (auto type = dyn_cast<VectorType>(rounding.getType());
      isHalfByte && type && type.getNumElements() % kPerWord == 0)
    return roundInChunks(rounding, kPerWord, roundToWord);
  expandTinyConversion(op);
}
