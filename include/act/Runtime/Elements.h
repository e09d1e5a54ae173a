//===- Elements.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Conversions between doubles and stored elements on the host.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_ELEMENTS_H
#define ACT_RUNTIME_ELEMENTS_H

#include "act/Artifact/Manifest.h"

namespace actrt {

/// Rounds `value` once, to nearest with ties to even, and stores it in each
/// lane. What overflows is NaN in a type that has that but no infinity, and
/// saturates in one that has neither. NaN is 0 in an integer.
void storeElement(double value, ElementType type, void *destination);

/// Returns a lane of the stored element, which a double holds exactly unless it
/// is an i64 beyond 2^53.
double loadElement(ElementType type, const void *source, int lane = 0);

} // namespace actrt

#endif // ACT_RUNTIME_ELEMENTS_H
