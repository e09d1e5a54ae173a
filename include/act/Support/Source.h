//===- Source.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What happens to a file's bytes before MLIR may have them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_SUPPORT_SOURCE_H
#define ACT_SUPPORT_SOURCE_H

#include "act/Artifact/Result.h"
#include "mlir/Support/LLVM.h"

namespace mlir {
class MLIRContext;

namespace act {

/// Returns whether text or bytecode may have a function with `act.region`, and
/// so be a whole model of which act compiles only parts.
bool mayBeModel(StringRef bytes);

/// Returns the text or bytecode in `bytes`, without a byte-order mark. Refuses
/// other encodings, and what is so deep that MLIR would exhaust the stack or
/// never finish printing it. All other faults are left for the parser to
/// report. `context` must know the source's dialects.
actrt::Result<StringRef> screenSource(StringRef bytes, MLIRContext &context);

} // namespace act
} // namespace mlir

#endif // ACT_SUPPORT_SOURCE_H
