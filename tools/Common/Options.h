//===- Options.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Combines lists of pipeline options, such as "unroll=2 chip=sm_90". Whether an
// option is valid is left to the compiler.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_OPTIONS_H
#define ACT_TOOLS_COMMON_OPTIONS_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::act::tool {

/// Returns whether `options` set the option `name`.
bool hasOption(llvm::StringRef options, llvm::StringRef name);

/// Returns the options of `base` that `overrides` do not set, then `overrides`.
std::string mergeOptions(llvm::StringRef base, llvm::StringRef overrides);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_OPTIONS_H
