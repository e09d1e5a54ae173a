//===- RowVariants.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of a row kernel, and the host code that chooses among them.
//
//===----------------------------------------------------------------------===//

#include "Collectives.h"
#include "Piece.h"
#include "RowKernel.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;

/// The pieces that a thread has of a row, until the block is as large as can
/// be.
static constexpr int64_t kPiecesPerThread = 2;

static constexpr int64_t kMaxRowsInFlight = 4;

/// The threads of a looping kernel that a multiprocessor has registers for.
static constexpr int64_t kLoopingThreads = 384;
/// The same if a thread has as many registers as it can.
static constexpr int64_t kHeavyThreads = 256;

/// The threads of a block that several teams share.
static constexpr int64_t kNarrowBlockSize = 128;

/// Those of a large GPU. A sum's order depends on this, so no chip changes it.
static constexpr int64_t kMultiprocessors = 132;

/// Returns the threads that take a row of `numPieces`.
static Index chooseTeamSize(const Kernel &kernel, Index numPieces) {
  auto toHold = [&](int64_t pieces) {
    return ceilDiv(numPieces, pieces * kWarpSize) * kWarpSize;
  };
  Index size = toHold(kPiecesPerThread);
  // No order changes a maximum, so for those a wide row need have no idle
  // threads.
  if (kernel.getSums().empty() &&
      llvm::all_of(kernel.getStatistics(),
                   [](const Statistic &each) { return each.isMaximum; }))
    size = select(size > kMaxRowThreads, toHold(2 * kPiecesPerThread), size);
  size = min(size, kMaxRowThreads);
  for (int64_t part = kWarpSize / 2; part != 0; part /= 2)
    size = select(numPieces > part, size, size.constant(part));
  return size;
}

/// Returns the threads of a looping kernel to have on a multiprocessor.
static int64_t getLoopingThreads(const Kernel &kernel) {
  // Registers for the sums, and for this row and the next.
  constexpr int64_t kMostRegisters = 96;
  constexpr int64_t kElements = kPiecesPerThread * Piece::kLength;
  int64_t bytes = 2 * kernel.getFullInputBytes();
  for (unsigned sum : kernel.getSums())
    bytes += kernel.getOperands()[sum].getElementBytes();
  return kElements * bytes / 4 > kMostRegisters ? kHeavyThreads
                                                : kLoopingThreads;
}

static std::string getVariantName(const RowShape &shape) {
  if (shape.piecesHeld == 0)
    return shape.isVector ? "long_rows" : "long_rows_v1";
  return llvm::formatv("{0}{1}rows_{2}x{3}", shape.teamSize ? "narrow_" : "",
                       shape.loops ? "looping_" : "", shape.rowsInFlight,
                       shape.piecesHeld);
}

namespace {
class RowLauncher {
public:
  RowLauncher(Launcher &launcher, const Layout &layout, const Tiling &tiling,
              Sums &sums);

  void build();

private:
  /// Returns the teams that fit in so many blocks, and at least one in each.
  Index countTeams(int64_t numBlocks, int64_t blockSize) const {
    return max(teamSize.constant(blockSize) / teamSize, 1) * numBlocks;
  }
  /// Returns the teams that share the rows of each matrix, if they loop.
  Index chooseNumTeams(Index numMatrices, Index numRows) const;
  TileGeometry getGeometry(const RowShape &shape) const;
  RowShape getUsualShape() const;
  RowShape withPrefetches(RowShape shape) const;

  void launch(const RowShape &shape, const Layout &own, StringRef prefix) const;
  /// Returns whether the rows are vectors that so many threads can hold.
  Index holds(const RowShape &shape, int64_t numThreads) const {
    return takesVectors & (numPieces < shape.piecesHeld * numThreads + 1);
  }
  void add(const RowShape &shape, Index condition, StringRef prefix = "") {
    variants.push_back(
        {condition, [this, shape, prefix] { launch(shape, layout, prefix); }});
  }

  void addNarrowVariants();
  void addSpreadVariants();
  void addLoopingVariant();

  Launcher &launcher;
  Layout layout;
  const Kernel &kernel;
  const Tiling &tiling;
  Sums &sums;
  bool hasSums;
  Index numPieces;
  Index teamSize;
  Index numRows;
  /// With a team for each row, unless the sums ask for fewer.
  TileGeometry finest;
  Index takesVectors;
  SmallVector<Variant> variants;
};
} // namespace

