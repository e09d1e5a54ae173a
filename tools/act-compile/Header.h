//===- Header.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes an artifact as a header for C and C++.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_COMPILE_HEADER_H
#define ACT_TOOLS_ACT_COMPILE_HEADER_H

#include "Common/Tool.h"
#include "act/Artifact/Artifact.h"

namespace mlir::act::tool {

/// Returns `name` if it is an identifier of C, and otherwise one like it.
std::string toIdentifier(llvm::StringRef name);

/// Returns a header that holds `artifact`, and functions that load and launch
/// it. Every name that the header declares starts with the identifier `prefix`.
std::string printHeader(const actrt::Artifact &artifact,
                        llvm::StringRef prefix);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_COMPILE_HEADER_H
