//===- MapKernel.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels without sums. Threads are numbered across all rows, so no width
// wastes any, and each makes all of its loads before it computes.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"
#include "VectorAccess.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;

/// The unit in which a GPU's caches move memory.
static constexpr int64_t kSectorBytes = 32;

namespace {
/// The accesses of a thread to one row: at the vectors `first`, `first + step`
/// and so on, one for each of `isInside`, if that holds.
class Steps {
public:
  Steps(const Layout &layout, int64_t width, ArrayRef<Index> row, Index first,
        Index step, ArrayRef<Index> isInside)
      : access(layout, width), isInside(isInside) {
    for (int64_t i : llvm::seq<int64_t>(isInside.size()))
      positions.push_back(
          access.locate(row, (first + step * i).widen() * width));
  }

  void prefetch() const {
    for (auto [condition, position] : llvm::zip_equal(isInside, positions))
      access.prefetch(condition, position);
  }

  SmallVector<Values> load() const {
    auto isScalar = [](const KernelOperand &input) {
      return input.usesNoLoop();
    };
    Index isAnyInside = isInside.front();
    for (Index condition : llvm::drop_begin(isInside))
      isAnyInside = isAnyInside | condition;
    Values scalars;
    access.load(isAnyInside, positions.front(), scalars, isScalar);
    SmallVector<Values> loaded(isInside.size(), scalars);
    for (size_t i : llvm::seq(isInside.size()))
      access.load(isInside[i], positions[i], loaded[i], std::not_fn(isScalar));
    return loaded;
  }

  void computeAndStore(ArrayRef<Values> loaded) const {
    for (size_t i : llvm::seq(isInside.size()))
      buildIf(isInside[i],
              [&] { access.computeAndStore(loaded[i], positions[i]); });
  }

  void run(const Thread &thread) const {
    thread.warmUp([&] { prefetch(); });
    computeAndStore(load());
  }

private:
  VectorAccess access;
  SmallVector<Index> isInside;
  SmallVector<SmallVector<Position>> positions;
};
} // namespace

/// Returns whether each of `first`, `first + step` and so on is below `end`.
static SmallVector<Index> areBelow(Index first, Index step, Index end,
                                   int64_t count) {
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t i) { return first < end - step * i; });
}

/// For operands that are one row. Whole blocks take vectors, with no division
/// and no bounds. A few more take what is left, an element a thread.
static void launchFlat(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling, int64_t width) {
  int64_t blockSize = *tiling.blockSize;
  int64_t count = *tiling.unroll;
  int64_t blockLength = blockSize * count * width;
  Index length = layout.extents.back();
  ImplicitLocOpBuilder &builder = length.getBuilder();
  Index numWhole = length / blockLength;

  auto body = [&](const Thread &thread) {
    SmallVector<Index> origin(layout.views.size(), length.constant(0));
    Index step = length.constant(blockSize);
    auto getVectors = [&](Index condition) {
      return Steps(thread.layout, width, origin,
                   thread.blockId * (blockSize * count) + thread.threadId, step,
                   SmallVector<Index>(count, condition));
    };
    // A grid has fewer than 2^31 blocks.
    Index id = thread.blockId.narrow();
    // The loads have a condition of their own. In one basic block with their
    // uses, ptxas would spare registers by making them one after another.
    Steps vectors = getVectors(id < numWhole.narrow());
    thread.warmUp([&] { vectors.prefetch(); });
    SmallVector<Values> loaded = vectors.load();

    Index beyond = id - numWhole.narrow();
    auto takeVectors = [&] {
      getVectors(Index::getBool(builder, true)).computeAndStore(loaded);
    };
    buildFirstMatch(builder, {{beyond < 0, takeVectors}}, [&] {
      Index column = numWhole * blockLength +
                     (beyond * blockSize + thread.threadId.narrow()).widen();
      Steps element(thread.layout, 1, origin, column, step, column < length);
      element.computeAndStore(element.load());
    });
  };
  launcher.launch(layout, "flat",
                  llvm::formatv("contiguous map, {0}, {1} a thread",
                                describeAccess(*layout.kernel, width, width),
                                count),
                  max(numWhole + ceilDiv(length % blockLength, blockSize), 1),
                  blockSize, body);
}

namespace {
struct RowsShape {
  int64_t width;
  int64_t count;
  int64_t blockSize;
  Magnitude magnitude = Magnitude::Small;
};
} // namespace

