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

#include "act/Runtime/Device.h"

namespace mlir::act {

/// A compiled kernel. It takes the address of each of its parameters but the
/// last two, which say what to run: a block and a thread, or a range of tasks.
using PackedFunction = void (*)(void **, int64_t, int64_t);

/// Calls `kernel`, as `--act-emulate-gpu` leaves it, for each thread of each
/// block. `threadsMeet` if it has a barrier or a shuffle. Fails if it did what
/// a GPU would not allow.
actrt::Status emulateLaunch(PackedFunction kernel, bool threadsMeet,
                            const actrt::Launch &launch, actrt::Grid size,
                            void **parameters);

/// The functions that such a kernel calls.
void emulateBarrier();
uint32_t emulateShuffle(uint32_t bits, uint32_t sourceLane);
void checkEmulatedAlignment(uint64_t address, uint64_t alignment);

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_EMULATOR_H
