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

namespace {
class GroupLauncher {
public:
  GroupLauncher(const Layout &layout, int64_t piecesPerThread);

  bool fitsWarp() const { return team <= kWarpSize; }
  Index takesVectors(int64_t mostThreads) const {
    return Piece::canBeVectors(layout) &
           (max(numThreads, layout.extents.back()) < mostThreads);
  }
  void launch(Launcher &launcher, StringRef name, int64_t blockSize,
              bool isVector) const;

private:
  void buildBody(const Thread &thread, Index id, const Space &threads,
                 bool isVector) const;

  const Layout &layout;
  int64_t piecesPerThread;
  /// The threads that take one group, or else one run of neighbouring pieces.
  int64_t team = kWarpSize;
  /// The loops, with the threads of a row in place of the last.
  SmallVector<Index> extents;
  Index numThreads;
};
} // namespace

GroupLauncher::GroupLauncher(const Layout &layout, int64_t piecesPerThread)
    : layout(layout), piecesPerThread(piecesPerThread),
      extents(layout.extents) {
  const Kernel &kernel = *layout.kernel;
  int64_t elementsPerThread = piecesPerThread * Piece::kLength;
  if (!kernel.getStatistics().empty())
    team = *kernel.getStatistics().front().group / elementsPerThread;
  // A warp that lies in one row can leave together if that is dead.
  int64_t granule = kernel.getLiveRows() ? kWarpSize : team;
  extents.back() =
      ceilDiv(extents.back(), granule * elementsPerThread) * granule;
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

  SmallVector<Piece, 2> pieces;
  Index first = position / team * (team * piecesPerThread) + position % team;
  for (int64_t i : llvm::seq(piecesPerThread))
    pieces.emplace_back(thread.layout,
                        isVector ? Piece::Mode::Vectors : Piece::Mode::Elements,
                        row, first + i * team, exists);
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

void GroupLauncher::launch(Launcher &launcher, StringRef name,
                           int64_t blockSize, bool isVector) const {
  Space threads(extents, isVector ? Magnitude::Small : Magnitude::Any);
  launcher.launch(
      layout, name,
      "map over groups or live rows, " + Piece::describe(isVector),
      ceilDiv(numThreads, blockSize), blockSize, [&](const Thread &thread) {
        Index id = thread.blockId * blockSize + thread.threadId;
        buildBody(thread, isVector ? id.narrow() : id, threads, isVector);
      });
}

void act::buildGroupKernels(Launcher &launcher, const Layout &layout,
                            const Tiling &tiling) {
  // Two pieces of one group halve what its statistics cost an element.
  GroupLauncher usual(layout, /*piecesPerThread=*/2);
  GroupLauncher spread(layout, /*piecesPerThread=*/1);
  SmallVector<Variant> variants;
  if (tiling.maySpread && spread.fitsWarp())
    variants.push_back({spread.takesVectors(2 * kResidentThreads + 1), [&] {
                          spread.launch(launcher, "spread_groups",
                                        kSpreadBlockSize,
                                        /*isVector=*/true);
                        }});
  variants.push_back({usual.takesVectors(kSmallLimit), [&] {
                        usual.launch(launcher, "groups", *tiling.blockSize,
                                     /*isVector=*/true);
                      }});
  buildFirstMatch(layout.extents.front().getBuilder(), variants, [&] {
    usual.launch(launcher, "groups_v1", *tiling.blockSize, /*isVector=*/false);
  });
}
