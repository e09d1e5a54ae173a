//===- Address.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The address of an element of a memref, as a number.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_ADDRESS_H
#define ACT_LIB_CODEGEN_KERNEL_ADDRESS_H

#include "Index.h"

namespace mlir::act {

/// Returns the address of `memref[indices]`.
Index buildAddress(ImplicitLocOpBuilder &builder, Value memref,
                   ValueRange indices);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_ADDRESS_H
