//===- InstructionBuilder.h -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns a host function's scalar arithmetic into a manifest's instructions.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_COMPILER_INSTRUCTIONBUILDER_H
#define ACT_LIB_COMPILER_INSTRUCTIONBUILDER_H

#include "act/Artifact/Manifest.h"
#include "mlir/IR/OpDefinition.h"

#include <map>

namespace mlir::act {

/// Appends to a list of instructions, and knows which holds each SSA value.
class InstructionBuilder {
public:
  explicit InstructionBuilder(std::vector<actrt::Instruction> &instructions)
      : instructions(instructions) {}

  /// Returns the instruction, which is appended unless it is already there.
  actrt::ValueId emit(actrt::Opcode opcode, int64_t a = 0, int64_t b = 0,
                      int64_t c = 0);

  void map(Value value, actrt::ValueId id) { values[value] = id; }
  /// Each takes constants, and values that have been mapped.
  actrt::ValueId get(OpFoldResult value);
  std::vector<actrt::ValueId> get(ArrayRef<OpFoldResult> list);

  /// Emits `op` and maps its result. Returns false if it is not arithmetic that
  /// the runtime can do.
  bool readArithmetic(Operation *op);

private:
  actrt::ValueId emitDivS(actrt::ValueId a, actrt::ValueId b);
  actrt::ValueId emitFloorDivS(actrt::ValueId a, actrt::ValueId b);

  std::vector<actrt::Instruction> &instructions;
  DenseMap<Value, actrt::ValueId> values;
  std::map<std::pair<actrt::Opcode, std::array<int64_t, 3>>, actrt::ValueId>
      emitted;
};

} // namespace mlir::act

#endif // ACT_LIB_COMPILER_INSTRUCTIONBUILDER_H
