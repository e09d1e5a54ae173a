//===- Emulator.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a GPU kernel on the host. If its threads meet, they are fibres, and each
// warp runs to the next barrier in turn, its threads from shuffle to shuffle.
//
//===----------------------------------------------------------------------===//

#include "Emulator.h"

#include <memory>
#include <ucontext.h>

using namespace mlir::act;

/// Kernels keep nothing on the stack but spilled registers.
static constexpr size_t kStackBytes = size_t{64} * 1024;

static constexpr int64_t kWarpSize = 32;

namespace {
/// Where a fibre waits.
enum class Stop : uint8_t { Shuffle, Barrier, End };

class Grid {
public:
  Grid(PackedFunction kernel, void **parameters, int64_t blockSize)
      : kernel(kernel), parameters(parameters), blockSize(blockSize) {}

  void runBlock(int64_t block, bool threadsMeet);
  void wait(Stop stop);
  uint32_t shuffle(uint32_t bits, uint32_t sourceLane);

  /// The first thing that went wrong.
  const char *fault = nullptr;

private:
  struct Fibre {
    ucontext_t context;
    std::unique_ptr<char[]> stack;
    Stop stop = Stop::End;
    /// What it gave to the last two shuffles, since others may be one behind.
    std::array<uint32_t, 2> offered = {};
  };

  void runThread() const { kernel(parameters, blockId, threadId); }
  static void runFibre();
  void runFibres();
  Stop runWarp(int64_t first);
  /// Odd blocks run backwards, so that a missing barrier shows whichever way
  /// the data flows.
  int64_t getTurn(int64_t turn, int64_t count) const {
    return blockId % 2 ? count - 1 - turn : turn;
  }

  PackedFunction kernel;
  void **parameters;
  int64_t blockSize;
  int64_t blockId = 0;
  int64_t threadId = 0;
  std::vector<Fibre> fibres;
  ucontext_t scheduler = {};
  size_t numShuffles = 0;
};
} // namespace

static thread_local Grid *currentGrid = nullptr;

void Grid::runFibre() {
  currentGrid->runThread();
  currentGrid->fibres[currentGrid->threadId].stop = Stop::End;
}

void Grid::wait(Stop stop) {
  fibres[threadId].stop = stop;
  swapcontext(&fibres[threadId].context, &scheduler);
}

uint32_t Grid::shuffle(uint32_t bits, uint32_t sourceLane) {
  size_t slot = numShuffles % 2;
  fibres[threadId].offered[slot] = bits;
  wait(Stop::Shuffle);
  return fibres[threadId - threadId % kWarpSize + sourceLane].offered[slot];
}

Stop Grid::runWarp(int64_t first) {
  int64_t count = std::min(kWarpSize, blockSize - first);
  do {
    for (int64_t turn = 0; turn < count; ++turn) {
      threadId = first + getTurn(turn, count);
      swapcontext(&scheduler, &fibres[threadId].context);
    }
    ++numShuffles;
    for (int64_t lane = 1; lane < count; ++lane)
      if (fibres[first + lane].stop != fibres[first].stop)
        fault =
            "the threads of a warp did not all reach a barrier or a shuffle";
  } while (!fault && fibres[first].stop == Stop::Shuffle);
  return fibres[first].stop;
}

void Grid::runFibres() {
  fibres.resize(blockSize);
  for (Fibre &fibre : fibres) {
    if (!fibre.stack)
      fibre.stack.reset(new char[kStackBytes]);
    getcontext(&fibre.context);
    fibre.context.uc_stack.ss_sp = fibre.stack.get();
    fibre.context.uc_stack.ss_size = kStackBytes;
    fibre.context.uc_link = &scheduler;
    makecontext(&fibre.context, runFibre, 0);
  }
  int64_t numWarps = (blockSize + kWarpSize - 1) / kWarpSize;
  int64_t numFinished = 0;
  while (numFinished == 0 && !fault)
    for (int64_t turn = 0; turn < numWarps; ++turn)
      numFinished += runWarp(getTurn(turn, numWarps) * kWarpSize) == Stop::End;
  if (!fault && numFinished != numWarps)
    fault = "some threads of a block ended while others waited at a barrier";
}

void Grid::runBlock(int64_t block, bool threadsMeet) {
  blockId = block;
  if (threadsMeet)
    return runFibres();
  for (threadId = 0; threadId < blockSize; ++threadId)
    runThread();
}

void mlir::act::emulateBarrier() { currentGrid->wait(Stop::Barrier); }

uint32_t mlir::act::emulateShuffle(uint32_t bits, uint32_t sourceLane) {
  return currentGrid->shuffle(bits, sourceLane);
}

void mlir::act::checkEmulatedAlignment(uint64_t address, uint64_t alignment) {
  if (address % alignment != 0)
    currentGrid->fault = "a vector access was misaligned";
}

actrt::Status mlir::act::emulateLaunch(PackedFunction kernel, bool threadsMeet,
                                       const actrt::Launch &launch,
                                       actrt::Grid size, void **parameters) {
  Grid grid(kernel, parameters, size.blockSize);
  currentGrid = &grid;
  for (int64_t block = 0; block < size.numBlocks && !grid.fault; ++block)
    grid.runBlock(block, threadsMeet);
  currentGrid = nullptr;
  if (grid.fault)
    return actrt::Error{"in kernel " + launch.kernel + ", " + grid.fault};
  return {};
}
