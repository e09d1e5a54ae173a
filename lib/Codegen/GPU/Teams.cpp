//===- Teams.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which threads take which points.
//
//===----------------------------------------------------------------------===//

#include "Teams.h"

#include "Partition.h"

using namespace mlir;
using namespace mlir::act;

/// Returns whether a team is one span, whatever its size.
static bool isOneSpan(ScheduleAttr schedule) {
  return schedule.getTeam() != TeamKind::Block &&
         (schedule.getTeam() != TeamKind::Threads || schedule.getLanes() == 0);
}

/// Returns whether a team with two vectors a thread may have fewer lanes than
/// the distance between those.
static bool mayPairNeighbours(ScheduleAttr schedule) {
  return schedule.getTeam() == TeamKind::Warp && schedule.getSectionVectors();
}

Index Place::getLane() const {
  return isOneSpan(schedule) ? member : member % spanLanes;
}

Index Place::getSpanOffset(unsigned section) const {
  return (member - getLane()) *
         (schedule.getVectors(section) * schedule.getWidth());
}

Index Place::getOffsetInSpan(int64_t i, unsigned section) const {
  constexpr int64_t kDistance = ScheduleAttr::kPairDistance;
  Index lane = getLane();
  if (!schedule.takesWholeRows() || schedule.getVectors(section) == 1)
    return (lane + spanLanes * i) * schedule.getWidth();
  // In a row too short for that distance, neighbours are combined first.
  if (mayPairNeighbours(schedule))
    return select(size < kDistance, lane * 2 + i,
                  lane + (lane & -kDistance) + i * kDistance) *
           schedule.getWidth();
  return (lane + (lane & -kDistance) + spanLanes * (i - i % 2) +
          i % 2 * kDistance) *
         schedule.getWidth();
}

Teams::Teams(const Layout &layout, const ScheduledKernel &scheduled)
    : geometry(layout, scheduled), schedule(scheduled.schedule),
      hasLiveRows(scheduled.kernel.getLiveRows()) {
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  gridSize = geometry.getNumTiles();
  blockSize = Index(builder, schedule.getBlockSize());
  fits = schedule.getWideIndices() ? Index::getBool(builder, true)
                                   : geometry.isSmall();
  switch (schedule.getTeam()) {
  case TeamKind::Flat:
    fits = layout.getNumRows() == 1;
    sizeFlat();
    break;
  case TeamKind::Threads:
  case TeamKind::Warp:
    sizeAcrossBlocks(layout);
    break;
  case TeamKind::Block:
    sizeBlocks(layout);
    break;
  default:
    teamSize = Index(builder, schedule.getLanes());
  }
  if (scheduled.prefetchesForSuccessor())
    lead = countTeamsAhead(scheduled, geometry.getNumColumns());
}

void Teams::sizeFlat() {
  Index length = geometry.getNumColumns();
  teamSize = blockSize;
  Index stretch = teamSize * (schedule.getVectors() * schedule.getWidth());
  numBusy = length / stretch;
  gridSize = numBusy + ceilDiv(length % stretch, blockSize);
}

/// Returns how many units of `lanes` threads hold every section of a row.
static Index countHolders(const Layout &layout, ScheduleAttr schedule,
                          int64_t lanes) {
  Index most;
  for (unsigned section : llvm::seq(layout.kernel->getNumSections())) {
    Index needed =
        ceilDiv(layout.getLength(section),
                lanes * schedule.getVectors(section) * schedule.getWidth());
    most = most ? max(most, needed) : needed;
  }
  return most;
}

void Teams::sizeAcrossBlocks(const Layout &layout) {
  teamSize = countHolders(layout, schedule, /*lanes=*/1);
  if (schedule.getTeam() == TeamKind::Threads) {
    // A warp that lies in one row can leave together if that is dead.
    int64_t granule =
        hasLiveRows ? kWarpSize : std::max<int64_t>(schedule.getLanes(), 1);
    teamSize = ceilDiv(teamSize, granule) * granule;
  } else {
    // A thread's two vectors are a part of the order of a reduction, and the
    // lanes of a shifted row store its ends.
    constexpr int64_t kDistance = ScheduleAttr::kPairDistance;
    bool isSingle = schedule.getVectors() == 1;
    int64_t most = isSingle ? kDistance : kWarpSize;
    int64_t least = (isSingle && schedule.getAccess() != AccessKind::Shifted) ||
                            mayPairNeighbours(schedule)
                        ? 1
                        : std::max(schedule.getLanes(), kDistance);
    Index needed = teamSize;
    fits = fits & (needed < most + 1);
    log2TeamSize = needed.constant(llvm::Log2_64(most));
    teamSize = needed.constant(most);
    for (int64_t part = most / 2; part >= least; part /= 2) {
      log2TeamSize = select(needed > part, log2TeamSize,
                            needed.constant(llvm::Log2_64(part)));
      teamSize = select(needed > part, teamSize, needed.constant(part));
    }
  }
  numBusy = gridSize * teamSize;
  gridSize = ceilDiv(numBusy, blockSize);
  if (!schedule.getWideIndices())
    fits = fits & (numBusy < kSmallLimit);
  if (!log2TeamSize)
    divisor.emplace(teamSize, geometry.getMagnitude());
}

