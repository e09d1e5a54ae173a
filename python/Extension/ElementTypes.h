//===- ElementTypes.h -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The element types, as the C API, DLPack and array libraries name them.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_ELEMENTTYPES_H
#define ACT_PYTHON_EXTENSION_ELEMENTTYPES_H

#include "Support.h"

namespace actpy {

struct ElementType {
  ActElementType type;
  dlpack::DataType dlpack;
  const char *name;
  int64_t bytes;
};

const ElementType &getElementType(ActElementType type);

/// Each raises TypeError for a type that no kernel has.
const ElementType *getElementType(dlpack::DataType type);
const ElementType *getElementType(const char *name);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_ELEMENTTYPES_H
