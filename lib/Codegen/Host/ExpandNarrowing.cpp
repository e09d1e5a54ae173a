//===- ExpandNarrowing.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Expands the float conversions that CPUs lack.
//
//===----------------------------------------------------------------------===//

#include "../Math/Conversions.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_EXPANDNARROWINGPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
struct ExpandNarrowingPass
    : act::impl::ExpandNarrowingPassBase<ExpandNarrowingPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto rounding = dyn_cast<arith::TruncFOp>(op))
        roundByWayOfF32(rounding);
      expandFloat8Conversion(op);
    });
    // Extending fp8 to bf16 has made more of these.
    getOperation()->walk(expandBFloat16Rounding);
  }
};
} // namespace