void Teams::sizeBlocks(const Layout &layout) {
  Index length = geometry.getNumColumns();
  int64_t lanes = schedule.getWarpLanes();
  Index numWarps = max(countHolders(layout, schedule, lanes), 1);
  int64_t mostWarps = schedule.getMostThreads() / kWarpSize;
  Index numBlocks = length.constant(1);
  if (schedule.getStorage() != StorageKind::Reread)
    fits = fits & (numWarps < mostWarps * schedule.getClusterSize() + 1) &
           (length < kSegmentsPerTree * kSegment + 1);
  if (schedule.getClusterSize() > 1) {
    clusterSize = numBlocks =
        min(ceilDiv(numWarps, mostWarps), schedule.getClusterSize());
    divisor.emplace(clusterSize, Magnitude::Small);
  }
  if (schedule.getMaxBlockSize() != 0)
    blockSize = min(ceilDiv(numWarps, numBlocks), mostWarps) * kWarpSize;
  teamSize = blockSize * numBlocks / (kWarpSize / lanes);
  numBusy = gridSize;
  gridSize = ceilDiv(numBusy, kWarpSize / lanes) * numBlocks;
  if (schedule.sharesWarps())
    fits = fits & (numBusy < kSmallLimit);
}

Place Teams::locate(Index blockId, Index threadId) const {
  auto fit = [&](Index index) { return geometry.fit(index); };
  Place place = {schedule,
                 {},
                 Index::getBool(blockId.getBuilder(), true),
                 fit(threadId),
                 fit(teamSize),
                 fit(teamSize),
                 blockId.constant(0),
                 threadId.narrow()};
  Index team = blockId;
  switch (schedule.getTeam()) {
  case TeamKind::Flat:
    // A grid has fewer than 2^31 blocks.
    place.exists = blockId.narrow() < numBusy;
    place.tile = geometry.getTile(blockId.constant(0));
    place.tile.columnBegin =
        blockId * teamSize * (schedule.getVectors() * schedule.getWidth());
    place.tile.columnEnd = {};
    return place;
  case TeamKind::Threads:
  case TeamKind::Warp: {
    Index id = fit(blockId * blockSize + threadId);
    place.exists = id < numBusy;
    if (getConstantIntValue(geometry.getNumTiles().getValue()) == 1 &&
        schedule.getTeam() == TeamKind::Threads)
      place.member = id;
    else if (log2TeamSize)
      std::tie(team, place.member) =
          std::pair(id >> log2TeamSize, id & (teamSize - 1));
    else
      std::tie(team, place.member) = divisor->divide(id);
    break;
  }
  case TeamKind::Block:
    place.spanLanes = blockId.constant(kWarpSize);
    if (int64_t lanes = schedule.getLanes()) {
      Index id = place.threadId;
      team = id % kWarpSize / lanes + blockId * (kWarpSize / lanes);
      place.exists = team < numBusy;
      place.member = fit(id / kWarpSize * lanes + id % lanes);
    } else if (clusterSize) {
      Index rank;
      std::tie(team, rank) = divisor->divide(blockId);
      place.member = fit(rank * blockSize + threadId);
      place.clusterSize = clusterSize.narrow();
    }
    break;
  default:
    place.rowLane = place.member / teamSize;
    place.member = place.member % teamSize;
  }
  if (schedule.getLanes() != 0)
    place.spanLanes = blockId.constant(schedule.getLanes());
  place.tile = geometry.getTile(team);
  if (lead)
    place.successor = team + lead;
  return place;
}

Place Teams::locateLeftover(ScheduleAttr single, Index blockId,
                            Index threadId) const {
  Place place = locate(blockId, threadId);
  Index beyond = blockId.narrow() - numBusy;
  place.schedule = single;
  place.exists = beyond > -1;
  place.tile.columnBegin =
      numBusy * teamSize * (schedule.getVectors() * schedule.getWidth()) +
      (beyond * teamSize).widen();
  place.tile.columnEnd = geometry.getNumColumns();
  return place;
}
