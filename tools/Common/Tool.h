//===- Tool.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the command-line tools do alike: start up, and report errors.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_COMMON_TOOL_H
#define ACT_TOOLS_COMMON_TOOL_H

#include "act/Artifact/Result.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::act::tool {

using actrt::Result;
using actrt::Status;

inline actrt::Error makeError(const llvm::Twine &message) {
  return {message.str()};
}

/// Returns a count with its noun: "1 result", "2 results".
std::string countOf(size_t count, llvm::StringRef noun);

/// Has a tool end with status 1 and a message, where LLVM would abort: when it
/// runs out of memory, or gives up on its input.
void exitOnFatalErrors();

/// Prints the error of `status` if it has one, and returns the exit status.
int finish(const Status &status, llvm::StringRef toolPath);

/// Parses the command line, calls `run`, prints its error if it has one, and
/// returns the exit status. `--help` lists the options in `category` alone.
int toolMain(int argc, char **argv, llvm::cl::OptionCategory &category,
             llvm::StringRef overview, llvm::function_ref<Status()> run);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_COMMON_TOOL_H
