//===- Reductions.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reductions of rows and groups across threads.
//
//===----------------------------------------------------------------------===//

#include "Reductions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

static Value choose(Index condition, Value ifTrue, Value ifFalse) {
  return condition.getBuilder().createOrFold<arith::SelectOp>(
      condition.getValue(), ifTrue, ifFalse);
}

Value act::accumulate(ImplicitLocOpBuilder &builder, Combiner combiner,
                      Value total, Value term) {
  if (auto product = term.getDefiningOp<arith::MulFOp>();
      product && combiner.isSum())
    return math::FmaOp::create(builder, product.getLhs(), product.getRhs(),
                               total);
  return combiner.apply(builder, total, term);
}

static Values reduceTerms(const Thread &thread, const Vector &vector,
                          ArrayRef<Values> lanes,
                          ArrayRef<unsigned> positions) {
  ImplicitLocOpBuilder &builder = thread.builder;
  ArrayRef<Statistic> statistics = thread.kernel.getStatistics();
  SmallVector<Values> terms = thread.kernel.evaluate(
      builder, lanes, llvm::map_to_vector(positions, [&](unsigned i) {
        return statistics[i].term;
      }));

  Values totals;
  for (auto [i, position] : llvm::enumerate(positions)) {
    Combiner combiner = statistics[position].combiner;
    // A row is whole groups, and no group is used unless it exists.
    bool isMasked = !statistics[position].group;
    Value identity = combiner.getIdentity(builder);
    Value total = identity;
    for (auto [lane, own] : llvm::enumerate(terms)) {
      Value updated = accumulate(builder, combiner, total, own[i]);
      total = isMasked && lane != 0 && thread.hasPartialVectors()
                  ? choose(vector.has(lane), updated, total)
                  : updated;
    }
    totals.push_back(isMasked ? choose(vector.isInside, total, identity)
                              : total);
  }
  return totals;
}

/// Skips the vectors that lack the one `column` whose term counts.
static Value reduceOnlyColumn(const Thread &thread, const Vector &vector,
                              ArrayRef<Values> lanes, unsigned position,
                              Value column) {
  ImplicitLocOpBuilder &builder = thread.builder;
  column = thread.kernel.evaluate(builder, lanes.take_front(), column)[0][0];
  Index wanted(builder, arith::IndexCastOp::create(
                            builder, builder.getIndexType(), column));
  Index isHere =
      ((wanted - vector.column.widen()) & -thread.schedule.getWidth()) == 0;
  return buildIfElse(
      select(vector.isInside, isHere, Index::getBool(builder, false)),
      [&] { return reduceTerms(thread, vector, lanes, position); },
      thread.kernel.getStatistics()[position].combiner.getIdentity(builder))[0];
}

Values act::reduceVector(const Thread &thread, const Vector &vector,
                         ArrayRef<Values> lanes, ArrayRef<unsigned> positions) {
  Values totals(positions.size());
  SmallVector<unsigned> dense, places;
  for (auto [i, position] : llvm::enumerate(positions)) {
    if (thread.kernel.getStatistics()[position].section != vector.section)
      continue;
    if (Value column = thread.kernel.findOnlyColumn(position)) {
      totals[i] = reduceOnlyColumn(thread, vector, lanes, position, column);
    } else {
      dense.push_back(position);
      places.push_back(i);
    }
  }
  for (auto [i, total] :
       llvm::zip_equal(places, reduceTerms(thread, vector, lanes, dense)))
    totals[i] = total;
  return totals;
}

//===----------------------------------------------------------------------===//
// Within a warp
//===----------------------------------------------------------------------===//

