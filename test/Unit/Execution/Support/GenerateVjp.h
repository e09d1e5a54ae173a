//===- GenerateVjp.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs `--act-generate-vjp` on MLIR text, keeping MLIR's headers out of the
// tests.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_GENERATEVJP_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_GENERATEVJP_H

#include "act/Artifact/Result.h"

#include <vector>

namespace actrt::test {

/// Differentiates `@f` with respect to the first list of arguments (such as
/// "0,1"), that VJP with respect to the second, and so on. Returns the module
/// with only the last VJP left public, so that only it is compiled.
Result<std::string> generateVjp(const std::string &source,
                                const std::vector<std::string> &wrtLists);

} // namespace actrt::test

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_GENERATEVJP_H
