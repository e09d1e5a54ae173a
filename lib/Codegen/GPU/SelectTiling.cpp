//===- SelectTiling.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Chooses the tiling of each kernel from its sums and its element sizes.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Layout.h"
#include "Tiling.h"
#include "act/Codegen/Passes.h"

namespace mlir::act {
#define GEN_PASS_DEF_SELECTTILINGPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

double act::getOpsPerByte(const Kernel &kernel) {
  int64_t bytes = 0;
  for (const KernelOperand &operand : kernel.getOperands())
    bytes += operand.usesAllLoops() ? operand.getElementBytes() : 0;
  size_t numOps = kernel.getOp().getBody()->getOperations().size();
  return static_cast<double>(numOps) /
         static_cast<double>(std::max<int64_t>(bytes, 1));
}

/// Returns the rows that a thread of a row kernel has the registers for.
static int64_t chooseRowsInFlight(const Kernel &kernel) {
  int64_t bytes = kernel.getFullInputBytes();
  // A kernel with sums runs on fewer threads, with more registers each. A third
  // round takes those too.
  bool hasMore = !kernel.getSums().empty() && kernel.getRounds().size() < 3;
  return bytes <= (hasMore ? 4 : 2) ? 2 : 1;
}

/// Returns the vectors that a thread has in flight for each operand.
static int64_t chooseUnroll(const Kernel &kernel) {
  // With one vector a thread, too little is in flight while the threads
  // compute. More than two take registers that other blocks could use, as two
  // do beside sums and a long formula.
  if (!kernel.getSums().empty())
    return getOpsPerByte(kernel) > kHeavyOpsPerByte ? 1 : 2;
  // A still longer one on a single f32 is bound by its instructions, and a
  // third vector shares those that a thread spends on itself.
  int64_t bytes = kernel.getFullInputBytes();
  bool isBound = bytes == 4 && kernel.getWidestPitch() == 4 &&
                 getOpsPerByte(kernel) > 1.5 * kHeavyOpsPerByte;
  return isBound ? 3 : 2;
}

/// Fills in what the options left open.
static Tiling complete(Tiling tiling, const Kernel &kernel) {
  auto choose = [](std::optional<int64_t> &field, int64_t value) {
    field = field.value_or(value);
  };
  tiling.maySpread = !tiling.blockSize && !tiling.vectorBytes && !tiling.unroll;
  choose(tiling.vectorBytes, kMaxVectorBytes);
  if (!kernel.getRounds().empty())
    choose(tiling.unroll, chooseRowsInFlight(kernel));
  choose(tiling.unroll, chooseUnroll(kernel));

  if (!kernel.getSums().empty()) {
    // Sixteen threads to a row read whole cache lines.
    int64_t width =
        std::max<int64_t>(*tiling.vectorBytes / kernel.getWidestPitch(), 1);
    int64_t threadsPerRow =
        llvm::divideCeilSigned(tiling.tileCols.value_or(16 * width), width);
    choose(tiling.blockSize,
           std::min<int64_t>(
               llvm::alignTo(threadsPerRow * kSumRowLanes, kWarpSize), 256));
    return tiling;
  }

  // Small blocks free their place on the GPU soonest.
  choose(tiling.blockSize, 128);
  return tiling;
}

namespace {
struct SelectTilingPass : act::impl::SelectTilingPassBase<SelectTilingPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    FailureOr<Tiling> parsed =
        Tiling::parse({blockSize, vectorBytes, unroll, tileRows, tileCols},
                      UnknownLoc::get(context));
    if (succeeded(parsed))
      requested = *parsed;
    return parsed;
  }

  void runOnOperation() override {
    std::optional<int64_t> narrowest;
    for (auto op : getOperation().getOps<linalg::GenericOp>()) {
      if (!Kernel::isLastMember(op))
        continue;
      FailureOr<Kernel> kernel = Kernel::analyze(op);
      if (failed(kernel))
        return signalPassFailure();
      complete(requested, *kernel).write(op);
      for (const KernelOperand &operand : kernel->getOperands())
        narrowest = std::min(narrowest.value_or(kMaxVectorBytes),
                             operand.getElementBytes());
    }
    if (requested.vectorBytes && narrowest > requested.vectorBytes) {
      emitError(getOperation().getLoc())
          << "option vector-bytes=" << *requested.vectorBytes
          << " is impossible; an element of @" << getOperation().getName()
          << " takes " << *narrowest << " bytes";
      signalPassFailure();
    }
  }

  Tiling requested;
};
} // namespace
