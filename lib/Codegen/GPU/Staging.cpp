//===- Staging.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moves a span between global memory and the lanes that hold it.
//
//===----------------------------------------------------------------------===//

#include "Staging.h"

#include "VectorAccess.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the elements in a granule of `operand`.
static int64_t getGranule(const Thread &thread, const KernelOperand &operand) {
  return std::min(thread.getLength(operand),
                  kMaxVectorBytes / operand.getElementBytes());
}

/// Returns the elements that each column has in `operand`.
static int64_t getPitch(const Thread &thread, const KernelOperand &operand) {
  return thread.getLength(operand) / thread.schedule.getWidth();
}

/// Returns this span's part of a slot that is `offset` bytes into the warp's
/// region, and in which each lane has `numVectors` of `operand`.
static View viewSlot(const Thread &thread, const KernelOperand &operand,
                     Index offset, int64_t numVectors) {
  const Place &place = thread.place;
  Index inWarp = place.threadId % act::kWarpSize;
  Index lanesBefore =
      getConstantIntValue(place.spanLanes.getValue()) == act::kWarpSize
          ? inWarp.constant(0)
          : inWarp - place.getLane();
  offset = offset + place.threadId / act::kWarpSize * thread.shared.warpBytes +
           thread.shared.blockBytes +
           lanesBefore * (numVectors * thread.getVectorBytes(operand));
  if (thread.isShifted())
    offset = offset + lanesBefore / thread.getFewestLanes() * kMaxVectorBytes;
  return viewShared(offset, operand.getElementType());
}

/// Returns how many columns from `column` on exist, up to `numVectors` a lane.
static Index countColumns(const Thread &thread, const Row &row, Index column,
                          int64_t numVectors) {
  Index most =
      thread.place.spanLanes * (numVectors * thread.schedule.getWidth());
  return select(row.exists, max(min(row.end - column, most), 0),
                column.constant(0))
      .narrow();
}

/// Returns the `length` elements that start `shift` after `position`, where a
/// granule starts.
static Value readShifted(const View &slot, Index position, Index shift,
                         int64_t length, int64_t granule) {
  ImplicitLocOpBuilder &builder = shift.getBuilder();
  Type element = getElementTypeOrSelf(slot.base);
  int64_t bytes = element.getIntOrFloatBitWidth() / 8;
  int64_t numWords = length * bytes / 4, granuleWords = granule * bytes / 4;
  Type i32 = builder.getI32Type();
  SmallVector<Index> words;
  for (int64_t first = 0; first <= length; first += granule) {
    Value bits = vector::BitCastOp::create(
        builder, VectorType::get(granuleWords, i32),
        slot.load(position.widen() + first, granule, kMaxVectorBytes));
    for (int64_t i : llvm::seq(granuleWords))
      words.emplace_back(builder, vector::ExtractOp::create(builder, bits, i));
  }

  // Registers have no addresses, so each bit of the shift selects among them.
  shift = shift * bytes;
  for (int64_t step = granuleWords / 2; step * 4 >= bytes && step != 0;
       step /= 2) {
    Index stays = (shift & (4 * step)) == 0;
    for (int64_t i : llvm::seq(numWords + step))
      words[i] = select(stays, words[i], words[i + step]);
  }
  Values result;
  for (int64_t i : llvm::seq(numWords)) {
    Index word = words[i];
    if (bytes < 4)
      word = ((word.widen() | words[i + 1].widen() * (int64_t{1} << 32)) >>
              ((shift & 3) * 8).widen())
                 .narrow();
    result.push_back(word);
  }
  return vector::BitCastOp::create(
      builder, VectorType::get(length, element),
      vector::FromElementsOp::create(builder, VectorType::get(numWords, i32),
                                     result));
}

/// Returns how many elements into a granule `start` lies in `view`.
static Index getShift(const View &view, Index start, int64_t granule) {
  int64_t bytes = getElementTypeOrSelf(view.base).getIntOrFloatBitWidth() / 8;
  return (view.getAddress().narrow() / bytes + start) % granule;
}

//===----------------------------------------------------------------------===//
// InputSlot
//===----------------------------------------------------------------------===//

InputSlot::InputSlot(const Thread &thread, const Row &row, unsigned input)
    : thread(thread), row(row), input(input),
      length(thread.getLength(thread.getOperand(input))),
      slot(viewSlot(thread, thread.getOperand(input),
                    row.slot * thread.shared.warpSlotBytes[input] +
                        thread.shared.warpSlots[input],
                    thread.schedule.getVectors())) {}

Index InputSlot::getShift() const {
  if (!thread.isShifted())
    return row.begin.constant(0);
  // Spans are whole granules apart.
  const KernelOperand &operand = thread.getOperand(input);
  return ::getShift(thread.layout.views[input],
                    row.origin[input].narrow() +
                        row.begin * getPitch(thread, operand),
                    getGranule(thread, operand));
}

InputSlot::Span InputSlot::getSpan() const {
  const KernelOperand &operand = thread.getOperand(input);
  int64_t pitch = getPitch(thread, operand);
  Index column = row.begin + thread.place.getSpanOffset();
  Index shift = getShift();
  Index start = row.origin[input] + column.widen() * pitch - shift.widen();
  Index count = countColumns(thread, row, column, thread.schedule.getVectors());
  count = select(count > 0, count * pitch + shift, count);
  if (!thread.isShifted())
    return {column, start, count, count};

  // Any last granule may be left out, so 32 bits of the distance tell enough.
  int64_t granule = getGranule(thread, operand);
  Index last = count & -granule;
  Index distance = thread.geometry.getEnd(input) - start.narrow() - last;
  return {column, start, count,
          select((distance & -granule) == 0, last, count)};
}

