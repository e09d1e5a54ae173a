//===- Description.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts a schedule into words, for remarks.
//
//===----------------------------------------------------------------------===//

#include "Description.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;
using llvm::formatv;

static std::string describeWork(const Kernel &kernel, ScheduleAttr schedule) {
  StringRef sums;
  if (!kernel.getSums().empty())
    sums = schedule.getDirectSums() ? " and whole sums" : " and partial sums";
  switch (schedule.getTeam()) {
  case TeamKind::Flat:
    return "contiguous map";
  case TeamKind::Tile:
    return formatv("map{0} over tiles of {1} columns", sums,
                   schedule.getTileCols());
  case TeamKind::Warp:
    return formatv("statistics of rows{0}, within a warp", sums);
  case TeamKind::Block:
    if (schedule.getClusterSize() > 1)
      return formatv("statistics of rows{0}, by clusters of up to {1} blocks",
                     sums, schedule.getClusterSize());
    if (schedule.sharesWarps())
      return formatv("statistics of rows{0}, by {1} lanes of each warp", sums,
                     schedule.getLanes());
    return formatv("statistics of rows{0}", sums);
  default:
    if (kernel.hasSections())
      return "map over the sections of rows";
    return kernel.isRowWise() ? "map over groups or live rows"
                              : "map over rows";
  }
}

static std::string describeAccess(const Kernel &kernel, ScheduleAttr schedule) {
  std::string vectors =
      schedule.getWidth() == 1 || schedule.getAccess() == AccessKind::Strided
          ? std::string("single elements")
          : formatv("{0}-byte vectors",
                    std::min(schedule.getWidth() * kernel.getWidestPitch(),
                             schedule.getVectorBytes()));
  switch (schedule.getAccess()) {
  case AccessKind::Shifted:
    return vectors + " shifted into place";
  case AccessKind::Transposed:
    return vectors + " transposed in shared memory";
  case AccessKind::Strided:
    if (schedule.getWideIndices())
      return vectors + " (slower: an operand has gaps along its rows, or no "
                       "other variant suits it)";
    return vectors;
  default:
    return vectors;
  }
}

std::string act::describe(const Kernel &kernel, ScheduleAttr schedule) {
  if (schedule.getTeam() == TeamKind::Parts)
    return formatv("adds the partial sums, {0} threads a block",
                   schedule.getBlockSize());
  SmallVector<std::string> facts = {describeWork(kernel, schedule),
                                    describeAccess(kernel, schedule)};
  if (schedule.getStorage() == StorageKind::Reread)
    facts.push_back("read again for each round (slower)");
  else if (schedule.takesWholeRows())
    facts.push_back(schedule.getStorage() == StorageKind::Shared
                        ? "held in shared memory"
                        : "held in registers");
  facts.push_back(formatv("{0} a thread", schedule.getVectors()));
  if (schedule.getTileRows() > schedule.getRows())
    facts.push_back(formatv("{0} rows a tile", schedule.getTileRows()));
  if (schedule.takesWholeRows() || schedule.getTeam() == TeamKind::Tile)
    facts.push_back(formatv("{0} row(s) in flight", schedule.getRows()));
  if (schedule.getStages() > 1)
    facts.push_back(formatv("{0} stages", schedule.getStages()));
  facts.push_back(formatv("{0}{1} threads a block",
                          schedule.getBlockSize() == 0 ? "up to " : "",
                          schedule.getMostThreads()));
  return llvm::join(facts, ", ");
}
