//===- XlaHandlers.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What XLA calls to run a function of act.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_XLAHANDLERS_H
#define ACT_PYTHON_EXTENSION_XLAHANDLERS_H

#include "Xla.h"

namespace actpy {

// A custom call has the strings `source`, `entry` and `options`, and if the
// function takes any, the f64 array `scalars`. Its operands are the function's
// tensors, row-major, and then any that only give a result its initial values.
// Exported programs hold such calls, so their meaning never changes.

/// Runs on XLA's threads.
xla::Error *handleOnCpu(xla::CallFrame *frame);

/// Launches on XLA's stream, and borrows a workspace from XLA's allocator.
xla::Error *handleOnGpu(xla::CallFrame *frame);

/// The same for a call whose workspace is one more result, a vector of bytes.
/// It allocates nothing, so it may be captured into a CUDA graph.
xla::Error *handlePlannedOnGpu(xla::CallFrame *frame);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_XLAHANDLERS_H
