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

/// The threads of a kernel with sums that a multiprocessor has registers for.
static constexpr int64_t kSummingThreads = 384;

/// Returns the variants that hold a row, from the shortest rows on.
static SmallVector<RowShape> getHeldShapes(const Kernel &kernel,
                                           const Tiling &tiling) {
  constexpr int64_t kMaxRowsInFlight = 4;
  int64_t rows = std::min(*tiling.unroll, kMaxRowsInFlight);
  if (kernel.getSums().empty()) {
    RowShape usual = {kPiecesPerThread, rows, kMaxRowThreads};
    // With little to hold, 64 registers do, and more rows are in flight.
    if (rows <= 2 && kernel.getInputBytes([](const KernelOperand &input) {
          return input.hasColumns();
        }) <= 6)
      usual.residentThreads = 2 * kMaxRowThreads;
    return {usual, {2 * kPiecesPerThread, 1, kMaxRowThreads}};
  }
  return {{kPiecesPerThread, rows, kSummingThreads},
          {kPiecesPerThread, 1, kMaxRowThreads}};
}

void act::buildRowKernels(Launcher &launcher, Layout layout,
                          const Tiling &tiling, PartAllocator allocateParts) {
  const Kernel &kernel = *layout.kernel;
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  Index numPieces = ceilDiv(layout.extents.back(), Piece::kLength);
  Index blockSize =
      min(max(ceilDiv(numPieces, kPiecesPerThread * kWarpSize), 1) * kWarpSize,
          kMaxRowThreads);

  // Parts are written and read once more, so there are only as many blocks as a
  // large GPU runs at once, and each has enough rows to outweigh its part.
  auto chooseNumRowTiles = [&](Index numMatrices, Index numRows, Index) {
    constexpr int64_t kMultiprocessors = 132;
    constexpr int64_t kMinRows = 16;
    Index numBlocks = max(numRows.constant(kSummingThreads) / blockSize, 1) *
                      kMultiprocessors;
    return min(max(min(numBlocks / max(numMatrices, 1), numRows / kMinRows), 1),
               numRows);
  };
  bool hasSums = !kernel.getSums().empty();
  auto getGeometry = [&](int64_t rowsInFlight) {
    TileGeometry::Request request = {chooseRowLoops(kernel), std::nullopt,
                                     std::nullopt, 1, chooseNumRowTiles};
    if (!hasSums) {
      // Rows that differ in one loop only are likeliest to share an input.
      request.rowLoops =
          llvm::to_vector(ArrayRef(request.rowLoops).take_back());
      request.tileRows = rowsInFlight;
    }
    return TileGeometry(layout, request);
  };
  TileGeometry any = getGeometry(1);
  for (unsigned sum : kernel.getSums()) {
    Index count = any.getNumParts(kernel.getOperands()[sum]);
    allocateParts(kernel.getOperands()[sum], count, count, layout.views[sum]);
  }

  auto launch = [&](const RowShape &shape) {
    TileGeometry geometry = getGeometry(shape.rowsInFlight);
    if (shape.isVector)
      geometry = geometry.asSmall();
    std::string name =
        shape.piecesHeld != 0
            ? llvm::formatv("rows_{0}x{1}", shape.rowsInFlight,
                            shape.piecesHeld)
                  .str()
            : std::string(shape.isVector ? "long_rows" : "long_rows_v1");
    launcher.launch(
        layout, name,
        llvm::formatv(
            "statistics of rows{0}, {1}, {2}",
            hasSums ? " and partial sums" : "", Piece::describe(shape.isVector),
            shape.piecesHeld != 0 ? "held in registers"
                                  : "read again for each round (slower)"),
        geometry.getNumTiles(), blockSize,
        shape.residentThreads.value_or(shape.maxBlockSize),
        [&](const Thread &thread) { buildRowBody(thread, geometry, shape); });
  };
  Index takesVectors = Piece::canBeVectors(layout) & any.isSmall();
  SmallVector<Variant> variants;
  for (const RowShape &shape : getHeldShapes(kernel, tiling))
    variants.push_back(
        {takesVectors & (numPieces < shape.piecesHeld * shape.maxBlockSize + 1),
         [&, shape] { launch(shape); }});
  variants.push_back({takesVectors, [&] { launch({0, 1, kMaxRowThreads}); }});
  buildFirstMatch(builder, variants,
                  [&] { launch({0, 1, kMaxRowThreads, /*isVector=*/false}); });
}
