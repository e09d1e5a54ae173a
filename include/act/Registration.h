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

/// Adds the upstream dialects that a front end's module may also hold, such as
/// `tosa` and `ml_program`. A tool needs them only to read a whole model.
void registerHostDialects(DialectRegistry &registry);

/// Registers the project's passes and pipelines under their flags. A second
/// call does nothing.
void registerPasses();

/// Does what `registerDialects` and `registerPasses` do.
void registerEverything(DialectRegistry &registry);

} // namespace mlir::act

#endif // ACT_REGISTRATION_H
