//===- Manifest.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the runtime must know to call a compiled function.
//
// A function's manifest is its host code, flattened: a list of pure integer
// instructions over the operands' extents, strides and addresses, and the
// checks and launches that use their values. The compiler reads it off the IR,
// so the runtime holds no rule of its own about shapes, variants or launch
// geometry.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_ARTIFACT_MANIFEST_H
#define ACT_ARTIFACT_MANIFEST_H

#include "act/Artifact/Formats.h"
#include "act/Artifact/Result.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace actrt {

/// The type of an argument or a result.
struct Parameter {
  static constexpr int64_t kDynamic = -1;

  ElementType type = ElementType::F32;
  /// A scalar argument is passed by value. A scalar result is written to memory
  /// as a tensor of rank 0, and is not marked.
  bool isScalar = false;
  std::vector<int64_t> shape;
};

/// Returns the type as MLIR writes it: "tensor<2x?xbf16>".
std::string formatType(const Parameter &parameter);

/// The position of an instruction in `Function::instructions`.
using ValueId = uint32_t;

/// A function's memory, numbered: arguments, then results, then temporaries,
/// then constants. A scalar argument has a number too.
using BufferId = uint32_t;

/// Every value is 64 bits wide. Integers wrap, a truth value is 0 or 1, and a
/// float is held as the bits of a double. No instruction can fail.
enum class Opcode : uint8_t {
  Constant, ///< operands[0] itself.
  Extent,   ///< Extent operands[1] of argument or result operands[0].
  Stride,   ///< Stride operands[1] of argument or result operands[0].
  Address,  ///< Address of the first element of argument or result operands[0].
  Scalar,   ///< Scalar argument operands[0], rounded to its type.
  // The operands of the rest are earlier values.
  Add,
  Sub,
  Mul,
  DivU,     ///< Unsigned; 0 if the divisor is 0.
  CeilDivU, ///< Unsigned; 0 if the divisor is 0.
  ShrU,     ///< 0 if the shift is 64 or more.
  MinS,
  MaxS,
  And,
  Or,
  Xor,
  Eq,
  Ne,
  LtS,
  LeS,
  LeF,    ///< Compares floats; false if either is NaN.
  Select, ///< operands[0] ? operands[1] : operands[2].
};

struct Instruction {
  Opcode opcode = Opcode::Constant;
  std::array<int64_t, 3> operands = {};
};

/// A requirement on the arguments.
struct Check {
  /// A comparison that must be true. The error shows its operands that are not
  /// float constants: "<message>: 5 versus 7", or "<message>: got -1".
  ValueId comparison = 0;
  std::string message;
};

/// The elements of a buffer that one launch reads or writes. Offset and strides
/// count elements, and the offset starts from the buffer's first element.
struct View {
  BufferId buffer = 0;
  bool isWritten = false;
  ValueId offset = 0;
  std::vector<ValueId> extents;
  std::vector<ValueId> strides;
};

/// One operand of a kernel.
struct KernelOperand {
  enum class Kind : uint8_t {
    /// Value `id`, passed as an i64.
    Integer,
    /// Scalar argument `id`, passed in its own type.
    Scalar,
    /// `view`, passed as the fields of a memref descriptor: the buffer's
    /// address twice, the offset, the extents and the strides.
    View,
  };

  Kind kind = Kind::Integer;
  uint32_t id = 0;
  View view;
};

inline constexpr uint32_t kMaxBlockSize = 1024;
inline constexpr uint32_t kMaxClusterSize = 8;
inline constexpr uint32_t kMaxSharedBytes = 1 << 20;

/// A kernel launch on a one-dimensional grid.
struct Launch {
  std::string kernel;
  /// What the kernel does and how, for remarks.
  std::string description;
  /// The launch is made only if this value is not 0.
  ValueId condition = 0;
  ValueId gridSize = 0;
  uint32_t blockSize = 1;
  /// If present, this value is the block size instead.
  std::optional<ValueId> dynamicBlockSize;
  /// If present, the bytes of shared memory that each block gets, beside what
  /// the kernel declares.
  std::optional<ValueId> sharedBytes;
  /// If present, so many neighbouring blocks form a cluster.
  std::optional<ValueId> clusterSize;
  /// The kernel waits for its predecessor on the stream by itself, so the GPU
  /// may start it early (programmatic dependent launch).
  bool waitsForPredecessor = false;
  std::vector<KernelOperand> operands;
};

/// A part of the caller's workspace.
struct Temporary {
  ElementType type = ElementType::F32;
  ValueId numElements = 0;
};

/// Data that is copied to the device when the program is loaded.
struct ConstantBuffer {
  ElementType type = ElementType::F32;
  std::vector<uint8_t> bytes;
};

struct Function {
  std::string name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  std::vector<Temporary> temporaries;
  std::vector<ConstantBuffer> constants;

  std::vector<Instruction> instructions;
  std::vector<Check> checks;
  /// The extents that each result must have. They depend on the arguments
  /// alone, as the checks do; the temporaries' sizes depend on extents alone.
  std::vector<std::vector<ValueId>> resultExtents;
  /// In the order in which they are made.
  std::vector<Launch> launches;
};

struct Manifest {
  std::vector<Function> functions;
};

/// Checks that every number in `manifest` names something of the right kind, so
/// that its readers may index without checking.
Status verify(const Manifest &manifest);

} // namespace actrt

#endif // ACT_ARTIFACT_MANIFEST_H
