//===- RowKernel.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Kernels whose blocks take whole rows, for the statistics of those.
//
// Thread t of n has the pieces t, t + n and so on of a row, and n depends on
// the row's length alone. So a statistic has the same bits in every kernel and
// variant. If the pieces fit in registers, a row is read once. Otherwise it is
// read again for each round of statistics, mostly from the cache, and nothing
// is stored before the last.
//
// The threads of a row are its team: a block, or for a narrow row a part of a
// warp. A team may take many rows in turn. Each thread then loads what they
// share once, and keeps the sums of its own columns.
//
//===----------------------------------------------------------------------===//

#include "RowKernel.h"

#include "Collectives.h"
#include "Piece.h"

using namespace mlir;
using namespace mlir::act;

namespace {
/// The threads that share a tile, as one of them sees it.
struct Team {
  Team(const Thread &thread, const TileGeometry &geometry,
       const RowShape &shape);

  bool isBlock;
  Index number;
  /// The last block may have more teams than there are tiles.
  Index exists;
  Index size;
  /// This thread's place.
  Index member;
};

/// Builds one variant's body.
class RowBuilder {
public:
  RowBuilder(const Thread &thread, const TileGeometry &geometry,
             const RowShape &shape)
      : thread(thread), layout(thread.layout), kernel(*layout.kernel),
        geometry(geometry), shape(shape), builder(thread.threadId.getBuilder()),
        team(thread, geometry, shape), tile(geometry.getTile(team.number)),
        id(shape.isVector ? team.member.narrow() : team.member),
        sums(kernel.getSums()) {}

  void build();

private:
  struct Row {
    Index number;
    Index exists;
    SmallVector<Index> origin;
    SmallVector<Piece, 2> pieces;
    /// The statistics so far.
    Values known;
  };
  using Rows = SmallVector<Row, 2>;

  Piece::Mode getMode() const {
    if (!shape.isVector)
      return Piece::Mode::Elements;
    // A thread of a long row reads its own part of each sum again.
    return team.isBlock && shape.piecesHeld != 0 ? Piece::Mode::PairedVectors
                                                 : Piece::Mode::Vectors;
  }

  Row getRow(const Tile &from, Index number) const;
  /// Returns the rows in flight from `first` on, with nothing loaded.
  Rows getRows(const Tile &from, Index first) const;
  void load(Rows &rows) const;
  static void prefetch(const Rows &rows);
  /// Prefetches the rows of a block that has yet to start.
  void prefetchLaterTile() const;
  /// Loads what all rows share, into `common`.
  void loadCommon();
  Index isLive(const Tile &from, const Row &row) const;

  /// Builds `body` for each of this thread's pieces of `row`, in order.
  Values
  forEachPiece(const Row &row, ValueRange state,
               function_ref<Values(const Piece &, ValueRange)> body) const;
  void reduce(Rows &rows, ArrayRef<unsigned> round) const;
  void finish(const Row &row, const Piece &piece,
              MutableArrayRef<Value> totals) const;
  void finishUnheld(const Row &row) const;
  /// Beside the sums and the next rows, there are no registers for all that the
  /// rounds computed. What the first did not need is the least to compute
  /// again.
  void forgetLateInputs(Rows &rows) const;
  /// Takes `rows` from their loads to their stores.
  void process(Rows &rows, MutableArrayRef<Value> totals) const;
  /// Processes all of the tile, and returns `totals` with its terms added.
  Values buildLoop(const Rows &first, Values totals) const;

  Index getPart(unsigned sum) const {
    return geometry.locatePart(kernel.getOperands()[sum], layout.views[sum],
                               tile, Index(), id.constant(0));
  }
  void storeParts(const Piece &piece, ArrayRef<Value> totals) const {
    for (auto [i, sum] : llvm::enumerate(sums)) {
      ArrayRef<Value> own = totals.slice(i * Piece::kLength, Piece::kLength);
      if (shape.isDirect)
        piece.storeResult(layout.views[sum], getPart(sum), own);
      else
        piece.storePart(layout.views[sum], getPart(sum), own);
    }
  }

  const Thread &thread;
  const Layout &layout;
  const Kernel &kernel;
  const TileGeometry &geometry;
  const RowShape &shape;
  ImplicitLocOpBuilder &builder;
  Team team;
  Tile tile;
  Index id;
  SmallVector<unsigned> sums;
  /// This thread's pieces of any row.
  SmallVector<Piece, 2> common;
};
} // namespace

Team::Team(const Thread &thread, const TileGeometry &geometry,
           const RowShape &shape)
    : isBlock(!shape.teamSize), number(thread.blockId),
      exists(Index::getBool(number.getBuilder(), true)), size(thread.blockSize),
      member(thread.threadId) {
  if (isBlock)
    return;
  std::tie(number, member) = shape.teamSize->divide(
      thread.blockId * thread.blockSize + thread.threadId);
  exists = number < geometry.getNumTiles();
  size = shape.teamSize->getValue();
}

