//===- DropAnnotations.cpp ------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Removes the attributes that act has put on ops of other dialects.
//
//===----------------------------------------------------------------------===//

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"

namespace mlir::act {
#define GEN_PASS_DEF_DROPANNOTATIONSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
struct DropAnnotationsPass
    : act::impl::DropAnnotationsPassBase<DropAnnotationsPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      op->removeDiscardableAttr(ActDialect::LaunchAttrHelper::getNameStr());
      op->removeDiscardableAttr(ActDialect::TargetAttrHelper::getNameStr());
    });
  }
};
} // namespace
