//===- Emitter.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the body of a GPU function as a schedule says.
//
// Every kernel is the same loop. A thread asks for its vectors of some rows,
// takes part in each round of statistics, computes and stores the outputs, and
// adds to its totals of the sums. A map has one row and no round, a norm no
// sum, and so on.
//
// Only accesses are guarded where threads meet. A vector outside the tensor
// then computes on undefined values, which go nowhere.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

#include "ColumnSums.h"
#include "Loader.h"
#include "Staging.h"
#include "Statistics.h"
#include "SumsWithinRows.h"
#include "VectorAccess.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

namespace {
/// Builds a thread's work on the columns of its tile from `begin` on.
class Emitter {
public:
  Emitter(const Thread &thread, Index begin)
      : thread(thread), kernel(thread.kernel), schedule(thread.schedule),
        place(thread.place), tile(place.tile), builder(thread.builder),
        begin(begin), any(getRow(Index())), loader(thread, any), sums(thread) {}

  void build();

  /// The two halves of `build`, for a thread that has one row. In the second,
  /// that row is known to exist.
  Rows load();
  void finishExisting(Rows rows);

private:
  Index isLive(const Row &row) const;
  Row getRow(Index number) const;
  /// Returns the rows in flight from `first` on, with nothing loaded.
  Rows getRows(Index first, Index stage) const;
  void forgetLateInputs(Rows &rows) const;
  void finishVectors(const Row &row, int64_t first,
                     ArrayRef<Values> invariants);
  void finishRows(const Rows &rows);
  void storeResults(Rows &rows);
  /// Takes `rows` from their inputs to their stores.
  void process(const Rows &rows, Index parity);
  void buildLoop();
  void prefetchInvariants() const;
  void prefetchForSuccessor() const;

  const Thread &thread;
  const Kernel &kernel;
  ScheduleAttr schedule;
  const Place &place;
  const Tile &tile;
  ImplicitLocOpBuilder &builder;
  Index begin;
  Row any;
  Loader loader;
  ColumnSums sums;
};
} // namespace

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

Index Emitter::isLive(const Row &row) const {
  // The position in a view with one stride of 1 is that coordinate.
  Index zero = begin.constant(0);
  View tokens{{}, zero, SmallVector<Index>(kernel.getNumLoops(), zero)};
  if (std::optional<unsigned> loop = kernel.getLiveRows()->tokenLoop)
    tokens.strides[*loop] = zero.constant(1);
  auto check = [&] {
    return Values{thread.layout.isLive(
        thread.geometry.locateRow(tokens, tile, row.number).front(),
        row.origin)};
  };
  return {builder,
          buildIfElse(row.exists, check, row.exists.getValue()).front()};
}

Row Emitter::getRow(Index number) const {
  Row row = {number, place.exists,
             thread.geometry.locateRow(thread.layout.views, tile, number),
             begin, tile.columnEnd};
  row.slot = begin.constant(0);
  row.known.resize(kernel.getKnown().size());
  if (number) {
    row.exists = row.exists & (number < tile.rowEnd);
    row.end = thread.geometry.getRowEnd(tile, number);
    if (kernel.getLiveRows())
      row.exists = isLive(row);
  }
  thread.placeVectors(row, begin);
  return row;
}

Rows Emitter::getRows(Index first, Index stage) const {
  return llvm::map_to_vector<2>(llvm::seq(schedule.getRows()), [&](int64_t i) {
    Row row = getRow(first + tile.bandStep * i);
    row.slot = stage * schedule.getRows() + i;
    return row;
  });
}