Index RowBuilder::isLive(const Tile &from, const Row &row) const {
  // The position in a view with one stride of 1 is that coordinate.
  View tokens{{},
              id.constant(0),
              SmallVector<Index>(layout.extents.size(), id.constant(0))};
  if (std::optional<unsigned> loop = kernel.getLiveRows()->tokenLoop)
    tokens.strides[*loop] = id.constant(1);
  auto check = [&] {
    return Values{layout.isLive(
        geometry.locateRow(tokens, from, row.number).front(), row.origin)};
  };
  return {builder,
          buildIfElse(row.exists, check, row.exists.getValue()).front()};
}

RowBuilder::Row RowBuilder::getRow(const Tile &from, Index number) const {
  Row row = {number,
             team.exists & (number < from.rowEnd),
             geometry.locateRow(layout.views, from, number),
             {},
             Values(kernel.getStatistics().size())};
  if (kernel.getLiveRows())
    row.exists = isLive(from, row);
  for (int64_t i : llvm::seq(shape.piecesHeld))
    row.pieces.emplace_back(layout, getMode(), row.origin, id + team.size * i,
                            row.exists);
  return row;
}

RowBuilder::Rows RowBuilder::getRows(const Tile &from, Index first) const {
  return llvm::map_to_vector<2>(llvm::seq(shape.rowsInFlight), [&](int64_t i) {
    return getRow(from, first + from.bandStep * i);
  });
}

void RowBuilder::load(Rows &rows) const {
  for (Row &row : rows)
    for (Piece &piece : row.pieces)
      piece.load([&](const KernelOperand &input) {
        return geometry.variesWithRow(input);
      });
}

void RowBuilder::prefetch(const Rows &rows) {
  for (const Row &row : rows)
    for (const Piece &piece : row.pieces)
      piece.prefetch();
}

void RowBuilder::prefetchLaterTile() const {
  Index number = team.number + shape.tilesAhead;
  buildIf(number < geometry.getNumTiles(), [&] {
    Tile later = geometry.getTile(number);
    prefetch(getRows(later, later.rowBegin));
  });
}

void RowBuilder::loadCommon() {
  SmallVector<Index> origin = geometry.locateRow(layout.views, tile, Index());
  for (int64_t i : llvm::seq(shape.piecesHeld))
    common.emplace_back(layout, getMode(), origin, id + team.size * i,
                        team.exists);
  auto isCommon = [&](const KernelOperand &input) {
    return !geometry.variesWithRow(input);
  };
  // A sample's own inputs are not in the cache yet, and to spare registers
  // ptxas may hold their loads back until the rows have arrived. One block
  // asks for them, since many would queue for the same lines.
  buildIf((geometry.getNumMatrices() > 1) & (tile.rowTile == 0), [&] {
    for (const Piece &piece : common)
      piece.prefetch([&](const KernelOperand &input) {
        return isCommon(input) && geometry.variesWithMatrix(input);
      });
  });
  for (Piece &piece : common)
    piece.load(isCommon);
}

Values RowBuilder::forEachPiece(
    const Row &row, ValueRange initial,
    function_ref<Values(const Piece &, ValueRange)> body) const {
  if (shape.piecesHeld == 0) {
    // Every thread makes every trip, since there may be shuffles inside.
    Index zero = shape.isVector ? id.constant(0).narrow() : id.constant(0);
    return buildFor(zero, ceilDiv(layout.extents.back(), Piece::kLength),
                    team.size, initial, [&](Index first, ValueRange state) {
                      Piece piece(layout, getMode(), row.origin, first + id,
                                  row.exists);
                      piece.load();
                      return body(piece, state);
                    });
  }
  Values state(initial);
  for (const Piece &piece : row.pieces)
    state = body(piece, state);
  return state;
}

void RowBuilder::reduce(Rows &rows, ArrayRef<unsigned> round) const {
  ArrayRef<Statistic> statistics = kernel.getStatistics();
  Values zeros = llvm::map_to_vector(round, [&](unsigned i) {
    return buildZero(builder, statistics[i].term.getType());
  });
  BlockReduction reduction(thread);
  Values results;
  for (const Row &row : rows) {
    Values own =
        forEachPiece(row, zeros, [&](const Piece &piece, ValueRange totals) {
          return piece.accumulate(round, row.known, totals);
        });
    for (auto [i, value] : llvm::zip_equal(round, own)) {
      if (team.isBlock)
        reduction.add(value, statistics[i].isMaximum);
      else
        results.push_back(
            reduceAcross(value, statistics[i].isMaximum, team.size));
    }
  }
  if (team.isBlock)
    results = reduction.finish();
  auto *result = results.begin();
  for (Row &row : rows)
    for (unsigned i : round)
      row.known[i] = *result++;
}

void RowBuilder::finish(const Row &row, const Piece &piece,
                        MutableArrayRef<Value> totals) const {
  Values known = row.known;
  reduceGroups(layout, piece, known);
  piece.finish(known, totals);
}

void RowBuilder::finishUnheld(const Row &row) const {
  forEachPiece(row, {}, [&](const Piece &piece, ValueRange) {
    // Without registers for them, the sums stay in the block's part.
    Values totals;
    for (unsigned sum : sums)
      totals.append(piece.loadPart(layout.views[sum], getPart(sum),
                                   row.number > tile.rowBegin));
    finish(row, piece, totals);
    storeParts(piece, totals);
    return Values();
  });
}

