//===- GroupKernel.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Row-wise kernels that need nothing of a whole row: those with groups or live
// rows only. As in a map, threads are numbered across all rows.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"
#include "Piece.h"

using namespace mlir;
using namespace mlir::act;

/// Both lie in one group, which halves what its statistics cost an element.
static constexpr int64_t kPiecesPerThread = 2;

namespace {
class GroupLauncher {
public:
  explicit GroupLauncher(const Layout &layout);

  Index isSmall() const {
    return max(numThreads, layout.extents.back()) < kSmallLimit;
  }
  void launch(Launcher &launcher, int64_t blockSize, bool isVector) const;

private:
  void buildBody(const Thread &thread, Index id, const Space &threads,
                 bool isVector) const;

  const Layout &layout;
  /// The threads that take one group, or else one run of neighbouring pieces.
  int64_t team = kWarpSize;
  /// The loops, with the threads of a row in place of the last.
  SmallVector<Index> extents;
  Index numThreads;
};
} // namespace

GroupLauncher::GroupLauncher(const Layout &layout)
    : layout(layout), extents(layout.extents) {
  const Kernel &kernel = *layout.kernel;
  constexpr int64_t kElementsPerThread = kPiecesPerThread * Piece::kLength;
  if (!kernel.getStatistics().empty())
    team = *kernel.getStatistics().front().group / kElementsPerThread;
  // A warp that lies in one row can leave together if that is dead.
  int64_t granule = kernel.getLiveRows() ? kWarpSize : team;
  extents.back() =
      ceilDiv(extents.back(), granule * kElementsPerThread) * granule;
  numThreads = getProduct(extents.back().getBuilder(), extents);
}

void GroupLauncher::buildBody(const Thread &thread, Index id,
                              const Space &threads, bool isVector) const {
  const Kernel &kernel = *layout.kernel;
  SmallVector<Index> coordinates = threads.delinearize(id);
  Index position = coordinates.pop_back_val();
  SmallVector<Index> row = thread.layout.locate(coordinates);
  const std::optional<LiveRows> &liveRows = kernel.getLiveRows();
  Index exists = id < numThreads;

  SmallVector<Piece, kPiecesPerThread> pieces;
  Index first = position / team * (team * kPiecesPerThread) + position % team;
  for (int64_t i : llvm::seq(kPiecesPerThread))
    pieces.emplace_back(thread.layout, isVector, row, first + i * team, exists);
  auto run = [&] {
    for (Piece &piece : pieces)
      piece.load();
    Values known(kernel.getStatistics().size());
    reduceGroups(thread.layout, pieces, known);
    for (const Piece &piece : pieces)
      piece.finish(known);
  };

  if (liveRows) {
    Index token = liveRows->tokenLoop ? coordinates[*liveRows->tokenLoop]
                                      : id.constant(0);
    return buildIf(exists,
                   [&] { buildIf(thread.layout.isLive(token, row), run); });
  }
  thread.warmUp([&] {
    for (const Piece &piece : pieces)
      piece.prefetch();
  });
  run();
}

void GroupLauncher::launch(Launcher &launcher, int64_t blockSize,
                           bool isVector) const {
  Space threads(extents, isVector ? Magnitude::Small : Magnitude::Any);
  launcher.launch(
      layout, isVector ? "groups" : "groups_v1",
      "map over groups or live rows, " + Piece::describe(isVector),
      ceilDiv(numThreads, blockSize), blockSize, [&](const Thread &thread) {
        Index id = thread.blockId * blockSize + thread.threadId;
        buildBody(thread, isVector ? id.narrow() : id, threads, isVector);
      });
}

void act::buildGroupKernels(Launcher &launcher, const Layout &layout,
                            const Tiling &tiling) {
  GroupLauncher groups(layout);
  auto launch = [&](bool isVector) {
    groups.launch(launcher, *tiling.blockSize, isVector);
  };
  buildFirstMatch(layout.extents.front().getBuilder(),
                  Variant{Piece::canBeVectors(layout) & groups.isSmall(),
                          [&] { launch(true); }},
                  [&] { launch(false); });
}
