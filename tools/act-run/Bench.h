//===- Bench.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--bench`: times a function beside a copy that moves the same bytes.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_BENCH_H
#define ACT_TOOLS_ACT_RUN_BENCH_H

#include "Inputs.h"
#include "Target.h"
#include "Traffic.h"

namespace mlir::act::tool {

/// Prints the times of `executable` and of the copy, and their ratio. `traffic`
/// is that of a call on `inputs`, and is not empty.
Status bench(const Target &target, const Executable &executable,
             const Inputs &inputs, const Traffic &traffic,
             llvm::raw_ostream &os);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_BENCH_H
