//===- XlaFunctions.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions that XLA's executables call. XLA's threads do not hold the GIL,
// so nothing here touches Python.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_XLAFUNCTIONS_H
#define ACT_PYTHON_EXTENSION_XLAFUNCTIONS_H

#include "act-c/Runtime.h"

#include <optional>
#include <string_view>
#include <vector>

namespace actpy {

/// All that a function is known by, so that an executable from a cache or from
/// another process can only find its own.
struct FunctionKey {
  /// Its ordinal, or nothing for the CPU.
  std::optional<int> gpu;
  std::string_view source;
  std::string_view entry;
  std::string_view options;
};

/// Compiles the function at its first use. It is never released, since XLA does
/// not say when the last executable or CUDA graph that holds it is gone.
ActError *findFunction(const FunctionKey &key, const ActFunction **function);

/// What a call must allocate.
struct Requirements {
  std::vector<std::vector<int64_t>> shapes;
  size_t workspaceBytes = 0;
};

ActError *findRequirements(const ActFunction *function,
                           const std::vector<ActOperand> &arguments,
                           Requirements &requirements);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_XLAFUNCTIONS_H