void RowBuilder::forgetLateInputs(Rows &rows) const {
  unsigned first = kernel.getRounds().front().back();
  SmallVector<unsigned> late =
      llvm::filter_to_vector(llvm::seq(kernel.getNumInputs()), [&](unsigned i) {
        return geometry.variesWithRow(kernel.getOperands()[i]) &&
               !kernel.needsInput(first, i);
      });
  for (Row &row : rows)
    for (Piece &piece : row.pieces)
      piece.forget(late, team.size.narrow() > 0);
}

void RowBuilder::process(Rows &rows, MutableArrayRef<Value> totals) const {
  for (Row &row : rows)
    for (auto [piece, shared] : llvm::zip_equal(row.pieces, common))
      piece.share(shared);
  for (auto [i, round] : llvm::enumerate(kernel.getRounds())) {
    reduce(rows, round);
    // Halfway through a trip, the next one's loads have mostly arrived.
    if (shape.prefetchesTrips && i == kernel.getRounds().size() / 2)
      prefetch(getRows(tile, rows.front().number +
                                 tile.bandStep * (2 * shape.rowsInFlight)));
  }
  if (shape.loops && !sums.empty() && !kernel.getRounds().empty())
    forgetLateInputs(rows);

  // In this order, what the rows share is in registers for one piece at a time.
  size_t numTotals = sums.size() * Piece::kLength;
  for (int64_t i : llvm::seq(shape.piecesHeld))
    for (const Row &row : rows)
      finish(row, row.pieces[i], totals.slice(i * numTotals, numTotals));
  for (const Row &row : rows) {
    if (shape.piecesHeld == 0)
      finishUnheld(row);
    buildIf(row.exists & (id == 0), [&] {
      layout.storeSummaries(
          /*ofGroups=*/false, row.known,
          SmallVector<Position>(row.origin.begin(), row.origin.end()));
    });
  }
}

Values RowBuilder::buildLoop(const Rows &first, Values totals) const {
  // Few threads fit, so each asks for its next rows before it starts on these.
  auto appendLoaded = [](const Rows &rows, Values &state) {
    for (const Row &row : rows)
      for (const Piece &piece : row.pieces)
        piece.appendLoaded(state);
  };
  size_t numTotals = totals.size();
  appendLoaded(first, totals);

  Index step = tile.bandStep * shape.rowsInFlight;
  // The teams of a warp make the same trips, for the sake of their shuffles.
  Index offset = team.isBlock ? step.constant(0) : tile.rowBegin;
  auto makeTrip = [&](Index trip, ValueRange state) {
    Rows next = getRows(tile, trip + offset + step);
    load(next);
    Rows rows = getRows(tile, trip + offset);
    ValueRange loaded = state.drop_front(numTotals);
    for (auto [row, like] : llvm::zip_equal(rows, next))
      for (auto [piece, model] : llvm::zip_equal(row.pieces, like.pieces))
        loaded = piece.takeLoaded(model, loaded);

    Values updated(state.take_front(numTotals));
    process(rows, updated);
    // Otherwise, each round's barrier guards the other rounds' shared memory.
    if (team.isBlock && kernel.getRounds().size() == 1)
      gpu::BarrierOp::create(builder);
    appendLoaded(next, updated);
    return updated;
  };
  totals =
      buildFor(tile.rowBegin - offset, tile.rowEnd, step, totals, makeTrip);
  totals.truncate(numTotals);
  return totals;
}

void RowBuilder::build() {
  Rows rows = getRows(tile, tile.rowBegin);
  auto run = [&] {
    loadCommon();
    load(rows);
    if (shape.tilesAhead)
      prefetchLaterTile();
    Values totals;
    for (int64_t piece = 0; piece < shape.piecesHeld; ++piece)
      for (unsigned sum : sums)
        totals.append(
            Piece::kLength,
            buildZero(builder, kernel.getOperands()[sum].getElementType()));
    if (shape.loops)
      totals = buildLoop(rows, totals);
    else
      process(rows, totals);
    for (auto [i, piece] : llvm::enumerate(common))
      storeParts(piece,
                 ArrayRef(totals).drop_front(i * sums.size() * Piece::kLength));
  };
  if (const std::optional<LiveRows> &live = kernel.getLiveRows()) {
    if (!team.isBlock)
      return run();
    // If the first of an expert's rows is dead, so are the others. With one
    // token, a block's rows may be those of several experts.
    Index isAnyLive = rows.front().exists;
    if (!live->tokenLoop)
      for (const Row &row : llvm::drop_begin(rows))
        isAnyLive = isAnyLive | row.exists;
    return buildIf(isAnyLive, run);
  }
  thread.warmUp([&] { prefetch(rows); });
  run();
}

void act::buildRowBody(const Thread &thread, const TileGeometry &geometry,
                       const RowShape &shape) {
  RowBuilder(thread, geometry, shape).build();
}
