//===- Finish.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The kernel that combines the parts of sums, in an order that the shape alone
// decides, and computes whatever uses them.
//
//===----------------------------------------------------------------------===//

#include "Finish.h"

#include "SharedMemory.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the binary logarithm of the threads that share one element: enough
/// for each to load its parts at once, as long as a block still reads whole
/// sectors or there are too few elements to fill the GPU.
static Index chooseLog2Lanes(Index numParts, Index numElements,
                             ScheduleAttr schedule) {
  int64_t blockSize = schedule.getBlockSize();
  constexpr int64_t kElementsPerSector = 8;
  constexpr int64_t kThreadsToFill = 1 << 15;
  Index log2Lanes = numParts.constant(0);
  for (int64_t lanes = 1; lanes < blockSize; lanes *= 2) {
    Index wantsMore = numParts > lanes * schedule.getVectors();
    if (lanes * kElementsPerSector >= blockSize)
      wantsMore = wantsMore & (numElements < kThreadsToFill / lanes);
    log2Lanes = select(wantsMore, log2Lanes.constant(llvm::Log2_64(lanes) + 1),
                       log2Lanes);
  }
  return log2Lanes;
}

/// Returns, for each view, the sum of the parts `lane`, `lane + lanes` and so
/// on.
static Values addOwnParts(ArrayRef<View> views, ArrayRef<Index> positions,
                          Index lane, Index lanes, Index mostParts,
                          int64_t partsInFlight) {
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  Values identities = llvm::map_to_vector(views, [&](const View &view) {
    return view.combiner.getIdentity(builder);
  });
  return buildFor(
      lane, mostParts, lanes * partsInFlight, identities,
      [&](Index first, ValueRange state) {
        Values parts(partsInFlight * views.size());
        for (size_t sum : llvm::seq(views.size())) {
          const View &view = views[sum];
          Index numLeft =
              max(min(view.numParts - first, lanes * partsInFlight), 0)
                  .narrow();
          Index position = positions[sum] + first * view.partStride;
          for (int64_t i : llvm::seq(partsInFlight)) {
            // Without the minimum, LLVM would set up a pointer for each load.
            Index part = min(lanes.narrow() * i, numLeft);
            Index own = position + part.widen() * view.partStride;
            auto load = [&] { return Values{view.load(own)}; };
            parts[i * views.size() + sum] =
                buildIfElse(part < numLeft, load, identities[sum]).front();
          }
        }
        Values totals(state);
        for (auto [i, part] : llvm::enumerate(parts)) {
          Value &total = totals[i % totals.size()];
          total = views[i % views.size()].combiner.apply(builder, total, part);
        }
        return totals;
      });
}

/// Combines the lanes' totals pairwise, through `cells`. The threads of lane 0
/// get the results.
static Values joinLanes(ArrayRef<View> views, ArrayRef<View> cells,
                        const Values &totals, Index id, Index log2Lanes,
                        int64_t blockSize) {
  ImplicitLocOpBuilder &builder = id.getBuilder();
  auto publish = [&](ValueRange values) {
    for (auto [value, own] : llvm::zip_equal(values, cells))
      own.store(value, id);
  };
  publish(totals);
  auto halve = [&](Index round, ValueRange state) {
    Index half = id.constant(blockSize / 2) >> round;
    gpu::BarrierOp::create(builder);
    auto addPartner = [&] {
      Values sums;
      for (auto [view, own, total] : llvm::zip_equal(views, cells, state))
        sums.push_back(
            view.combiner.apply(builder, total, own.load(id + half)));
      publish(sums);
      return sums;
    };
    return buildIfElse(id < half, addPartner, state);
  };
  return buildFor(id.constant(0), log2Lanes, id.constant(1), totals, halve);
}

LaunchPart act::planFinish(const Layout &layout, VariantAttr variant) {
  const Kernel &kernel = *layout.kernel;
  ScheduleAttr schedule = variant.getSchedule();
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  SmallVector<size_t> sums =
      llvm::filter_to_vector(llvm::seq(layout.views.size()), [&](size_t i) {
        return bool(layout.views[i].numParts);
      });
  Index mostParts(builder, 0);
  for (size_t sum : sums)
    mostParts = max(mostParts, layout.views[sum].numParts);

  int64_t blockSize = schedule.getBlockSize();
  Index numElements = layout.getNumPoints();
  Index log2Lanes = chooseLog2Lanes(mostParts, numElements, schedule);
  Index elementsPerBlock = Index(builder, blockSize) >> log2Lanes;
  Index lanes = Index(builder, blockSize) / elementsPerBlock;
  Index log2Elements = Index(builder, llvm::Log2_64(blockSize)) - log2Lanes;
  Space elements(layout.extents, Magnitude::Any);

  // Only the inputs that come in parts have cells.
  SmallVector<int64_t> offsets = {0};
  for (size_t sum : sums)
    offsets.push_back(offsets.back() +
                      blockSize * kernel.getOperands()[sum].getElementBytes());

  auto body = [=, &kernel, &builder](const Layout &inside, Index blockId,
                                     Index threadId) {
    Index lane = threadId >> log2Elements;
    Index element =
        blockId * elementsPerBlock + (threadId & (elementsPerBlock - 1));
    Index isInside = element < numElements;
    ArrayRef<View> views = inside.views;
    SmallVector<Index> positions = inside.locate(elements.delinearize(element));
    SmallVector<View> parts, cells;
    for (auto [sum, offset] : llvm::zip(sums, offsets)) {
      parts.push_back(views[sum]);
      cells.push_back(viewShared(lane.constant(offset),
                                 kernel.getOperands()[sum].getElementType()));
    }
    Values totals = addOwnParts(
        parts,
        llvm::map_to_vector(sums, [&](size_t i) { return positions[i]; }), lane,
        lanes, select(isInside, mostParts, lane.constant(0)),
        schedule.getVectors());
    totals = joinLanes(parts, cells, totals, threadId, log2Lanes, blockSize);

    buildIf(isInside & (lane == 0), [&] {
      Values inputs;
      auto *total = totals.begin();
      for (unsigned i : llvm::seq(kernel.getNumInputs()))
        inputs.push_back(views[i].numParts ? *total++
                                           : views[i].load(positions[i]));
      for (size_t i : llvm::seq(inside.getNumOperands(), views.size()))
        inputs.push_back(positions[i]);
      Values results =
          kernel.evaluate(builder, inputs, kernel.getResults()).front();
      for (auto [i, result] : llvm::enumerate(results))
        views[kernel.getNumInputs() + i].store(
            result, positions[kernel.getNumInputs() + i]);
    });
  };
  return {&layout,
          variant,
          {ceilDiv(numElements, elementsPerBlock), lanes.constant(blockSize),
           Index(), lanes.constant(offsets.back())},
          body};
}
