//===- Manifest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The properties of element types.
//
//===----------------------------------------------------------------------===//

#include "act/Artifact/Manifest.h"

using namespace actrt;

int64_t actrt::getByteWidth(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3FN:
  case ElementType::F8E5M2:
    return 1;
  case ElementType::F16:
  case ElementType::BF16:
    return 2;
  case ElementType::F32:
  case ElementType::I32:
    return 4;
  case ElementType::F64:
    return 8;
  }
  return 1;
}

std::string actrt::formatType(const Parameter &parameter) {
  if (parameter.isScalar)
    return getName(parameter.type);
  std::string text = "tensor<";
  for (int64_t extent : parameter.shape)
    text +=
        (extent == Parameter::kDynamic ? "?" : std::to_string(extent)) + "x";
  return text + getName(parameter.type) + ">";
}

const char *actrt::getName(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return "f16";
  case ElementType::BF16:
    return "bf16";
  case ElementType::F32:
    return "f32";
  case ElementType::F64:
    return "f64";
  case ElementType::F8E4M3FN:
    return "f8E4M3FN";
  case ElementType::F8E5M2:
    return "f8E5M2";
  case ElementType::I32:
    return "i32";
  }
  return "unknown";
}
