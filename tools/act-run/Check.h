//===- Check.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--check`: measures results against the same function computed in f64.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_CHECK_H
#define ACT_TOOLS_ACT_RUN_CHECK_H

#include "Inputs.h"
#include "act/Compiler/Compiler.h"

namespace mlir::act::tool {

/// Prints the largest error of each of `results`, in ULP of its type, and where
/// it is.
Status check(const CompileRequest &request, llvm::StringRef entry,
             const Inputs &inputs, llvm::ArrayRef<Array> results,
             llvm::raw_ostream &os);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_CHECK_H
