//===- Sharing.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Which parameters of a function need no memory of their own.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CODEGEN_SHARING_H
#define ACT_CODEGEN_SHARING_H

#include "mlir/IR/Value.h"

namespace mlir::act {

// These take parameters of a function that `--act-bufferize-results` has
// made, hold for every call, and say false when in doubt.

/// Returns whether `result` gets the elements of `argument`, unchanged.
bool isCopyOf(BlockArgument result, BlockArgument argument);

/// Returns whether each element of `argument` is read only by the kernel and
/// the iteration that write the same element of `result`, whose type it has.
bool mayOverwrite(BlockArgument result, BlockArgument argument);

/// Returns whether only the shape of `argument`, a memref, is used.
bool isUnread(BlockArgument argument);

} // namespace mlir::act

#endif // ACT_CODEGEN_SHARING_H
