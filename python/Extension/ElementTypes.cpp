//===- ElementTypes.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The element types, as the C API, DLPack and array libraries name them.
//
//===----------------------------------------------------------------------===//

#include "ElementTypes.h"

#include <cstring>

using namespace actpy;

static constexpr ElementType kElementTypes[] = {
    {ActElementTypeF16, {dlpack::kFloat, 16, 1}, "float16"},
    {ActElementTypeBF16, {dlpack::kBFloat, 16, 1}, "bfloat16"},
    {ActElementTypeF32, {dlpack::kFloat, 32, 1}, "float32"},
    {ActElementTypeF64, {dlpack::kFloat, 64, 1}, "float64"},
    {ActElementTypeF8E4M3FN, {dlpack::kFloat8E4M3FN, 8, 1}, "float8_e4m3fn"},
    {ActElementTypeF8E5M2, {dlpack::kFloat8E5M2, 8, 1}, "float8_e5m2"},
    {ActElementTypeI32, {dlpack::kInt, 32, 1}, "int32"},
};

static constexpr bool isIndexedByType() {
  for (size_t i = 0; i < std::size(kElementTypes); ++i)
    if (kElementTypes[i].type != i)
      return false;
  return true;
}
static_assert(isIndexedByType(), "list the types in the enum's order");

static std::string describe(dlpack::DataType type) {
  std::string bits = std::to_string(type.bits);
  if (type.lanes != 1)
    return "vectors";
  switch (type.code) {
  case dlpack::kInt:
    return "int" + bits;
  case dlpack::kUInt:
    return "uint" + bits;
  case dlpack::kComplex:
    return "complex" + bits;
  case dlpack::kBool:
    return "bool";
  default:
    return "of DLPack type " + std::to_string(type.code) + " with " + bits +
           " bits";
  }
}

static const ElementType *refuse(const std::string &name) {
  std::string known;
  for (const ElementType &type : kElementTypes)
    known.append(known.empty() ? "" : ", ").append(type.name);
  fail(PyExc_TypeError, "its elements are " + name + ", not one of " + known);
  return nullptr;
}

const ElementType &actpy::getElementType(ActElementType type) {
  return kElementTypes[type];
}

const ElementType *actpy::getElementType(dlpack::DataType type) {
  for (const ElementType &known : kElementTypes)
    if (known.dlpack.code == type.code && known.dlpack.bits == type.bits &&
        type.lanes == 1)
      return &known;
  return refuse(describe(type));
}

const ElementType *actpy::getElementType(const char *name) {
  for (const ElementType &known : kElementTypes)
    if (std::strcmp(known.name, name) == 0)
      return &known;
  return refuse(name);
}
