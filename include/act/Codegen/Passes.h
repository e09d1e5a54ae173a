//===- Passes.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Passes that turn linalg.generic into kernels.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CODEGEN_PASSES_H
#define ACT_CODEGEN_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::act {

/// The functions that emulated kernels call. `Emulator.h` describes them.
inline constexpr StringLiteral kEmulatorBarrier = "act.emulator.barrier";
inline constexpr StringLiteral kEmulatorClusterBarrier =
    "act.emulator.cluster_barrier";
inline constexpr StringLiteral kEmulatorShuffle = "act.emulator.shuffle";
inline constexpr StringLiteral kEmulatorCheckAlignment =
    "act.emulator.check_alignment";
inline constexpr StringLiteral kEmulatorSharedMemory =
    "act.emulator.shared_memory";
inline constexpr StringLiteral kEmulatorMapShared = "act.emulator.map_shared";
inline constexpr StringLiteral kEmulatorCopy = "act.emulator.copy";
inline constexpr StringLiteral kEmulatorCommit = "act.emulator.commit";
inline constexpr StringLiteral kEmulatorWait = "act.emulator.wait";

/// The category of the remarks that these passes make.
inline constexpr StringLiteral kRemarkCategory = "act";

#define GEN_PASS_DECL
#include "act/Codegen/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "act/Codegen/Passes.h.inc"

} // namespace mlir::act

#endif // ACT_CODEGEN_PASSES_H
