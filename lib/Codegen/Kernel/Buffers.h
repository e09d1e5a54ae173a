//===- Buffers.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The temporaries of a bufferized function, in which its sums accumulate.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_BUFFERS_H
#define ACT_LIB_CODEGEN_KERNEL_BUFFERS_H

#include "Kernel.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::act {

/// Allocates a buffer that is freed when the function returns.
Value allocateTemporary(ImplicitLocOpBuilder &builder,
                        ArrayRef<OpFoldResult> extents, Type elementType);
Value allocateLike(ImplicitLocOpBuilder &builder, Value buffer,
                   Type elementType);

/// Erases a temporary of which only the extents and strides are still used.
void eraseTemporary(memref::AllocOp alloc);

/// Builds a kernel that writes `source`, a buffer or a scalar, to `target`,
/// rounded if their types differ.
void buildConvertingCopy(ImplicitLocOpBuilder &builder, Value source,
                         Value target);

/// Erases the views that only kernels used, once those are gone.
void eraseViews(func::FuncOp function);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_BUFFERS_H