/// For any strides. The threads of a row cover it `count` times over, so that
/// neighbours access neighbouring memory however narrow the vectors are, and
/// one division serves all of a thread's accesses.
static void launchRows(Launcher &launcher, const Layout &layout,
                       const RowsShape &shape, StringRef name,
                       const Twine &access) {
  int64_t width = shape.width;
  Index numVectors = layout.extents.back() / width;
  SmallVector<Index> extents = layout.extents;
  extents.back() = ceilDiv(numVectors, shape.count);
  Index numThreads = getProduct(numVectors.getBuilder(), extents);
  Space threads(extents, shape.magnitude);
  launcher.launch(
      layout, name + "_v" + Twine(width),
      access + ", " + Twine(shape.count) + " a thread",
      ceilDiv(numThreads, shape.blockSize), shape.blockSize,
      [&](const Thread &thread) {
        Index id = thread.blockId * shape.blockSize + thread.threadId;
        if (shape.magnitude == Magnitude::Small)
          id = id.narrow();
        SmallVector<Index> coordinates = threads.delinearize(id);
        Index first = coordinates.pop_back_val();
        SmallVector<Index> isInside =
            areBelow(first, extents.back(), numVectors, shape.count);
        isInside.front() = id < numThreads;
        for (Index &condition : llvm::drop_begin(isInside))
          condition = condition & isInside.front();
        Steps(thread.layout, width, thread.layout.locate(coordinates), first,
              extents.back(), isInside)
            .run(thread);
      });
}

/// Returns the vector that starts `shift` bytes into `low` and ends in `high`.
static Value getStraddler(Value low, Value high, Index shift) {
  ImplicitLocOpBuilder &builder = shift.getBuilder();
  auto type = cast<VectorType>(low.getType());
  int64_t numWords = type.getNumElements() * type.getElementTypeBitWidth() / 32;
  auto wordsType = VectorType::get(numWords, builder.getI32Type());
  SmallVector<Index> words;
  for (Value half : {low, high}) {
    Value bits = vector::BitCastOp::create(builder, wordsType, half);
    for (int64_t i : llvm::seq(numWords))
      words.emplace_back(builder, vector::ExtractOp::create(builder, bits, i));
  }

  // Registers have no addresses, so each bit of the shift selects among them.
  for (int64_t step = numWords / 2; step != 0; step /= 2) {
    Index stays = (shift & (4 * step)) == 0;
    for (int64_t i : llvm::seq(numWords + step))
      words[i] = select(stays, words[i], words[i + step]);
  }
  Values result;
  for (int64_t i : llvm::seq(numWords)) {
    Index pair = words[i].widen() | words[i + 1].widen() * (int64_t{1} << 32);
    result.push_back((pair >> ((shift & 3) * 8).widen()).narrow());
  }
  return vector::BitCastOp::create(
      builder, type,
      vector::FromElementsOp::create(builder, wordsType, result));
}

/// The edges of a row in `launchShifted` have fewer elements than this.
static int64_t getEdgeLength(int64_t width) { return 4 * width; }

