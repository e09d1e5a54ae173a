//===- Storage.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Checks a PyTorch tensor against its storage, which can be freed or shrunk
// beneath it. DLPack then still describes the tensor as it was.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_STORAGE_H
#define ACT_PYTHON_EXTENSION_STORAGE_H

#include "Support.h"

namespace actpy {

/// Functions of PyTorch's stable C interface, which return 0 on success. Even
/// one Python attribute of each tensor would show in the time of a call.
struct StorageApi {
  /// In bytes.
  int32_t (*getSize)(void *handle, int64_t *size) = nullptr;
  /// In elements.
  int32_t (*getOffset)(void *handle, int64_t *offset) = nullptr;
  /// A handle is the address of an `at::Tensor`, which lies this many bytes
  /// into its Python object.
  Py_ssize_t handleOffset = 0;
};

/// Raises unless the storage of `tensor` holds every element of `operand`,
/// which describes it.
bool checkStorage(PyObject *tensor, const ActOperand &operand, StorageApi api);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_STORAGE_H
