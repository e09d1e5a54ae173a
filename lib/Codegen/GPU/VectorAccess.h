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

/// Returns the values of `load` under `condition`, and otherwise zeros.
Values loadOrZeros(Index condition, function_ref<Values()> load);

/// Loads the inputs `chosen` of `vector`. Those that do not exist are
/// zeros or undefined. To ptxas, an undefined register is alive from the start.
void loadVector(const Thread &thread, const Row &row, Vector &vector,
                ArrayRef<unsigned> chosen, bool orZeros = false);

/// Gives the position of the element so many after the first of a vector.
using LaneLocator = function_ref<Position(Index lane)>;

/// Loads the `length` elements of `vector`, which must exist.
Value loadElements(const Thread &thread, const Vector &vector, const View &view,
                   LaneLocator locator, int64_t length);

/// The converse.
void storeElements(const Thread &thread, const Vector &vector, const View &view,
                   LaneLocator locator, ArrayRef<Value> elements);

/// Stores the 4-bit `elements` of `vector`, which must exist, in operand `i`.
void storePacked(const Thread &thread, const Row &row, size_t i,
                 const Vector &vector, ArrayRef<Value> elements);

/// Returns the position of element `lane` of `vector` in operand `i`, given
/// that of the first.
Position advance(const Thread &thread, const Row &row, size_t i,
                 const Vector &vector, Position first, Index lane);

/// Returns, for each element of `vector`, its `inputs`, then `known`, then the
/// kernel's indices.
SmallVector<Values> unpack(const Thread &thread, const Row &row,
                           const Vector &vector, ArrayRef<Value> inputs,
                           ArrayRef<Value> known);

/// Returns what goes to one vector of the output `i`, given the kernel's
/// results for each element.
Values gather(const Thread &thread, size_t i, ArrayRef<Values> results);

/// Joins `elements` into a vector, unless there is only one.
Value pack(ImplicitLocOpBuilder &builder, ArrayRef<Value> elements);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_VECTORACCESS_H
