//===- FuseKernels.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The fusion pass: its steps, in order.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "act/Codegen/Passes.h"

namespace mlir::act {
#define GEN_PASS_DEF_FUSEKERNELSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
struct FuseKernelsPass : act::impl::FuseKernelsPassBase<FuseKernelsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    if (failed(normalizeToGenerics(function)))
      return signalPassFailure();
    distributeSlices(function);
    formKernels(function, mergeGenerics(function));
  }
};
} // namespace
