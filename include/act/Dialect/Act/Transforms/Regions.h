//===- Regions.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A region is a function of another compiler's module that act compiles. All
// else in that module belongs to its host.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_TRANSFORMS_REGIONS_H
#define ACT_DIALECT_ACT_TRANSFORMS_REGIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::act {

/// The unit attribute of a region.
inline constexpr StringLiteral kRegionAttrName = "act.region";

inline bool isRegion(Operation *op) {
  return isa<func::FuncOp>(op) && op->hasAttr(kRegionAttrName);
}

/// Does what --act-keep-regions does.
void keepRegions(ModuleOp module);

/// Reports an op that only a host can run, as `lead`, then `reason`, then how
/// to compile what is around it.
LogicalResult refuseHostOp(Location loc, const Twine &lead, StringRef reason);

/// Returns the reason of such an error, and the whole message of any other.
std::string getRefusalReason(Diagnostic &error);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_TRANSFORMS_REGIONS_H
