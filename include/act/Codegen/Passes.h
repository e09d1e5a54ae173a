//===- Passes.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Passes that turn linalg.generic into kernels, and the attributes that they
// leave for the code that launches those.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_CODEGEN_PASSES_H
#define ACT_CODEGEN_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::act {

/// On an argument of a bufferized function: it receives a result.
inline constexpr StringLiteral kResultAttrName = "act.result";
/// On a result, and then on the argument that receives it: the position of the
/// argument that counts its live rows.
inline constexpr StringLiteral kLiveRowsAttrName = "act.live_rows";
/// On a launch: the positions of the kernel operands that it writes.
inline constexpr StringLiteral kWritesAttrName = "act.writes";
/// On a launch: what it does, for people.
inline constexpr StringLiteral kDescriptionAttrName = "act.description";
/// On a launch: its kernel waits for the one before it by itself.
inline constexpr StringLiteral kWaitsAttrName = "act.waits_for_predecessor";

/// The functions that emulated kernels call: `void()`, `i32(bits, sourceLane)`
/// and `void(address, alignment)`.
inline constexpr StringLiteral kEmulatorBarrier = "act.emulator.barrier";
inline constexpr StringLiteral kEmulatorShuffle = "act.emulator.shuffle";
inline constexpr StringLiteral kEmulatorCheckAlignment =
    "act.emulator.check_alignment";

/// The category of the remarks that these passes make.
inline constexpr StringLiteral kRemarkCategory = "act";

/// Fails with a diagnostic unless kernels can be compiled for `chip`.
LogicalResult verifyChip(StringRef chip, Location loc);

/// Returns `chip` if LLVM knows it, and otherwise the newest one before it.
std::string getNearestChip(StringRef chip);

#define GEN_PASS_DECL
#include "act/Codegen/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "act/Codegen/Passes.h.inc"

} // namespace mlir::act

#endif // ACT_CODEGEN_PASSES_H
