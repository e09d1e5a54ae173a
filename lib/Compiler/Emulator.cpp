//===- Emulator.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a GPU kernel on the host. If its threads meet, they are fibres. Each
// block of a cluster then runs to the next barrier of the cluster in turn, each
// of its warps to the next barrier, and their threads from shuffle to shuffle.
//
//===----------------------------------------------------------------------===//

#include "Emulator.h"

#include <cstring>
#include <deque>
#include <memory>
#include <ucontext.h>

using namespace mlir::act;

/// Kernels keep nothing on the stack but spilled registers.
static constexpr size_t kStackBytes = size_t{64} * 1024;

static constexpr int64_t kWarpSize = 32;

/// A byte of NaN, in any float type.
static constexpr int kPoison = 0xff;

namespace {
/// Where a fibre waits.
enum class Stop : uint8_t { Shuffle, Barrier, ClusterBarrier, End };

struct Copy {
  char *target;
  const char *source;
  uint64_t bytes;
  uint64_t sourceBytes;
  /// How many groups its thread had closed before it.
  uint64_t group;
};

struct Fibre {
  ucontext_t context;
  std::unique_ptr<char[]> stack;
  Stop stop = Stop::End;
  /// What it gave to the last two shuffles, since others may be one behind.
  std::array<uint32_t, 2> offered = {};
  std::deque<Copy> copies;
  uint64_t numGroups = 0;
};

/// One cluster at a time.
struct Grid {
  Grid(PackedFunction kernel, void **parameters, actrt::Grid size)
      : kernel(kernel), parameters(parameters), size(size) {}

  actrt::Status allocateSharedMemory();
  void runCluster(int64_t first, bool threadsMeet);
  void wait(Stop stop);
  Fibre &getFibre(int64_t thread) {
    return fibres[rank * size.blockSize + thread];
  }

  void runThread() const { kernel(parameters, firstBlock + rank, threadId); }
  static void runFibre();
  /// Runs each of `count` with `step`, which returns where that one stopped,
  /// until they are not all at `inner`.
  template <typename Step>
  Stop runTogether(int64_t count, Stop inner, const char *disagreement,
                   Step step);
  Stop runWarp(int64_t first);
  Stop runBlock();

  PackedFunction kernel;
  void **parameters;
  actrt::Grid size;
  std::unique_ptr<actrt::Device> device = actrt::createEmulatedDevice();
  std::vector<actrt::Allocation> sharedMemory;
  std::vector<Fibre> fibres;
  ucontext_t scheduler = {};
  int64_t firstBlock = 0;
  int64_t rank = 0;
  int64_t threadId = 0;
  size_t numShuffles = 0;
  /// The first thing that went wrong.
  const char *fault = nullptr;
};
} // namespace

static thread_local Grid *grid = nullptr;

actrt::Status Grid::allocateSharedMemory() {
  for (int64_t block = 0; block < size.clusterSize; ++block) {
    actrt::Result<actrt::Allocation> memory =
        device->allocate(size.sharedBytes);
    if (!memory.ok())
      return memory.error();
    sharedMemory.push_back(std::move(*memory));
  }
  return {};
}

void Grid::runFibre() {
  grid->runThread();
  grid->getFibre(grid->threadId).stop = Stop::End;
}

void Grid::wait(Stop stop) {
  getFibre(threadId).stop = stop;
  swapcontext(&getFibre(threadId).context, &scheduler);
}

template <typename Step>
Stop Grid::runTogether(int64_t count, Stop inner, const char *disagreement,
                       Step step) {
  // Odd clusters run backwards, so that a missing barrier shows whichever way
  // the data flows.
  bool isBackwards = firstBlock / size.clusterSize % 2 != 0;
  Stop stop = inner;
  while (stop == inner && !fault) {
    for (int64_t turn = 0; turn < count && !fault; ++turn) {
      Stop own = step(isBackwards ? count - 1 - turn : turn);
      if (turn != 0 && own != stop && !fault)
        fault = disagreement;
      stop = own;
    }
    numShuffles += inner == Stop::Shuffle;
  }
  return stop;
}

Stop Grid::runWarp(int64_t first) {
  return runTogether(
      std::min(kWarpSize, size.blockSize - first), Stop::Shuffle,
      "the threads of a warp did not all reach a barrier or a shuffle",
      [&](int64_t lane) {
        threadId = first + lane;
        swapcontext(&scheduler, &getFibre(threadId).context);
        return getFibre(threadId).stop;
      });
}

