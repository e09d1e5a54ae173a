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
namespace emulator {

/// Wait for the other threads of the block, or of the cluster.
void barrier();
void clusterBarrier();

/// Waits for the other threads of the warp, and returns the bits of one.
uint32_t shuffle(uint32_t bits, uint32_t sourceLane);

void checkAlignment(uint64_t address, uint64_t alignment);

/// Returns the block's shared memory, which starts out as NaN.
char *getSharedMemory();

/// Returns where `address` lies in block `rank` of the cluster.
char *mapShared(char *address, uint32_t rank);

/// Starts to copy `sourceBytes`, and zeros up to `bytes`. Until the thread
/// waits for that, the target holds NaN.
void copy(char *target, const char *source, uint64_t bytes,
          uint64_t sourceBytes);

/// Closes a group of copies.
void commit();

/// Completes all but the latest `numPending` groups.
void wait(uint64_t numPending);

} // namespace emulator
} // namespace mlir::act

#endif // ACT_LIB_COMPILER_EMULATOR_H
