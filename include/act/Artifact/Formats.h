//===- Formats.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The element types and the block formats, in tables that the dialect, the
// kernels, the runtime, the tools and Python all read.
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
  I64,
  F8E8M0FNU,
  F4E2M1FNx2
};

/// DLPack's codes.
enum class Encoding : uint8_t {
  Integer = 0,
  Float = 2,
  BFloat = 4,
  Boolean = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
  Float8E8M0FNU = 14,
  Float4E2M1FN = 17,
};

/// The codes of a float that are not finite.
enum class Specials : uint8_t {
  None,
  /// The largest magnitude is NaN.
  NaN,
  /// The largest exponent has the infinities and NaN.
  IEEE
};

struct ElementFormat {
  ElementType type;
  /// What MLIR calls it, with "x2" if two share a byte, and what NumPy and
  /// PyTorch do.
  const char *name;
  const char *arrayName;
  Encoding encoding;
  /// Of one number, in memory.
  uint8_t bits;
  uint8_t exponentBits = 0;
  uint8_t fractionBits = 0;
  Specials specials = Specials::None;
  /// The magnitude at which quantisation to it saturates, or 0 if there is no
  /// such quantisation.
  float largest = 0;
  /// Whether a quantiser's scales may have it.
  bool isScale = false;

  /// Numbers of less than a byte share one, the first in its low bits. Extents
  /// and strides then count bytes.
  constexpr int getLanes() const { return bits < 8 ? 8 / bits : 1; }
  constexpr int getBias() const { return (1 << exponentBits) / 2 - 1; }
};

// clang-format off
inline constexpr ElementFormat kFormats[] = {
  {ElementType::F16,        "f16",        "float16",          Encoding::Float,         16,  5, 10, Specials::IEEE},
  {ElementType::BF16,       "bf16",       "bfloat16",         Encoding::BFloat,        16,  8,  7, Specials::IEEE},
  {ElementType::F32,        "f32",        "float32",          Encoding::Float,         32,  8, 23, Specials::IEEE, 0,     true},
  {ElementType::F64,        "f64",        "float64",          Encoding::Float,         64, 11, 52, Specials::IEEE},
  {ElementType::F8E4M3FN,   "f8E4M3FN",   "float8_e4m3fn",    Encoding::Float8E4M3FN,   8,  4,  3, Specials::NaN,  448,   true},
  {ElementType::F8E5M2,     "f8E5M2",     "float8_e5m2",      Encoding::Float8E5M2,     8,  5,  2, Specials::IEEE, 57344},
  {ElementType::I32,        "i32",        "int32",            Encoding::Integer,       32},
  {ElementType::I1,         "i1",         "bool",             Encoding::Boolean,        8},
  {ElementType::I8,         "i8",         "int8",             Encoding::Integer,        8,  0,  0, Specials::None, 127},
  {ElementType::I16,        "i16",        "int16",            Encoding::Integer,       16},
  {ElementType::I64,        "i64",        "int64",            Encoding::Integer,       64},
  {ElementType::F8E8M0FNU,  "f8E8M0FNU",  "float8_e8m0fnu",   Encoding::Float8E8M0FNU,  8,  8,  0, Specials::NaN,  0,     true},
  {ElementType::F4E2M1FNx2, "f4E2M1FNx2", "float4_e2m1fn_x2", Encoding::Float4E2M1FN,   4,  2,  1, Specials::None, 6},
};
// clang-format on

/// Values, of which each `block` neighbours share a scale.
struct BlockFormat {
  const char *name;
  ElementType values;
  ElementType scales;
  int block;
};

inline constexpr BlockFormat kBlockFormats[] = {
    {"mxfp8", ElementType::F8E4M3FN, ElementType::F8E8M0FNU, 32},
    {"mxfp4", ElementType::F4E2M1FNx2, ElementType::F8E8M0FNU, 32},
    {"nvfp4", ElementType::F4E2M1FNx2, ElementType::F8E4M3FN, 16},
};

constexpr const ElementFormat &getFormat(ElementType type) {
  return kFormats[static_cast<uint8_t>(type)];
}

constexpr int64_t getByteWidth(ElementType type) {
  return getFormat(type).bits * getFormat(type).getLanes() / 8;
}

constexpr const char *getName(ElementType type) { return getFormat(type).name; }

/// Booleans count as integers.
constexpr bool isInteger(ElementType type) {
  Encoding encoding = getFormat(type).encoding;
  return encoding == Encoding::Integer || encoding == Encoding::Boolean;
}

} // namespace actrt

#endif // ACT_ARTIFACT_FORMATS_H
