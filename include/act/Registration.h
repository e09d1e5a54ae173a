//===- Registration.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Makes the dialect and its passes known to a tool.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_REGISTRATION_H
#define ACT_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::act {

/// Adds the act dialect, and the dialects and extensions that its pipelines
/// use.
void registerDialects(DialectRegistry &registry);

/// Registers the project's passes and pipelines under their flags. A second
/// call does nothing.
void registerPasses();

/// Does both.
void registerEverything(DialectRegistry &registry);

} // namespace mlir::act

#endif // ACT_REGISTRATION_H