/// For long rows without gaps, at any addresses, and one output. Its vectors
/// are aligned, and each input's are cut out of two aligned ones. So that those
/// lie in the row too, its edges go element by element.
static void launchShifted(Launcher &launcher, const Layout &layout,
                          const Tiling &tiling, int64_t width) {
  const Kernel &kernel = *layout.kernel;
  int64_t count = *tiling.unroll;
  Index length = layout.extents.back();
  SmallVector<Index> extents = layout.extents;
  extents.back() =
      max(ceilDiv(length / width - 2, count), getEdgeLength(width));
  Index numThreads = getProduct(length.getBuilder(), extents);
  Space threads(extents, Magnitude::Small);

  auto body = [&](const Thread &thread) {
    Layout dense = thread.layout.withDenseRows(/*asPairs=*/true);
    VectorAccess access(dense, width);
    Index id = (thread.blockId * *tiling.blockSize + thread.threadId).narrow();
    SmallVector<Index> coordinates = threads.delinearize(id);
    Index first = coordinates.pop_back_val();
    SmallVector<Index> row = dense.locate(coordinates);
    // Returns how many elements past an aligned vector `position` lies.
    auto getShift = [&](size_t i, Index position) {
      const KernelOperand &operand = kernel.getOperands()[i];
      return (dense.views[i].getAddress() / operand.getElementBytes() +
              position)
                 .narrow() %
             std::max<int64_t>(access.getLength(operand), 1);
    };
    Index head = length.constant(2 * width - 1) -
                 getShift(row.size() - 1, row.back() + (width - 1));
    Index numVectors = (length - head) / width - 1;

    SmallVector<Index> aligned;
    SmallVector<Index> shifts;
    for (auto [i, view] : llvm::enumerate(dense.views)) {
      Index start = row[i] + head.widen() * view.strides.back();
      shifts.push_back(i < kernel.getNumInputs() ? getShift(i, start)
                                                 : head.constant(0));
      aligned.push_back(start - shifts[i].widen());
    }
    SmallVector<Index> isInside =
        areBelow(first, extents.back(), numVectors, count);
    for (Index &condition : isInside)
      condition = condition & (id < numThreads);
    Steps low(dense, width, aligned, first, extents.back(), isInside);
    Steps high(dense, width, aligned, first + 1, extents.back(), isInside);
    Index column = select(first < head, first, first + numVectors * width);
    Steps edge(dense, 1, row, column, extents.back(),
               (first < getEdgeLength(width)) & (column < length) &
                   (id < numThreads));

    thread.warmUp([&] { low.prefetch(); });
    SmallVector<Values> vectors = low.load();
    SmallVector<Values> successors = high.load();
    SmallVector<Values> elements = edge.load();
    for (auto [own, next] : llvm::zip_equal(vectors, successors))
      for (auto [i, input] : llvm::enumerate(own))
        if (input && isa<VectorType>(input.getType()))
          input = getStraddler(input, next[i],
                               shifts[i] *
                                   kernel.getOperands()[i].getElementBytes());
    low.computeAndStore(vectors);
    edge.computeAndStore(elements);
  };
  launcher.launch(
      layout, "shifted",
      llvm::formatv("map over unaligned rows, {0} shifted into place, {1} a "
                    "thread",
                    describeAccess(kernel, width, width), count),
      ceilDiv(numThreads, *tiling.blockSize), *tiling.blockSize, body);
}

/// For other rows without gaps that no vector fits. A warp takes a run of
/// neighbouring elements, so its accesses differ by constants and cost no
/// address arithmetic. The runs are shifted so that the stores fill whole
/// sectors.
static void launchRuns(Launcher &launcher, const Layout &layout,
                       const Tiling &tiling, int64_t widest) {
  const Kernel &kernel = *layout.kernel;
  int64_t count = widest * std::max<int64_t>(*tiling.unroll / 2, 1);
  int64_t elementBytes =
      kernel.getOperands()[kernel.getNumInputs()].getElementBytes();
  int64_t sector = kSectorBytes / elementBytes;
  Index length = layout.extents.back();
  SmallVector<Index> extents = layout.extents;
  extents.back() = ceilDiv(length + (sector - 1), count * kWarpSize);
  Index numRuns = getProduct(length.getBuilder(), extents);
  Space runs(extents, Magnitude::Small);
  int64_t warpsPerBlock = *tiling.blockSize / kWarpSize;
  launcher.launch(
      layout, "runs",
      llvm::formatv("map over rows, {0}, {1} a thread",
                    describeAccess(kernel, 1, widest), count),
      ceilDiv(numRuns, warpsPerBlock), *tiling.blockSize,
      [&](const Thread &thread) {
        Layout dense = thread.layout.withDenseRows(/*asPairs=*/false);
        Index id =
            (thread.blockId * warpsPerBlock + thread.threadId / kWarpSize)
                .narrow();
        SmallVector<Index> coordinates = runs.delinearize(id);
        Index run = coordinates.pop_back_val().widen();
        SmallVector<Index> row = dense.locate(coordinates);
        Index shift =
            (dense.views[kernel.getNumInputs()].getAddress() / elementBytes +
             row[kernel.getNumInputs()]) %
            sector;
        Index first =
            run * (count * kWarpSize) + thread.threadId % kWarpSize - shift;
        Index room = select(id < numRuns,
                            min(length - first, count * kWarpSize).narrow(),
                            id.constant(0));
        SmallVector<Index> isInside;
        for (int64_t i : llvm::seq(count))
          isInside.push_back(room > i * kWarpSize);
        isInside.front() = isInside.front() & (first > -1);
        Steps(dense, 1, row, first, first.constant(kWarpSize), isInside)
            .run(thread);
      });
}

/// Returns whether the operands become one row when the caller's tensors are
/// contiguous, and so deserve a variant for that.
static bool canBeFlat(const Kernel &kernel) {
  return kernel.getNumLoops() == 1 ||
         llvm::all_of(kernel.getOperands(), [](const KernelOperand &operand) {
           bool hasGaps = operand.memref.getDefiningOp<memref::SubViewOp>() &&
                          !operand.odd && !operand.even;
           return operand.usesNoLoop() || (operand.usesAllLoops() && !hasGaps);
         });
}