RowLauncher::RowLauncher(Launcher &launcher, const Layout &given,
                         const Tiling &tiling, Sums &sums)
    : launcher(launcher), layout(given), kernel(*given.kernel), tiling(tiling),
      sums(sums), hasSums(!kernel.getSums().empty()),
      numPieces(ceilDiv(layout.extents.back(), Piece::kLength)),
      teamSize(chooseTeamSize(kernel, numPieces)),
      numRows(getProduct(teamSize.getBuilder(),
                         ArrayRef(layout.extents).drop_back())),
      finest(getGeometry({0, 1, kMaxRowThreads})) {
  for (unsigned sum : kernel.getSums()) {
    Index count = finest.getNumParts(kernel.getOperands()[sum]);
    sums.allocateParts(kernel.getOperands()[sum], count, count,
                       layout.views[sum]);
  }
  takesVectors = Piece::canBeVectors(layout) & finest.isSmall();
}

Index RowLauncher::chooseNumTeams(Index numMatrices, Index numRows) const {
  // Parts are written and read once more, so there are only as many teams as a
  // large GPU runs at once, and each has enough rows to outweigh its part. A
  // few parts cost less than a team's wait for another row.
  constexpr int64_t kMinRows = 4;
  constexpr int64_t kFewBlocks = 64;
  numMatrices = max(numMatrices, 1);
  Index wanted = max(numRows / kMinRows,
                     countTeams(kFewBlocks, kNarrowBlockSize) / numMatrices);
  Index resident =
      countTeams(kMultiprocessors, getLoopingThreads(kernel)) / numMatrices;
  return min(max(min(wanted, resident), 1), numRows);
}

TileGeometry RowLauncher::getGeometry(const RowShape &shape) const {
  auto choose = [&](Index numMatrices, Index numRows, Index) {
    return chooseNumTeams(numMatrices, numRows);
  };
  TileGeometry::Request request = {chooseRowLoops(kernel), std::nullopt,
                                   std::nullopt, 1, choose};
  // Rows that differ in one loop only are likeliest to share an input.
  if (!hasSums)
    request.rowLoops = llvm::to_vector(ArrayRef(request.rowLoops).take_back());
  if (!hasSums && (!shape.loops || shape.numTrips))
    request.tileRows = shape.rowsInFlight * shape.numTrips.value_or(1);
  return {layout, request};
}

RowShape RowLauncher::getUsualShape() const {
  RowShape shape = {
      kPiecesPerThread, std::min(*tiling.unroll, kMaxRowsInFlight),
      hasSums ? getLoopingThreads(kernel) : kMaxRowThreads, /*loops=*/hasSums};
  // With little to hold, 64 registers do, and more rows are in flight.
  int64_t bytes = kernel.getInputBytes(
      [](const KernelOperand &input) { return input.hasColumns(); });
  if (hasSums || shape.rowsInFlight > 2 ||
      bytes > (shape.rowsInFlight == 1 ? 8 : 6))
    return shape;
  // Three results take 80, and spilling costs more than the lost threads.
  int64_t numResults = llvm::count_if(
      kernel.getOperands().drop_front(kernel.getNumInputs()),
      [](const KernelOperand &result) { return result.usesAllLoops(); });
  shape.residentThreads = numResults < 3 ? 1024 : 768;
  return shape;
}

/// The rows that fit in registers are too few to keep the memory busy during
/// the rounds. But a prefetch takes instructions and registers too, which only
/// a plain f32 norm and its gradient have to spare.
RowShape RowLauncher::withPrefetches(RowShape shape) const {
  // Beyond the blocks that run, and well within the L2 cache.
  constexpr int64_t kBytesAhead = 6 << 20;
  int64_t bytes = kernel.getFullInputBytes();
  bool isPlain =
      bytes == (hasSums ? 8 : 4) && !kernel.getLiveRows() &&
      llvm::all_of(kernel.getOperands(), [](const KernelOperand &operand) {
        return !operand.usesAllLoops() || operand.getElementBytes() == 4;
      });
  if (!isPlain)
    return shape;
  if (hasSums)
    shape.prefetchesTrips = shape.maxBlockSize <= kLoopingThreads;
  else
    shape.tilesAhead =
        numPieces.constant(kBytesAhead /
                           (shape.rowsInFlight * Piece::kLength * bytes)) /
        max(numPieces, 1);
  return shape;
}

void RowLauncher::launch(const RowShape &shape, const Layout &own,
                         StringRef prefix) const {
  TileGeometry geometry = getGeometry(shape);
  if (shape.isVector)
    geometry = geometry.asSmall();
  Index gridSize = geometry.getNumTiles();
  Index blockSize = max(teamSize, kWarpSize);
  if (shape.teamSize) {
    blockSize = teamSize.constant(kNarrowBlockSize);
    gridSize = ceilDiv(gridSize * teamSize, blockSize);
  }
  launcher.launch(
      own, prefix + getVariantName(shape),
      llvm::formatv(
          "statistics of rows{0}, {1}, {2}", hasSums ? " and partial sums" : "",
          Piece::describe(shape.isVector),
          shape.piecesHeld != 0 ? "held in registers"
                                : "read again for each round (slower)"),
      gridSize, blockSize, shape.residentThreads.value_or(shape.maxBlockSize),
      [&](const Thread &thread) { buildRowBody(thread, geometry, shape); });
}

