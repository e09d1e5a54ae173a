//===- Collectives.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sums and maxima across the threads of a warp or a block.
//
//===----------------------------------------------------------------------===//

#include "Collectives.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

/// The values that are joined together, one in each of as many lanes.
static constexpr int64_t kBatch = 8;
static constexpr int64_t kMaxWarps = kMaxRowThreads / kWarpSize;

Value act::combine(ImplicitLocOpBuilder &builder, bool isMaximum, Value a,
                   Value b) {
  if (isMaximum)
    return arith::MaximumFOp::create(builder, a, b);
  return arith::AddFOp::create(builder, a, b);
}

/// Shuffles an f32, or an f64 in two halves.
static Value shuffle(ImplicitLocOpBuilder &builder, Value value, int32_t offset,
                     gpu::ShuffleMode mode) {
  auto move = [&](Value word) {
    return gpu::ShuffleOp::create(builder, word, offset, kWarpSize, mode)
        .getShuffleResult();
  };
  Type type = value.getType();
  Type integer = builder.getIntegerType(type.getIntOrFloatBitWidth());
  Value bits = arith::BitcastOp::create(builder, integer, value);
  if (type.isF32())
    return arith::BitcastOp::create(builder, type, move(bits));
  Index whole(builder, arith::IndexCastUIOp::create(
                           builder, builder.getIndexType(), bits));
  auto moveHalf = [&](Index half) {
    return Index(builder, move(half.narrow())).widen();
  };
  Index low = moveHalf(whole);
  whole = low | moveHalf(whole >> 32) * (int64_t{1} << 32);
  return arith::BitcastOp::create(
      builder, type,
      arith::IndexCastUIOp::create(builder, integer, whole.getValue()));
}

/// Joins `value` with that of the lane whose number differs by `mask`.
static Value exchange(ImplicitLocOpBuilder &builder, bool isMaximum, Value kept,
                      Value given, int32_t mask) {
  return combine(builder, isMaximum, kept,
                 shuffle(builder, given, mask, gpu::ShuffleMode::XOR));
}

Value act::swapInPairs(ImplicitLocOpBuilder &builder, Value value) {
  return shuffle(builder, value, 1, gpu::ShuffleMode::XOR);
}

Value act::reduceAcross(Value value, bool isMaximum, Index count) {
  ImplicitLocOpBuilder &builder = count.getBuilder();
  int64_t most = getConstantIntValue(count.getValue()).value_or(kWarpSize);
  for (int32_t mask = 1; mask < most; mask *= 2)
    value = builder.createOrFold<arith::SelectOp>(
        (count.narrow() > mask).getValue(),
        exchange(builder, isMaximum, value, value, mask), value);
  return value;
}

/// Returns, in lane k, value k joined across the warp. At each step a lane
/// gives half of its values away, so many cost little more than one.
static Value reduceInWarp(Index lane, Values values, bool isMaximum) {
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  for (int32_t mask = 1; mask < kWarpSize; mask *= 2) {
    Value keepsEven = (lane & mask) == 0;
    Values halved;
    for (size_t i = 0; i < values.size(); i += 2) {
      Value even = values[i];
      Value odd = values[std::min(i + 1, values.size() - 1)];
      Value kept = builder.createOrFold<arith::SelectOp>(keepsEven, even, odd);
      Value given = builder.createOrFold<arith::SelectOp>(keepsEven, odd, even);
      halved.push_back(exchange(builder, isMaximum, kept, given, mask));
    }
    values = halved;
  }
  return values.front();
}

/// Returns, in lane k, the warps' value k from `shared`, joined pairwise.
static Value reduceWarps(Index lane, Index numWarps, Value shared,
                         int64_t offset, bool isMaximum) {
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  constexpr int64_t kWarpsPerLane = kMaxWarps * kBatch / kWarpSize;
  Value zero = buildZero(builder, getElementTypeOrSelf(shared));
  Index first = lane / kBatch * kWarpsPerLane;
  Values totals;
  for (int64_t i : llvm::seq(kWarpsPerLane)) {
    Index cell =
        (first * kBatch + lane % kBatch).widen() + (offset + i * kBatch);
    totals.push_back(arith::SelectOp::create(
        builder, (first < numWarps - i).getValue(),
        memref::LoadOp::create(builder, shared, cell.getValue()), zero));
  }
  for (size_t step = 1; step < totals.size(); step *= 2)
    for (size_t i = 0; i < totals.size(); i += 2 * step)
      totals[i] = combine(builder, isMaximum, totals[i], totals[i + step]);
  Value total = totals.front();
  for (int32_t mask = kBatch; mask < kWarpSize; mask *= 2)
    total = exchange(builder, isMaximum, total, total, mask);
  return total;
}

Values BlockReduction::finish() const {
  struct Batch {
    bool isMaximum;
    Value shared;
    int64_t offset;
    SmallVector<size_t> positions = {};
  };
  SmallVector<Batch> batches;
  for (auto [i, request] : llvm::enumerate(requests)) {
    Type type = request.value.getType();
    Batch *batch =
        llvm::find_if(batches, [&, own = request](const Batch &other) {
          return other.isMaximum == own.isMaximum &&
                 getElementTypeOrSelf(other.shared) == type &&
                 other.positions.size() < kBatch;
        });
    if (batch == batches.end()) {
      auto [shared, offset] = thread.extendShared(type, kMaxWarps * kBatch);
      batch = &batches.emplace_back(Batch{request.isMaximum, shared, offset});
    }
    batch->positions.push_back(i);
  }

  ImplicitLocOpBuilder &builder = thread.threadId.getBuilder();
  Index id = thread.threadId.narrow();
  Index lane = id % kWarpSize;
  for (const Batch &batch : batches) {
    Value total = reduceInWarp(
        lane,
        llvm::map_to_vector(batch.positions,
                            [&](size_t i) { return requests[i].value; }),
        batch.isMaximum);
    buildIf(lane < kBatch, [&] {
      Index cell = (id / kWarpSize * kBatch + lane).widen() + batch.offset;
      memref::StoreOp::create(builder, total, batch.shared, cell.getValue());
    });
  }
  gpu::BarrierOp::create(builder);

  Values results(requests.size());
  for (const Batch &batch : batches) {
    Value totals = reduceWarps(lane, thread.blockSize.narrow() / kWarpSize,
                               batch.shared, batch.offset, batch.isMaximum);
    // Every lane has the total of a batch's only value.
    for (auto [k, i] : llvm::enumerate(batch.positions))
      results[i] = batch.positions.size() == 1
                       ? totals
                       : shuffle(builder, totals, static_cast<int32_t>(k),
                                 gpu::ShuffleMode::IDX);
  }
  return results;
}
