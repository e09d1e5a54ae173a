//===- Emulator.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a GPU kernel on the host, one thread at a time.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_EMULATOR_H
#define ACT_LIB_COMPILER_EMULATOR_H

#include "act/Artifact/Manifest.h"
#include "act/Artifact/Result.h"

namespace mlir::act {

/// A compiled function that takes the address of each of its parameters.
using PackedFunction = void (*)(void **);

/// Calls `kernel`, as `--act-emulate-gpu` leaves it, for each thread of each
/// block. Fails if it did what a GPU would not allow.
actrt::Status emulateLaunch(PackedFunction kernel, bool hasBarriers,
                            const actrt::Launch &launch, int64_t gridSize,
                            void **parameters);

/// The functions that such a kernel calls.
void emulateBarrier();
void checkEmulatedAlignment(uint64_t address, uint64_t alignment);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_EMULATOR_H
