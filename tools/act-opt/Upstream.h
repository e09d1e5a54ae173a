//===- Upstream.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What `act-opt` takes from upstream MLIR beyond the needs of act's pipelines.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_OPT_UPSTREAM_H
#define ACT_TOOLS_ACT_OPT_UPSTREAM_H

namespace mlir {
class DialectRegistry;

namespace act::tool {

/// Registers upstream's passes, and adds the interfaces that they use.
void registerUpstream(DialectRegistry &registry);

} // namespace act::tool
} // namespace mlir

#endif // ACT_TOOLS_ACT_OPT_UPSTREAM_H
