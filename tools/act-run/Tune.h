//===- Tune.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--tune`: searches for the tiling options that run a call fastest.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_TUNE_H
#define ACT_TOOLS_ACT_RUN_TUNE_H

#include "Inputs.h"
#include "Target.h"
#include "Traffic.h"

namespace mlir::act::tool {

/// Searches the options that `request` leaves open, with progress on standard
/// error, and prints the best to `os`. `initial` is `request` compiled as it
/// is, and `traffic` is that of its call on `inputs`.
Status tune(const Target &target, const CompileRequest &request,
            const Executable &initial, const Inputs &inputs,
            const Traffic &traffic, llvm::raw_ostream &os);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_TUNE_H
