//===- FinishKernel.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The kernel that adds the parts of sums, in an order that the shape alone
// decides, and computes whatever uses them.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the loads that a thread has in flight, for each sum. The kernel is
/// bound by their latency.
static int64_t getPartsPerTrip(int64_t blockSize) {
  // The threads of a larger block have fewer registers.
  return blockSize <= 256 ? 8 : 4;
}

/// Returns the binary logarithm of the threads that share one element: enough
/// for each to make one trip, as long as a block still reads whole sectors or
/// there are too few elements to fill the GPU.
static Index chooseLog2Lanes(Index numParts, Index numElements,
                             int64_t blockSize) {
  constexpr int64_t kElementsPerSector = 8;
  constexpr int64_t kThreadsToFill = 1 << 15;
  Index log2Lanes = numParts.constant(0);
  for (int64_t lanes = 1; lanes < blockSize; lanes *= 2) {
    Index wantsMore = numParts > lanes * getPartsPerTrip(blockSize);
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
                          int64_t partsPerTrip) {
  ImplicitLocOpBuilder &builder = lane.getBuilder();
  Values zeros = llvm::map_to_vector(views, [&](const View &view) -> Value {
    return buildZero(builder, getElementTypeOrSelf(view.base));
  });
  return buildFor(
      lane, mostParts, lanes * partsPerTrip, zeros,
      [&](Index first, ValueRange state) {
        Values parts(partsPerTrip * views.size());
        for (size_t sum : llvm::seq(views.size())) {
          const View &view = views[sum];
          Index numLeft =
              max(min(view.numParts - first, lanes * partsPerTrip), 0).narrow();
          Index position = positions[sum] + first * view.partStride;
          for (int64_t i : llvm::seq(partsPerTrip)) {
            // Without the minimum, LLVM would set up a pointer for each load.
            Index part = min(lanes.narrow() * i, numLeft);
            Index own = position + part.widen() * view.partStride;
            auto load = [&] { return Values{view.load(own)}; };
            parts[i * views.size() + sum] =
                buildIfElse(part < numLeft, load, zeros[sum]).front();
          }
        }
        Values totals(state);
        for (auto [i, part] : llvm::enumerate(parts)) {
          Value &total = totals[i % totals.size()];
          total = arith::AddFOp::create(builder, total, part);
        }
        return totals;
      });
}

/// Adds the lanes' totals pairwise. The threads of lane 0 get the results.
static Values joinLanes(const Thread &thread, Values totals, Index log2Lanes,
                        int64_t blockSize) {
  ImplicitLocOpBuilder &builder = log2Lanes.getBuilder();
  Index id = thread.threadId;
  Values shared = llvm::map_to_vector(totals, [&](Value total) {
    return thread.allocateShared(total.getType(), blockSize);
  });
  auto publish = [&](ValueRange values) {
    for (auto [value, memory] : llvm::zip_equal(values, shared))
      memref::StoreOp::create(builder, value, memory, id.getValue());
  };
  publish(totals);
  return buildFor(id.constant(0), log2Lanes, id.constant(1), totals,
                  [&](Index round, ValueRange state) {
                    Index half = id.constant(blockSize / 2) >> round;
                    gpu::BarrierOp::create(builder);
                    auto addPartner = [&] {
                      Values sums;
                      for (auto [total, memory] :
                           llvm::zip_equal(state, shared))
                        sums.push_back(arith::AddFOp::create(
                            builder, total,
                            memref::LoadOp::create(builder, memory,
                                                   (id + half).getValue())));
                      publish(sums);
                      return sums;
                    };
                    return buildIfElse(id < half, addPartner, state);
                  });
}

void act::buildFinishKernel(Launcher &launcher, const Layout &layout) {
  const Kernel &kernel = *layout.kernel;
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  SmallVector<size_t> sums =
      llvm::filter_to_vector(llvm::seq(layout.views.size()), [&](size_t i) {
        return bool(layout.views[i].numParts);
      });
  Index mostParts(builder, 0);
  for (size_t sum : sums)
    mostParts = max(mostParts, layout.views[sum].numParts);

  // A scalar has one block to itself, and the most parts.
  bool isScalar = kernel.getOperands().back().usesNoLoop() && sums.size() <= 4;
  int64_t blockSize = isScalar ? 1024 : 256;
  Index numElements = layout.getNumPoints();
  Index log2Lanes = chooseLog2Lanes(mostParts, numElements, blockSize);
  Index elementsPerBlock = Index(builder, blockSize) >> log2Lanes;
  Index lanes = Index(builder, blockSize) / elementsPerBlock;
  Index log2Elements = Index(builder, llvm::Log2_64(blockSize)) - log2Lanes;
  Space elements(layout.extents, Magnitude::Any);

  auto body = [&](const Thread &thread) {
    Index lane = thread.threadId >> log2Elements;
    Index element = thread.blockId * elementsPerBlock +
                    (thread.threadId & (elementsPerBlock - 1));
    Index isInside = element < numElements;
    ArrayRef<View> views = thread.layout.views;
    SmallVector<Index> positions =
        thread.layout.locate(elements.delinearize(element));

    Values totals = addOwnParts(
        llvm::map_to_vector(sums, [&](size_t i) { return views[i]; }),
        llvm::map_to_vector(sums, [&](size_t i) { return positions[i]; }), lane,
        lanes, select(isInside, mostParts, lane.constant(0)),
        getPartsPerTrip(blockSize));
    totals = joinLanes(thread, totals, log2Lanes, blockSize);
    buildIf(isInside & (lane == 0), [&] {
      Values inputs;
      auto *total = totals.begin();
      for (unsigned i : llvm::seq(kernel.getNumInputs()))
        inputs.push_back(views[i].numParts ? *total++
                                           : views[i].load(positions[i]));
      Values results =
          kernel.evaluate(builder, inputs, kernel.getResults()).front();
      for (auto [i, result] : llvm::enumerate(results))
        views[inputs.size() + i].store(result, positions[inputs.size() + i]);
    });
  };
  launcher.launch(layout, "finish", "adds the partial sums",
                  ceilDiv(numElements, elementsPerBlock), blockSize, body);
}
