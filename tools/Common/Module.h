//===- Module.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads the module that a tool is given: MLIR text, bytecode or an artifact.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_MODULE_H
#define ACT_TOOLS_COMMON_MODULE_H

#include "Common/Tool.h"
#include "act/Compiler/Compiler.h"

namespace mlir::act::tool {

struct Module {
  /// How to compile the module, also when it came as an artifact.
  CompileRequest request;
  /// Set if the file is an artifact and no option changes it.
  std::optional<actrt::Artifact> artifact;
};

/// Reads `path`, or standard input for "-". `options` override those that an
/// artifact was compiled with.
Result<Module> readModule(llvm::StringRef path, llvm::StringRef options);

/// Prints a remark to standard error.
void printRemark(const std::string &remark);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_MODULE_H
