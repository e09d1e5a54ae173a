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

#include "act/Artifact/Formats.h"

#include <array>
#include <cstring>

using namespace actpy;

static constexpr auto kElementTypes = [] {
  std::array<ElementType, std::size(actrt::kFormats)> types = {};
  for (size_t i = 0; i < types.size(); ++i) {
    const actrt::ElementFormat &format = actrt::kFormats[i];
    types[i] = {static_cast<ActElementType>(i),
                {static_cast<uint8_t>(format.encoding), format.bits,
                 static_cast<uint16_t>(format.getLanes())},
                format.arrayName,
                actrt::getByteWidth(format.type)};
  }
  return types;
}();

static std::string describe(dlpack::DataType type) {
  std::string bits = std::to_string(type.bits);
  if (type.lanes != 1)
    return "vectors";
  switch (type.code) {
  case dlpack::kUInt:
    return "uint" + bits;
  case dlpack::kComplex:
    return "complex" + bits;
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
        known.dlpack.lanes == type.lanes)
      return &known;
  return refuse(describe(type));
}

const ElementType *actpy::getElementType(const char *name) {
  for (const ElementType &known : kElementTypes)
    if (std::strcmp(known.name, name) == 0)
      return &known;
  return refuse(name);
}