/// Beside the sums and the next rows, there are no registers for all that the
/// rounds computed. What the first did not need is the least to compute again,
/// so this hides from the optimiser that those inputs are what they were.
void Emitter::forgetLateInputs(Rows &rows) const {
  const Round &first = kernel.getPhases().front().rounds.front();
  Value always = place.size.narrow() > 0;
  for (unsigned i : llvm::seq(kernel.getNumInputs())) {
    if (kernel.needsInput(kernel.getStatistics()[first.back()].term, i))
      continue;
    for (Row &row : rows)
      for (Vector &vector : row.vectors)
        if (Value &input = vector.inputs[i])
          input = arith::SelectOp::create(builder, always, input,
                                          buildZero(builder, input.getType()));
  }
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

void Emitter::finishVectors(const Row &row, int64_t first,
                            ArrayRef<Values> invariants) {
  SmallVector<Values, 2> inputs;
  for (auto [i, shared] : llvm::enumerate(invariants))
    inputs.push_back(loader.getInputs(row, first + i, shared));
  SmallVector<Values> known = reduceGroups(thread, row, first, inputs);
  unsigned section = row.vectors[first].section;
  SmallVector<SmallVector<Values>, 2> results(inputs.size());
  auto evaluate = [&](size_t i) -> ArrayRef<Values> {
    if (results[i].empty())
      results[i] = kernel.evaluate(
          builder,
          unpack(thread, row, row.vectors[first + i], inputs[i], known[i]),
          kernel.getResults(section));
    return results[i];
  };

  SmallVector<size_t> unexchanged;
  for (auto [i, output] : llvm::enumerate(kernel.getOperands())) {
    if (output.role != Role::Output || thread.getLength(output) == 0 ||
        !output.isIn(section))
      continue;
    if (!thread.isExchanged(output)) {
      unexchanged.push_back(i);
      continue;
    }
    Values vectors;
    for (size_t k : llvm::seq(inputs.size()))
      vectors.push_back(pack(builder, gather(thread, i, evaluate(k))));
    storeByExchange(thread, row, i, row.origin[i], first, vectors);
  }

  SmallVector<unsigned> groups = kernel.getGroupStatistics(section);
  // Outside the guards, the vectors and summaries of a group share its scale.
  if (!groups.empty())
    for (size_t k : llvm::seq(inputs.size()))
      (void)evaluate(k);
  for (size_t k : llvm::seq(inputs.size())) {
    const Vector &vector = row.vectors[first + k];
    MutableArrayRef<Value> totals = sums.getTotals(first + k);
    auto finish = [&] {
      for (size_t i : unexchanged) {
        Values elements = gather(thread, i, evaluate(k));
        if (thread.getOperand(i).isPacked()) {
          storePacked(thread, row, i, vector, elements);
          continue;
        }
        Position start = locate(thread, row, i, vector.column);
        storeElements(
            thread, vector, thread.layout.views[i],
            [&](Index lane) {
              return advance(thread, row, i, vector, start, lane);
            },
            elements);
      }
      return sums.add(vector, totals, evaluate(k));
    };
    llvm::copy(buildIfElse(vector.isInside, finish, ArrayRef<Value>(totals)),
               totals.begin());
    if (groups.empty() || (k != 0 && known[k] == known[0]))
      continue;
    int64_t group = *kernel.getStatistics()[groups.front()].group;
    buildIf(vector.isInside & (vector.column % group == 0), [&] {
      thread.layout.storeSummaries(
          section, known[k],
          llvm::map_to_vector(
              llvm::seq(row.origin.size()),
              [&](size_t i) { return locate(thread, row, i, vector.column); }),
          ArrayRef(unpack(thread, row, vector, inputs[k], known[k]).front())
              .take_front(kernel.getNumInputs()));
    });
  }
}

void Emitter::finishRows(const Rows &rows) {
  // Threads that meet do so once for two vectors.
  bool threadsMeet =
      !kernel.getGroupStatistics().empty() ||
      llvm::any_of(kernel.getOperands(), [&](const KernelOperand &operand) {
        return operand.role == Role::Output && thread.isExchanged(operand);
      });
  int64_t step = threadsMeet ? 2 : 1;
  auto finish = [&](ArrayRef<Row> some) {
    // In this order, few of the invariants are in registers at a time.
    int64_t end = 0;
    for (unsigned section : llvm::seq(kernel.getNumSections())) {
      int64_t first = std::exchange(end, end + schedule.getVectors(section));
      for (; first < end && kernel.writesColumns(section); first += step) {
        SmallVector<Values> invariants = llvm::map_to_vector(
            llvm::seq(first, std::min(first + step, end)),
            [&](int64_t i) { return loader.getInvariants(i); });
        for (const Row &row : some)
          finishVectors(row, first, invariants);
      }
    }
  };
  if (!sums.keepsRows())
    return finish(rows);
  for (const Row &row : rows) {
    finish(row);
    sums.storeRow(row);
  }
}

void Emitter::storeResults(Rows &rows) {
  bool hasRounds = !kernel.getPhases().empty();
  if (kernel.sumsWithinRows())
    sumWithinRow(thread, rows.front());
  if (thread.rereads()) {
    // Without registers for them, the sums stay in the team's part.
    if (llvm::any_of(llvm::seq(kernel.getNumSections()), [&](unsigned section) {
          return kernel.writesColumns(section);
        }))
      loader.reread(rows.front(), begin, tile.columnEnd, [&](Rows &stretch) {
        sums.reload(stretch.front());
        finishRows(stretch);
        sums.storeParts(stretch.front());
      });
  } else {
    if (schedule.getStages() > 1 && !sums.totals.empty() && hasRounds)
      forgetLateInputs(rows);
    finishRows(rows);
  }
  // A summary may overwrite an input, and so comes last.
  if (hasRounds)
    for (const Row &row : rows)
      buildIf(row.exists & (place.member == 0), [&] {
        thread.layout.storeSummaries(
            std::nullopt, row.known,
            SmallVector<Position>(row.origin.begin(), row.origin.end()));
      });
}

void Emitter::process(const Rows &rows, Index parity) {
  Values before = sums.totals;
  sums.totals = reduceRows(thread, loader, rows, parity, [&](Rows &reduced) {
    sums.totals = before;
    storeResults(reduced);
    return sums.totals;
  });
}

//===----------------------------------------------------------------------===//
// The loop over rows
//===----------------------------------------------------------------------===//

/// Returns the places of the inputs of `rows` that are in registers, given that
/// those of `like` are.
static SmallVector<Value *> findLoaded(Rows &rows, const Rows &like) {
  SmallVector<Value *> places;
  for (auto [row, model] : llvm::zip_equal(rows, like))
    for (auto [vector, other] : llvm::zip_equal(row.vectors, model.vectors))
      for (auto [input, loaded] : llvm::zip_equal(vector.inputs, other.inputs))
        if (loaded)
          places.push_back(&input);
  return places;
}

void Emitter::buildLoop() {
  Index first = tile.rowBegin + place.rowLane;
  Index step = tile.bandStep * schedule.getRows();
  int64_t numAhead = schedule.getStages() - 1;
  bool isStaged = schedule.getAsyncCopy() && !thread.rereads();
  bool carriesInputs = numAhead != 0 && !isStaged;

  Index zero = place.threadId.constant(0).narrow();
  Values state = {zero, zero};
  auto carry = [](Rows &rows, Values &values) {
    for (Value *input : findLoaded(rows, rows))
      values.push_back(*input);
  };
  if (!thread.rereads())
    state.append(sums.totals);
  bool holdsInvariants = isStaged || carriesInputs || thread.prefetchesInLoop();
  if (holdsInvariants)
    loader.requestInvariants();
  for (int64_t stage : llvm::seq(numAhead)) {
    Rows rows = getRows(first + step * stage, zero + stage);
    loader.request(rows);
    carry(rows, state);
  }
  loader.receiveInvariants(numAhead);
  if (place.clusterSize)
    waitForCluster(builder);

  auto iterate = [&](Index offset, ValueRange values) {
    Index stage(builder, values[0]), parity(builder, values[1]);
    size_t numTotals = thread.rereads() ? 0 : sums.totals.size();
    llvm::copy(values.slice(2, numTotals), sums.totals.begin());
    Rows rows = getRows(first + offset, stage);
    Rows ahead;
    if (numAhead != 0) {
      ahead = getRows(first + offset + step * numAhead,
                      select(stage == 0, zero + numAhead, stage - 1));
      loader.request(ahead);
      for (auto [input, value] : llvm::zip_equal(
               findLoaded(rows, ahead), values.drop_front(2 + numTotals)))
        *input = value;
    } else if (!thread.rereads()) {
      // Before the loop, a thread would wait for these before it asked for its
      // first rows.
      if (!holdsInvariants)
        loader.requestInvariants();
      loader.request(rows);
      if (thread.prefetchesInLoop())
        loader.prefetch(getRows(first + offset + step, stage));
    }
    if (isStaged)
      loader.receive(rows, numAhead);
    process(rows, thread.shared.alternatesRowCells ? parity : zero);

    Values next = {select(stage == numAhead, zero, stage + 1),
                   (zero + 1) - parity};
    llvm::append_range(next, ArrayRef(sums.totals).take_front(numTotals));
    carry(ahead, next);
    return next;
  };
  // The teams of a warp make the same iterations, for the sake of its shuffles.
  Index count = schedule.sharesWarps() ? thread.geometry.getMostTileRows()
                                       : tile.rowEnd - tile.rowBegin;
  state = buildFor(thread.geometry.fit(begin.constant(0)), count, step, state,
                   iterate);
  if (!thread.rereads())
    llvm::copy(ArrayRef(state).slice(2, sums.totals.size()),
               sums.totals.begin());
}

/// A matrix's invariants are not in the cache yet, and are loaded late, one
/// after another. One team asks for them, since many would queue for the lines.
void Emitter::prefetchInvariants() const {
  buildIf(tile.rowTile == 0, [&] { loader.prefetchInvariants(); });
}

void Emitter::prefetchForSuccessor() const {
  Place later = place;
  later.tile = thread.geometry.getTile(place.successor);
  // The successor's number may have wrapped.
  later.exists = place.successor - thread.geometry.getNumTiles() < 0;
  buildIf(later.exists, [&] {
    Thread successor(thread.layout, thread.geometry, later);
    Emitter emitter(successor, begin);
    emitter.prefetchInvariants();
    loader.prefetch(emitter.getRows(later.tile.rowBegin, any.slot));
  });
}

Rows Emitter::load() {
  Rows rows = getRows(tile.rowBegin + place.rowLane, begin.constant(0));
  loader.request(rows);
  return rows;
}

void Emitter::finishExisting(Rows rows) {
  for (Vector &vector : rows.front().vectors)
    vector.isInside = Index::getBool(builder, true);
  finishRows(rows);
}

void Emitter::build() {
  Rows rows;
  auto run = [&] {
    // No block may write to another's memory before that one has started.
    if (place.clusterSize)
      arriveInCluster(builder, /*releases=*/false);
    if (schedule.loopsOverRows()) {
      buildLoop();
    } else {
      if (!thread.rereads()) {
        loader.requestInvariants();
        loader.request(rows);
        if (schedule.getTeam() == TeamKind::Block &&
            (place.successor ||
             schedule.getInvariants() == StorageKind::Reread))
          prefetchInvariants();
        if (place.successor)
          prefetchForSuccessor();
        loader.receiveInvariants(/*numPending=*/1);
        loader.receive(rows);
      }
      if (place.clusterSize)
        waitForCluster(builder);
      process(rows, begin.constant(0));
    }
    if (!thread.rereads())
      sums.storeParts(any);
  };
  if (schedule.loopsOverRows())
    return run();

  // Where whole warps agree, they skip dead rows.
  rows = getRows(tile.rowBegin + place.rowLane, begin.constant(0));
  if (!kernel.getLiveRows() || !kernel.getSums().empty() ||
      schedule.sharesWarps() || schedule.getTeam() == TeamKind::Tile)
    return run();
  Index isAnyLive = rows.front().exists;
  for (const Row &row : llvm::drop_begin(rows))
    isAnyLive = isAnyLive | row.exists;
  buildIf(isAnyLive, run);
}

static void emitFlat(const Thread &thread, const Teams &teams, Index blockId,
                     Index threadId) {
  // The loads have a condition of their own. In one basic block with their
  // uses, ptxas would spare registers by making them one after another.
  Emitter whole(thread, thread.place.tile.columnBegin);
  Rows rows = whole.load();

  Schedule single = {TeamKind::Threads, AccessKind::Strided};
  single.blockSize = thread.schedule.getBlockSize();
  Place place = teams.locateLeftover(single.get(thread.builder.getContext()),
                                     blockId, threadId);
  Index isLeftover =
      std::exchange(place.exists, Index::getBool(thread.builder, true));
  buildFirstMatch({{negate(isLeftover), [&] { whole.finishExisting(rows); }},
                   {place.exists, [&] {
                      Thread leftover(thread.layout, thread.geometry, place);
                      Emitter(leftover, place.tile.columnBegin).build();
                    }}});
}

void act::emitKernel(const Layout &layout, const Teams &teams, Index blockId,
                     Index threadId) {
  Thread thread(layout, teams.geometry, teams.locate(blockId, threadId));
  ScheduleAttr schedule = thread.schedule;
  const Tile &tile = thread.place.tile;
  if (schedule.getTeam() == TeamKind::Flat)
    return emitFlat(thread, teams, blockId, threadId);
  int64_t strip =
      schedule.getLanes() * schedule.getVectors() * schedule.getWidth();
  if (schedule.getTileCols() <= strip)
    return Emitter(thread, tile.columnBegin).build();
  buildFor(tile.columnBegin, tile.columnEnd, blockId.constant(strip),
           [&](Index begin) { Emitter(thread, begin).build(); });
}