Stop Grid::runBlock() {
  return runTogether(
      (size.blockSize + kWarpSize - 1) / kWarpSize, Stop::Barrier,
      "some threads of a block ended while others waited at a barrier",
      [&](int64_t warp) { return runWarp(warp * kWarpSize); });
}

void Grid::runCluster(int64_t first, bool threadsMeet) {
  firstBlock = first;
  for (const actrt::Allocation &memory : sharedMemory)
    std::memset(memory.get(), kPoison, size.sharedBytes);
  if (!threadsMeet) {
    for (rank = 0; rank < size.clusterSize; ++rank)
      for (threadId = 0; threadId < size.blockSize; ++threadId)
        runThread();
    return;
  }

  fibres.resize(size.clusterSize * size.blockSize);
  for (Fibre &fibre : fibres) {
    if (!fibre.stack)
      fibre.stack.reset(new char[kStackBytes]);
    getcontext(&fibre.context);
    fibre.context.uc_stack.ss_sp = fibre.stack.get();
    fibre.context.uc_stack.ss_size = kStackBytes;
    fibre.context.uc_link = &scheduler;
    makecontext(&fibre.context, runFibre, 0);
  }
  runTogether(size.clusterSize, Stop::ClusterBarrier,
              "some blocks of a cluster ended while others waited for them",
              [&](int64_t block) {
                rank = block;
                return runBlock();
              });
  for (const Fibre &fibre : fibres)
    if (!fibre.copies.empty() && !fault)
      fault = "a thread ended before its copies did";
}

void emulator::barrier() { grid->wait(Stop::Barrier); }

void emulator::clusterBarrier() { grid->wait(Stop::ClusterBarrier); }

uint32_t emulator::shuffle(uint32_t bits, uint32_t sourceLane) {
  size_t slot = grid->numShuffles % 2;
  int64_t thread = grid->threadId;
  grid->getFibre(thread).offered[slot] = bits;
  grid->wait(Stop::Shuffle);
  return grid->getFibre(thread - thread % kWarpSize + sourceLane).offered[slot];
}

void emulator::checkAlignment(uint64_t address, uint64_t alignment) {
  if (address % alignment != 0)
    grid->fault = "a vector access was misaligned";
}

char *emulator::getSharedMemory() {
  return static_cast<char *>(grid->sharedMemory[grid->rank].get());
}

char *emulator::mapShared(char *address, uint32_t rank) {
  if (rank >= grid->size.clusterSize) {
    grid->fault = "a thread wrote to a block outside its cluster";
    return address;
  }
  return static_cast<char *>(grid->sharedMemory[rank].get()) +
         (address - getSharedMemory());
}

void emulator::copy(char *target, const char *source, uint64_t bytes,
                    uint64_t sourceBytes) {
  checkAlignment(reinterpret_cast<uintptr_t>(target), bytes);
  checkAlignment(reinterpret_cast<uintptr_t>(source), bytes);
  if (sourceBytes > bytes) {
    grid->fault = "a copy had more to read than to write";
    return;
  }
  std::memset(target, kPoison, bytes);
  Fibre &fibre = grid->getFibre(grid->threadId);
  fibre.copies.push_back({target, source, bytes, sourceBytes, fibre.numGroups});
}

void emulator::commit() { ++grid->getFibre(grid->threadId).numGroups; }

void emulator::wait(uint64_t numPending) {
  Fibre &fibre = grid->getFibre(grid->threadId);
  for (std::deque<Copy> &copies = fibre.copies;
       !copies.empty() && copies.front().group + numPending < fibre.numGroups;
       copies.pop_front()) {
    const Copy &copy = copies.front();
    std::memset(copy.target, 0, copy.bytes);
    std::memcpy(copy.target, copy.source, copy.sourceBytes);
  }
}

actrt::Status mlir::act::emulateLaunch(PackedFunction kernel, bool threadsMeet,
                                       const actrt::Launch &launch,
                                       actrt::Grid size, void **parameters) {
  Grid own(kernel, parameters, size);
  if (actrt::Status status = own.allocateSharedMemory(); !status.ok())
    return status;
  grid = &own;
  for (int64_t block = 0; block < size.numBlocks && !own.fault;
       block += size.clusterSize)
    own.runCluster(block, threadsMeet);
  grid = nullptr;
  if (own.fault)
    return actrt::Error{"in kernel " + launch.kernel + ", " + own.fault};
  return {};
}
