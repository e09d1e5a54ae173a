//===- Emulator.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a GPU kernel on the host. If it has barriers, the threads of a block are
// fibres, and each runs to the next barrier in turn.
//
//===----------------------------------------------------------------------===//

#include "Emulator.h"

#include <memory>
#include <ucontext.h>

using namespace mlir::act;

/// Kernels keep nothing on the stack but spilled registers.
static constexpr size_t kStackBytes = size_t{64} * 1024;

namespace {
class Grid {
public:
  Grid(PackedFunction kernel, const actrt::Launch &launch, void **parameters);

  void runBlock(int64_t block, bool hasBarriers);
  void yield() { swapcontext(&fibres[threadId].context, &scheduler); }

  /// The first thing that went wrong.
  const char *fault = nullptr;

private:
  struct Fibre {
    ucontext_t context;
    std::unique_ptr<char[]> stack;
  };

  static void runFibre();
  void runFibres();

  PackedFunction kernel;
  int64_t blockSize;
  int64_t blockId = 0;
  int64_t threadId = 0;
  std::vector<void *> parameters;
  std::vector<Fibre> fibres;
  ucontext_t scheduler = {};
  int64_t numFinished = 0;
};
} // namespace

static thread_local Grid *currentGrid = nullptr;

Grid::Grid(PackedFunction kernel, const actrt::Launch &launch, void **given)
    : kernel(kernel), blockSize(launch.blockSize) {
  size_t count = 0;
  for (const actrt::KernelOperand &operand : launch.operands)
    count += operand.kind == actrt::KernelOperand::Kind::View
                 ? 3 + 2 * operand.view.extents.size()
                 : 1;
  parameters.assign(given, given + count);
  parameters.push_back(&blockId);
  parameters.push_back(&threadId);
}

void Grid::runFibre() {
  currentGrid->kernel(currentGrid->parameters.data());
  ++currentGrid->numFinished;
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
  numFinished = 0;
  // Odd blocks run their threads backwards, so that a missing barrier shows
  // whichever way the data flows.
  while (numFinished == 0) {
    for (int64_t turn = 0; turn < blockSize; ++turn) {
      threadId = blockId % 2 ? blockSize - 1 - turn : turn;
      swapcontext(&scheduler, &fibres[threadId].context);
    }
  }
  if (numFinished != blockSize)
    fault = "some threads of a block ended while others waited at a barrier";
}

void Grid::runBlock(int64_t block, bool hasBarriers) {
  blockId = block;
  if (hasBarriers)
    return runFibres();
  for (threadId = 0; threadId < blockSize; ++threadId)
    kernel(parameters.data());
}

void mlir::act::emulateBarrier() { currentGrid->yield(); }

void mlir::act::checkEmulatedAlignment(uint64_t address, uint64_t alignment) {
  if (address % alignment != 0)
    currentGrid->fault = "a vector access was misaligned";
}

actrt::Status mlir::act::emulateLaunch(PackedFunction kernel, bool hasBarriers,
                                       const actrt::Launch &launch,
                                       int64_t gridSize, void **parameters) {
  Grid grid(kernel, launch, parameters);
  currentGrid = &grid;
  for (int64_t block = 0; block < gridSize && !grid.fault; ++block)
    grid.runBlock(block, hasBarriers);
  currentGrid = nullptr;
  if (grid.fault)
    return actrt::Error{"in kernel " + launch.kernel + ", " + grid.fault};
  return {};
}
