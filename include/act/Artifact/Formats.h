//===- Formats.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The element types, in one table that everything else reads.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_ARTIFACT_FORMATS_H
#define ACT_ARTIFACT_FORMATS_H

#include <cstdint>

namespace actrt {

/// In the order of the C API's `ActElementType`.
enum class ElementType : uint8_t {
  F16,
  BF16,
  F32,
  F64,
  F8E4M3FN,
  F8E5M2,
  I32,
  I1,
  I8,
  I16,
  I64
};

/// DLPack's codes.
enum class Encoding : uint8_t {
  Integer = 0,
  Float = 2,
  BFloat = 4,
  Boolean = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
};

struct ElementFormat {
  ElementType type;
  /// What MLIR calls it, and what NumPy and PyTorch do.
  const char *name;
  const char *arrayName;
  Encoding encoding;
  /// In memory.
  uint8_t bits;
};

inline constexpr ElementFormat kFormats[] = {
    {ElementType::F16, "f16", "float16", Encoding::Float, 16},
    {ElementType::BF16, "bf16", "bfloat16", Encoding::BFloat, 16},
    {ElementType::F32, "f32", "float32", Encoding::Float, 32},
    {ElementType::F64, "f64", "float64", Encoding::Float, 64},
    {ElementType::F8E4M3FN, "f8E4M3FN", "float8_e4m3fn", Encoding::Float8E4M3FN,
     8},
    {ElementType::F8E5M2, "f8E5M2", "float8_e5m2", Encoding::Float8E5M2, 8},
    {ElementType::I32, "i32", "int32", Encoding::Integer, 32},
    {ElementType::I1, "i1", "bool", Encoding::Boolean, 8},
    {ElementType::I8, "i8", "int8", Encoding::Integer, 8},
    {ElementType::I16, "i16", "int16", Encoding::Integer, 16},
    {ElementType::I64, "i64", "int64", Encoding::Integer, 64},
};

constexpr const ElementFormat &getFormat(ElementType type) {
  return kFormats[static_cast<uint8_t>(type)];
}

constexpr int64_t getByteWidth(ElementType type) {
  return getFormat(type).bits / 8;
}

constexpr const char *getName(ElementType type) { return getFormat(type).name; }

/// Booleans count as integers.
constexpr bool isInteger(ElementType type) {
  Encoding encoding = getFormat(type).encoding;
  return encoding == Encoding::Integer || encoding == Encoding::Boolean;
}

} // namespace actrt

#endif // ACT_ARTIFACT_FORMATS_H
