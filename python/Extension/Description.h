//===- Description.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads how Python code describes an array.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_DESCRIPTION_H
#define ACT_PYTHON_EXTENSION_DESCRIPTION_H

#include "Support.h"

#include <vector>

namespace actpy {

/// An array's place in memory. It may point into the object that it was read
/// from.
class Description {
public:
  Description() = default;
  Description(const Description &) = delete;
  Description &operator=(const Description &) = delete;

  /// Reads a DLPack capsule, without consuming it, or a tuple of address, name
  /// of the element type, DLPack device, shape and strides.
  bool read(PyObject *object);

  dlpack::Tensor tensor = {};
  uint64_t flags = 0;

private:
  bool readTuple(PyObject *tuple);

  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

/// Appends the items of a tuple of integers.
bool readIntegers(PyObject *tuple, std::vector<int64_t> &integers);

/// The reverse.
Ref makeTuple(const std::vector<int64_t> &values);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_DESCRIPTION_H