/// A GPU starts blocks too slowly for each to take one narrow row.
void RowLauncher::addNarrowVariants() {
  Index isSmall = finest.getNumTiles() * teamSize < kSmallLimit;
  RowShape inPart = getUsualShape();
  inPart.piecesHeld = 1;
  inPart.rowsInFlight = kPiecesPerThread;
  inPart.teamSize.emplace(teamSize, Magnitude::Small);
  add(inPart, holds(inPart, kWarpSize) & isSmall);

  RowShape inWarp = getUsualShape();
  inWarp.teamSize.emplace(teamSize.constant(kWarpSize), Magnitude::Small);
  add(inWarp, holds(inWarp, kWarpSize) & isSmall);
}

/// With few rows, each gets a block of its own.
void RowLauncher::addSpreadVariants() {
  RowShape shape = getUsualShape();
  if (!tiling.maySpread || (!hasSums && shape.rowsInFlight == 1))
    return;
  shape.rowsInFlight = 1;
  shape.maxBlockSize = std::max(shape.maxBlockSize, kLoopingThreads);
  shape.loops = false;
  Index fits = holds(shape, shape.maxBlockSize) & (teamSize > kWarpSize) &
               (hasSums ? numRows == finest.getNumTiles()
                        : numRows < 2 * kMultiprocessors + 1);
  if (std::optional<Sums::Direct> direct = sums.storeDirectly(layout, fits)) {
    RowShape whole = shape;
    whole.isDirect = true;
    variants.push_back({direct->condition, [this, whole, own = direct->layout] {
                          launch(whole, own, "spread_direct_");
                        }});
  }
  add(shape, fits, "spread_");
}

/// Without sums, a loop can be worth its registers if what the rows share is
/// most of what there is to load.
void RowLauncher::addLoopingVariant() {
  auto getBytes = [&](bool areShared) {
    return kernel.getInputBytes([&](const KernelOperand &input) {
      return input.hasColumns() && finest.variesWithRow(input) != areShared;
    });
  };
  if (hasSums || kernel.getLiveRows() || kernel.getNumLoops() == 1 ||
      getBytes(/*areShared=*/true) < 2 * getBytes(/*areShared=*/false))
    return;
  RowShape shape = {kPiecesPerThread,
                    std::min(2 * *tiling.unroll, kMaxRowsInFlight),
                    getLoopingThreads(kernel), /*loops=*/true};
  bool unpacks =
      llvm::any_of(kernel.getOperands(), [](const KernelOperand &operand) {
        return operand.usesAllLoops() && operand.getElementBytes() < 4;
      });
  // Short loops let the faster multiprocessors take more of the rows.
  if (!unpacks)
    shape.numTrips = 3;
  Index numTeams = getGeometry(shape).getNumTiles();
  Index resident = countTeams(kMultiprocessors, shape.maxBlockSize);

  // To unpack once, there is one wave of blocks, which must be nearly full.
  // With nothing to unpack, the usual variant keeps up unless a fifth of the
  // pieces that it has registers for would be missing.
  constexpr int64_t kUsualThreads = 2 * kMaxRowThreads;
  Index pays =
      unpacks
          ? (numTeams < resident + 1) & (numTeams * 8 > resident * 7)
          : (numTeams > resident) & (countTeams(1, kUsualThreads) * numPieces <
                                     kUsualThreads * kPiecesPerThread * 4 / 5);
  add(shape, holds(shape, shape.maxBlockSize) & pays &
                 (numRows > numTeams * shape.rowsInFlight));
}

void RowLauncher::build() {
  addNarrowVariants();
  addSpreadVariants();
  addLoopingVariant();
  SmallVector<RowShape> shapes = {getUsualShape()};
  if (shapes.front().maxBlockSize < kLoopingThreads)
    shapes.push_back({kPiecesPerThread, 1, kLoopingThreads, /*loops=*/true});
  shapes.push_back({hasSums ? kPiecesPerThread : 2 * kPiecesPerThread, 1,
                    kMaxRowThreads, /*loops=*/hasSums});
  for (const RowShape &shape : shapes)
    add(withPrefetches(shape), holds(shape, shape.maxBlockSize));

  RowShape unheld = {0, 1, kMaxRowThreads, /*loops=*/hasSums};
  add(unheld, takesVectors);
  unheld.isVector = false;
  buildFirstMatch(teamSize.getBuilder(), variants,
                  [&] { launch(unheld, layout, ""); });
}

void act::buildRowKernels(Launcher &launcher, const Layout &layout,
                          const Tiling &tiling, Sums &sums) {
  RowLauncher(launcher, layout, tiling, sums).build();
}
