//===- VectorAccess.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's own accesses to global memory, and the elements of its vectors.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_VECTORACCESS_H
#define ACT_LIB_CODEGEN_GPU_VECTORACCESS_H

#include "Thread.h"

namespace mlir::act {

/// Returns the position of `column` in operand `i` of `row`.
Position locate(const Thread &thread, const Row &row, size_t i, Index column);

/// Loads the inputs `chosen` of `vector`. Those that do not exist are
/// undefined.
void loadVector(const Thread &thread, const Row &row, Vector &vector,
                ArrayRef<unsigned> chosen);

/// Loads the `length` elements of `vector`, which must exist, from `position`.
Value loadElements(const Thread &thread, const Row &row, const Vector &vector,
                   const View &view, Position position, int64_t length);

/// The converse.
void storeElements(const Thread &thread, const Row &row, const Vector &vector,
                   const View &view, Position position,
                   ArrayRef<Value> elements);

/// Returns, for each element of a vector, its `inputs` and then `known`.
SmallVector<Values> unpack(const Thread &thread, ArrayRef<Value> inputs,
                           ArrayRef<Value> known);

/// Returns what goes to one vector of the output `i`, given the kernel's
/// results for each element.
Values gather(const Thread &thread, size_t i, ArrayRef<Values> results);

/// Joins `elements` into a vector, unless there is only one.
Value pack(ImplicitLocOpBuilder &builder, ArrayRef<Value> elements);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_VECTORACCESS_H