static Index takesVectors(const Layout &layout, int64_t width,
                          int64_t endThreads) {
  Index fits = layout.getNumPoints() < endThreads * width;
  return width == 1 ? fits : fits & layout.hasVectorRows(width);
}

/// Adds the variants in which a thread makes one access to each operand. A
/// small launch takes as long as one thread does, or as a few waves of them.
static void addSpreadVariants(Launcher &launcher, const Layout &layout,
                              int64_t widest, SmallVector<Variant> &variants) {
  const Kernel &kernel = *layout.kernel;
  auto add = [&](int64_t width, int64_t mostThreads) {
    variants.push_back(
        {takesVectors(layout, width, mostThreads + 1), [&, width] {
           launchRows(launcher, layout, {width, 1, kSpreadBlockSize}, "spread",
                      "spread map, " + describeAccess(kernel, width, width));
         }});
  };
  // Fewer elements would save a thread next to nothing.
  constexpr int64_t kLeastWidth = 4;
  if (widest > kLeastWidth)
    add(kLeastWidth, kResidentThreads / 8);
  int64_t bytes = kernel.getInputBytes([](const KernelOperand &input) {
    return input.usesAllLoops() && !input.even;
  });
  // With two such loads, enough is in flight for longer, and at any size if
  // there is little to compute.
  if (widest * bytes < 2 * kMaxVectorBytes)
    add(widest, 2 * kResidentThreads);
  else if (getOpsPerByte(kernel) > kHeavyOpsPerByte)
    add(widest, 4 * kResidentThreads);
  else
    add(widest, kSmallLimit - 1);
  add(1, kResidentThreads / 16);
}

void act::buildMapKernels(Launcher &launcher, Layout layout,
                          const Tiling &tiling) {
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  layout.optimize();
  SmallVector<int64_t> widths = getVectorWidths(*layout.kernel, tiling);
  // A single element has no row to take vectors from.
  if (layout.kernel->getOperands().back().usesNoLoop())
    widths = {1};
  int64_t widest = widths.front();
  bool hasFlat = widest > 1 && canBeFlat(*layout.kernel);
  // With one loop, the flat variant takes all that the widest other one could.
  if (hasFlat && layout.extents.size() == 1)
    widths.erase(widths.begin());

  SmallVector<Variant> variants;
  Index length = layout.extents.back();
  Index numPoints = layout.getNumPoints();
  auto launchInRows = [&](int64_t width) {
    // More accesses would spread a short row too thinly over its threads.
    int64_t count = std::max(*tiling.unroll, widest / width);
    launchRows(launcher, layout,
               {width, count, *tiling.blockSize,
                width > 1 ? Magnitude::Small : Magnitude::Any},
               "rows",
               "map over rows, " +
                   describeAccess(*layout.kernel, width, widest));
  };
  if (tiling.maySpread && widest > 1)
    addSpreadVariants(launcher, layout, widest, variants);
  if (hasFlat)
    variants.push_back({layout.hasAlignedRows(widest) & (numPoints == length),
                        [&] { launchFlat(launcher, layout, tiling, widest); }});
  for (int64_t width : ArrayRef(widths).drop_back())
    variants.push_back({takesVectors(layout, width, kSmallLimit),
                        [&, width] { launchInRows(width); }});
  bool canShift = layout.views.size() == layout.kernel->getNumInputs() + 1 &&
                  llvm::all_of(layout.kernel->getOperands(),
                               [&](const KernelOperand &operand) {
                                 return widest * operand.getElementBytes() >= 4;
                               });
  if (widest > 1 && canShift)
    variants.push_back(
        {layout.hasDenseRows(/*asPairs=*/true) &
             (length > getEdgeLength(widest) * widest) &
             (length < kSmallLimit) & (numPoints < kSmallLimit * widest),
         [&] { launchShifted(launcher, layout, tiling, widest); }});

  // Shorter rows would leave most of a warp idle.
  constexpr int64_t kShortestRun = 2 * kWarpSize;
  if (widest > 1)
    variants.push_back({layout.hasDenseRows(/*asPairs=*/false) &
                            (length > kShortestRun) &
                            (numPoints < kSmallLimit * kWarpSize),
                        [&] { launchRuns(launcher, layout, tiling, widest); }});
  buildFirstMatch(builder, variants, [&] { launchInRows(1); });
}
