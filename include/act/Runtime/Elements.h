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

/// Rounds `value` once, to nearest with ties to even, and stores it. What
/// overflows is NaN in f8E4M3FN, and saturates in an integer, where NaN is 0.
void storeElement(double value, ElementType type, void *destination);

/// Returns the stored element, which a double holds exactly unless it is an i64
/// beyond 2^53.
double loadElement(ElementType type, const void *source);

} // namespace actrt

#endif // ACT_RUNTIME_ELEMENTS_H
