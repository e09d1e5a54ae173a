//===- Manifest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts the types of parameters into words.
//
//===----------------------------------------------------------------------===//

#include "act/Artifact/Manifest.h"

using namespace actrt;

std::string actrt::formatType(const Parameter &parameter) {
  if (parameter.isScalar)
    return getName(parameter.type);
  std::string text = "tensor<";
  for (int64_t extent : parameter.shape)
    text +=
        (extent == Parameter::kDynamic ? "?" : std::to_string(extent)) + "x";
  return text + getName(parameter.type) + ">";
}
