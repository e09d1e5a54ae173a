//===- Regions.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Parts a module that has regions into what act compiles and what its host
// does.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/Transforms/Regions.h"

#include "act/Dialect/Act/Transforms/Passes.h"

namespace mlir::act {
#define GEN_PASS_DEF_DECLAREREGIONSPASS
#define GEN_PASS_DEF_KEEPREGIONSPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static SmallVector<func::FuncOp> getRegions(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), isRegion);
}

void act::keepRegions(ModuleOp module) {
  SmallVector<func::FuncOp> regions = getRegions(module);
  if (regions.empty())
    return;

  SymbolTable symbols(module);
  SetVector<Operation *> kept(regions.begin(), regions.end());
  for (size_t i = 0; i < kept.size(); ++i)
    kept[i]->walk([&](func::CallOp call) {
      // A call in a nested module names a function of that one.
      if (auto callee = symbols.lookup<func::FuncOp>(call.getCallee()))
        kept.insert(callee);
    });
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*module.getBody()))) {
    if (kept.contains(&op)) {
      cast<func::FuncOp>(op).setVisibility(
          op.removeAttr(kRegionAttrName) ? SymbolTable::Visibility::Public
                                         : SymbolTable::Visibility::Private);
    } else {
      op.dropAllUses();
      op.erase();
    }
  }
  // They may be of dialects that only the host knows.
  module->setDiscardableAttrs(ArrayRef<NamedAttribute>());
}

LogicalResult act::refuseHostOp(Location loc, const Twine &lead,
                                StringRef reason) {
  InFlightDiagnostic error = emitError(loc);
  error << lead << reason
        << "; --act-outline-regions finds what act compiles around it";
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      StringAttr::get(loc.getContext(), reason));
  return error;
}

std::string act::getRefusalReason(Diagnostic &error) {
  return error.getMetadata().empty()
             ? error.str()
             : cast<StringAttr>(error.getMetadata().front().getAsAttribute())
                   .str();
}

namespace {
struct KeepRegionsPass : act::impl::KeepRegionsPassBase<KeepRegionsPass> {
  void runOnOperation() override { keepRegions(getOperation()); }
};

struct DeclareRegionsPass
    : act::impl::DeclareRegionsPassBase<DeclareRegionsPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTableCollection symbols;
    SymbolTable &table = symbols.getSymbolTable(getOperation());
    SymbolUserMap users(symbols, getOperation());
    SmallVector<func::FuncOp> regions = getRegions(getOperation());
    for (func::FuncOp region : regions) {
      auto name = StringAttr::get(&getContext(), prefix + region.getName());
      if (!prefix.empty() && table.lookup(name)) {
        emitError(region.getLoc())
            << "@" << region.getName() << " cannot be declared as @"
            << name.getValue() << ", which the module already has";
        return signalPassFailure();
      }
      users.replaceAllUsesWith(region, name);
      region.setName(name);
    }
    // Not before, since one region may call another.
    for (func::FuncOp region : regions) {
      region.eraseBody();
      region.setPrivate();
      region->removeAttr(kRegionAttrName);
    }
  }
};
} // namespace