Index InputSlot::startCopy() const {
  ImplicitLocOpBuilder &builder = thread.builder;
  const KernelOperand &operand = thread.getOperand(input);
  int64_t granule = getGranule(thread, operand);
  Span span = getSpan();

  // Other warps will want what is broadcast, so it goes through the L1 cache.
  bool bypassesL1 = operand.usesAllLoops() &&
                    granule * operand.getElementBytes() == kMaxVectorBytes;
  Index first = thread.place.getLane().narrow() * granule;
  int64_t numCopies =
      thread.schedule.getVectors() * length / granule + thread.isShifted();
  for (int64_t i : llvm::seq(numCopies)) {
    Index step = thread.place.spanLanes * (i * granule);
    buildIf(span.numCopied - first > step, [&] {
      auto [source, from] = thread.layout.views[input].getWindow(
          operand.spansLoops()
              ? locate(thread, row, input,
                       span.column +
                           thread.geometry.fit((first + step) /
                                               getPitch(thread, operand)))
              : Position(span.start + first.widen(), step),
          granule);
      auto [target, to] = slot.getWindow({first.widen(), step}, granule);
      nvgpu::DeviceAsyncCopyOp::create(
          builder, builder.getType<nvgpu::DeviceAsyncTokenType>(), target, to,
          source, from, builder.getIndexAttr(granule), /*srcElements=*/Value(),
          bypassesL1 ? builder.getUnitAttr() : nullptr);
    });
  }
  return span.numCopied != span.count;
}

void InputSlot::loadRest() const {
  Span span = getSpan();
  Index own = span.numCopied + thread.place.getLane();
  int64_t granule = getGranule(thread, thread.getOperand(input));
  for (int64_t i = 0; i < granule; i += thread.getFewestLanes())
    buildIf(own + i < span.count, [&] {
      slot.store(thread.layout.views[input].load({span.start, own + i}),
                 (own + i).widen());
    });
}

/// Returns where this thread's vector `i` lies in the slot of `operand`.
static Index locateInSlot(const Thread &thread, const KernelOperand &operand,
                          int64_t i) {
  return thread.place.getOffsetInSpan(i).widen() * getPitch(thread, operand);
}

Value InputSlot::readCopied(int64_t i) const {
  const KernelOperand &operand = thread.getOperand(input);
  if (!thread.isShifted())
    return read(i);
  return readShifted(slot, locateInSlot(thread, operand, i), getShift(), length,
                     getGranule(thread, operand));
}

Value InputSlot::read(int64_t i) const {
  return slot.load(locateInSlot(thread, thread.getOperand(input), i), length,
                   kMaxVectorBytes);
}

void InputSlot::write(int64_t i, Value vector) const {
  slot.store(vector, locateInSlot(thread, thread.getOperand(input), i),
             kMaxVectorBytes);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

void act::storeByExchange(const Thread &thread, const Row &row, size_t i,
                          Index origin, int64_t first,
                          ArrayRef<Value> vectors) {
  const Place &place = thread.place;
  const KernelOperand &operand = thread.getOperand(i);
  const View &view = thread.layout.views[i];
  int64_t granule = getGranule(thread, operand);
  int64_t pitch = getPitch(thread, operand);
  auto numVectors = static_cast<int64_t>(vectors.size());

  View slot =
      viewSlot(thread, operand,
               place.threadId.constant(thread.shared.exchangeSlot), numVectors);
  syncWarp(thread.builder);
  for (auto [number, vector] : llvm::enumerate(vectors))
    slot.store(vector, locateInSlot(thread, operand, number), kMaxVectorBytes);
  syncWarp(thread.builder);

  Index column = row.begin + place.getSpanOffset() +
                 place.spanLanes * (first * thread.schedule.getWidth());
  Index start = origin + column.widen() * pitch;
  Index count = countColumns(thread, row, column, numVectors) * pitch;
  Index lane = place.getLane().narrow();
  // The elements before the first whole granule.
  Index head = count.constant(0);
  if (thread.isShifted())
    head = (count.constant(granule) - getShift(view, start, granule)) % granule;

  Index own = lane * granule;
  for (int64_t k :
       llvm::seq(numVectors * thread.getLength(operand) / granule)) {
    Index step = place.spanLanes * (k * granule);
    Index position = own.widen() + step.widen();
    Value vector = thread.isShifted()
                       ? readShifted(slot, position, head, granule, granule)
                       : slot.load(position, granule, kMaxVectorBytes);
    buildIf(count - head - own > step + (granule - 1), [&] {
      view.store(vector, {start + (head + own).widen(), step}, kMaxVectorBytes);
    });
  }
  if (!thread.isShifted())
    return;

  head = min(head, count);
  Index tail = count - (count - head) % granule;
  auto copyElement = [&](Index element, Index condition) {
    buildIf(condition,
            [&] { view.store(slot.load(element.widen()), {start, element}); });
  };
  if (getConstantIntValue(place.spanLanes.getValue()) >= 2 * granule) {
    Index element = select(lane < head, lane, lane - head + tail);
    return copyElement(element, element < count);
  }
  copyElement(lane, lane < head);
  copyElement(tail + lane, tail + lane < count);
}