/// Shuffles 32 bits, or 64 in two halves.
static Value shuffle(Value value, Index offset, gpu::ShuffleMode mode) {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  auto move = [&](Value word) {
    return gpu::ShuffleOp::create(builder, word, offset.narrow(),
                                  offset.constant(kWarpSize).narrow(), mode)
        .getShuffleResult();
  };
  Type type = value.getType();
  Type integer = builder.getIntegerType(type.getIntOrFloatBitWidth());
  Value bits = arith::BitcastOp::create(builder, integer, value);
  if (integer.isInteger(32))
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

/// Combines `kept` with what the lane whose number differs by `mask` has
/// `given`.
static Value exchange(ImplicitLocOpBuilder &builder, Combiner combiner,
                      Value kept, Value given, int64_t mask) {
  return combiner.apply(
      builder, kept,
      shuffle(given, Index(builder, mask), gpu::ShuffleMode::XOR));
}

/// Takes the steps of `reduceLanes` in the order of `masks`.
static Value reduceLanesInOrder(Combiner combiner, Value value, Index count,
                                ArrayRef<int64_t> masks) {
  ImplicitLocOpBuilder &builder = count.getBuilder();
  for (int64_t mask : masks)
    if (mask < getConstantIntValue(count.getValue()).value_or(kWarpSize))
      value = choose(count.narrow() > mask,
                     exchange(builder, combiner, value, value, mask), value);
  return value;
}

Value act::reduceLanes(Combiner combiner, Value value, Index count) {
  return reduceLanesInOrder(combiner, value, count, {1, 2, 4, 8, 16});
}

Index act::isAnyInWarp(Index truth) {
  ImplicitLocOpBuilder &builder = truth.getBuilder();
  return {builder, NVVM::VoteSyncOp::create(builder, builder.getI1Type(),
                                            truth.constant(-1).narrow(), truth,
                                            NVVM::VoteSyncKind::any)};
}

/// Returns value k combined across each `count` lanes, in each that is k modulo
/// the next power of two. At each step a lane gives half of its values away, so
/// many cost little more than one.
static Value reduceAndScatter(Combiner combiner, Index lane, int64_t count,
                              Values values) {
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  for (int64_t mask = 1; mask < count; mask *= 2) {
    Index keepsEven = (lane & mask) == 0;
    Values halved;
    for (size_t i = 0; i < values.size(); i += 2) {
      Value even = values[i];
      Value odd = values[std::min(i + 1, values.size() - 1)];
      Value kept = choose(keepsEven, even, odd);
      halved.push_back(exchange(builder, combiner, kept,
                                choose(keepsEven, odd, even), mask));
    }
    values = halved;
  }
  return values.front();
}

/// Calls `body` on each piece of `values` that has at most `size`, with the
/// position of its first.
static void forEachChunk(ArrayRef<Value> values, size_t size,
                         function_ref<void(ArrayRef<Value>, int64_t)> body) {
  for (size_t first = 0; first < values.size(); first += size)
    body(values.slice(first, std::min(size, values.size() - first)), first);
}

//===----------------------------------------------------------------------===//
// RowReduction
//===----------------------------------------------------------------------===//

RowReduction::RowReduction(const Thread &thread, ArrayRef<unsigned> round,
                           Index cells)
    : thread(thread), roundSize(round.size()), cells(cells) {
  for (auto [i, position] : llvm::enumerate(round)) {
    const Statistic &statistic = thread.kernel.getStatistics()[position];
    Combiner combiner = statistic.combiner;
    int64_t numVectors = thread.schedule.getVectors(statistic.section);
    Batch *batch = llvm::find_if(batches, [&](const Batch &other) {
      return other.combiner == combiner && other.numVectors == numVectors;
    });
    if (batch == batches.end())
      batch = &batches.emplace_back(Batch{combiner, numVectors, {}});
    batch->members.push_back(i);
  }
  if (thread.schedule.getTeam() != TeamKind::Block)
    return;
  for (Batch &batch : batches) {
    batch.offset = bytes;
    bytes += thread.schedule.getRows() * thread.getMostSegments() *
             static_cast<int64_t>(batch.members.size()) *
             batch.combiner.getType().getIntOrFloatBitWidth() / 8;
  }
}

View RowReduction::viewCells(const Batch &batch) const {
  return viewShared(cells + batch.offset, batch.combiner.getType());
}

Values RowReduction::reduceInWarp(const Batch &batch,
                                  ArrayRef<Value> pairs) const {
  const Place &place = thread.place;
  Values segments;
  if (batch.numVectors == 1) {
    // The two vectors that come first in the order are in different lanes. A
    // team of such threads alone has no more than that distance.
    static constexpr int64_t kMasks[] = {ScheduleAttr::kPairDistance, 1, 2, 4,
                                         16};
    for (Value leaf : pairs)
      segments.push_back(reduceLanesInOrder(batch.combiner, leaf, place.size,
                                            thread.schedule.getVectors() == 1
                                                ? ArrayRef(kMasks).slice(1, 3)
                                                : kMasks));
  } else if (getConstantIntValue(place.size.getValue()) != kWarpSize ||
             pairs.size() <= 2) {
    for (Value pair : pairs)
      segments.push_back(reduceLanes(batch.combiner, pair, place.size));
  } else {
    forEachChunk(pairs, kWarpSize, [&](ArrayRef<Value> chunk, int64_t) {
      Value own = reduceAndScatter(batch.combiner, place.threadId, kWarpSize,
                                   Values(chunk));
      for (int64_t lane : llvm::seq<int64_t>(chunk.size()))
        segments.push_back(
            shuffle(own, Index(thread.builder, lane), gpu::ShuffleMode::IDX));
    });
  }
  Values totals;
  forEachChunk(segments, llvm::divideCeil(batch.numVectors, 2),
               [&](ArrayRef<Value> own, int64_t) {
                 totals.push_back(
                     batch.combiner.applyPairwise(thread.builder, own));
               });
  return totals;
}

/// Returns what a thread with a single vector has in place of its two combined.
/// One lane of each such pair has that, and the other the identity.
static Value combineWithPartner(Combiner combiner, Index lane, Value leaf) {
  constexpr int64_t kDistance = ScheduleAttr::kPairDistance;
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  Value pair = exchange(builder, combiner, leaf, leaf, kDistance);
  return choose((lane & kDistance) == 0, pair, combiner.getIdentity(builder));
}

void RowReduction::publish(const Batch &batch, ArrayRef<Value> pairs,
                           Index first) const {
  const Place &place = thread.place;
  int64_t perWarp = thread.schedule.getVectors() / 2;
  int64_t capacity = thread.getMostSegments();
  View view = viewCells(batch);
  int64_t lanes = thread.schedule.getWarpLanes();
  Index lane = place.threadId % lanes;
  forEachChunk(pairs, lanes, [&](ArrayRef<Value> chunk, int64_t before) {
    Values values(chunk);
    if (batch.numVectors == 1)
      for (Value &value : values)
        value = combineWithPartner(batch.combiner, lane, value);
    Value own = reduceAndScatter(batch.combiner, lane, lanes, values);
    auto size = static_cast<int64_t>(chunk.size());
    auto period = static_cast<int64_t>(llvm::PowerOf2Ceil(size));
    Index number = lane % period + before;
    Index segment =
        place.member.narrow() / lanes * perWarp + first + number % perWarp;
    Index cell = number / perWarp * capacity + segment;
    Index isWanted = (number < before + size) & (segment < capacity);
    if (!place.clusterSize)
      return buildIf(isWanted & (lane < period),
                     [&] { view.store(own, cell.widen()); });
    // Every block gets every segment, from the lanes that hold its copies.
    buildFor(select(isWanted, lane / period, place.clusterSize),
             place.clusterSize, lane.constant(kWarpSize / period),
             [&](Index rank) { storeInCluster(view, cell, rank, own); });
  });
}

void RowReduction::contribute(ArrayRef<SmallVector<Values>> leaves,
                              Index first) {
  for (Batch &batch : batches) {
    Values pairs;
    for (ArrayRef<Values> row : leaves) {
      for (size_t member : batch.members) {
        Values own;
        for (const Values &leaf : row)
          if (leaf[member])
            own.push_back(leaf[member]);
        forEachChunk(own, 2, [&](ArrayRef<Value> pair, int64_t) {
          pairs.push_back(batch.combiner.applyPairwise(thread.builder, pair));
        });
      }
    }
    if (thread.schedule.getTeam() == TeamKind::Block)
      publish(batch, pairs, first);
    else
      batch.totals = reduceInWarp(batch, pairs);
  }
}

Values RowReduction::gather(const Batch &batch, Index numSegments) const {
  ImplicitLocOpBuilder &builder = thread.builder;
  int64_t capacity = thread.getMostSegments();
  int64_t count = thread.schedule.getRows() * int64_t(batch.members.size());
  View view = viewCells(batch);
  int64_t ownLanes = thread.schedule.getWarpLanes();
  Index lane = thread.place.threadId % ownLanes;
  Index firstLane = thread.place.threadId % kWarpSize & -ownLanes;
  Value identity = batch.combiner.getIdentity(builder);
  int64_t mostAtOnce =
      kMaxVectorBytes * 8 / batch.combiner.getType().getIntOrFloatBitWidth();

  // Several values share the lanes, as long as that leaves each lane few cells.
  constexpr int64_t kMostCells = 16;
  int64_t together = std::min<int64_t>(
      {8, int64_t(llvm::PowerOf2Ceil(count)),
       std::max<int64_t>(kMostCells * ownLanes / capacity, 1)});
  int64_t spacing = ownLanes / together;
  int64_t lanes = std::min(spacing, capacity);
  int64_t perLane = capacity / lanes;
  Index segment = lane % lanes * perLane;

  Values totals;
  for (int64_t first = 0; first < count; first += together) {
    Index cell = min(lane / spacing + first, count - 1) * capacity + segment;
    Values own;
    int64_t width = std::min(perLane, mostAtOnce);
    for (int64_t i = 0; i < perLane; i += width) {
      Value loaded = view.load(cell.widen() + i, width, kMaxVectorBytes);
      for (int64_t k : llvm::seq(width))
        own.push_back(choose(
            numSegments - segment > i + k,
            width == 1 ? loaded : vector::ExtractOp::create(builder, loaded, k),
            identity));
    }
    Value total =
        reduceLanes(batch.combiner, batch.combiner.applyPairwise(builder, own),
                    lane.constant(lanes));
    for (int64_t k : llvm::seq(std::min(together, count - first)))
      totals.push_back(together == 1 ? total
                                     : shuffle(total, firstLane + k * spacing,
                                               gpu::ShuffleMode::IDX));
  }
  return totals;
}

Index RowReduction::countSegments(Index length) const {
  // A warp with single vectors has half a segment, and so there may be more.
  if (thread.schedule.getSectionVectors())
    return thread.place.size.narrow() / kWarpSize;
  return ceilDiv(length, thread.getSegment()).narrow();
}

SmallVector<Values> RowReduction::collect(Index length) const {
  bool isBlock = thread.schedule.getTeam() == TeamKind::Block;
  if (isBlock)
    thread.syncTeam();

  SmallVector<Values> results(thread.schedule.getRows(), Values(roundSize));
  for (const Batch &batch : batches) {
    Values totals =
        isBlock ? gather(batch, countSegments(length)) : batch.totals;
    const Value *total = totals.begin();
    for (Values &row : results)
      for (size_t member : batch.members)
        row[member] = *total++;
  }
  return results;
}
