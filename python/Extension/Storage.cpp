//===- Storage.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Checks a PyTorch tensor against its storage.
//
//===----------------------------------------------------------------------===//

#include "Storage.h"

#include "ElementTypes.h"

using namespace actpy;

/// Returns how many elements lie from the first to the last, both included.
/// PyTorch has no negative stride, and makes no tensor whose span overflows.
static int64_t getSpan(const ActOperand &operand) {
  int64_t span = 1;
  for (size_t dim = operand.rank; dim-- > 0;) {
    if (operand.shape[dim] == 0)
      return 0;
    int64_t stride = operand.strides ? operand.strides[dim] : span;
    span += (operand.shape[dim] - 1) * stride;
  }
  return span;
}

bool actpy::checkStorage(PyObject *tensor, const ActOperand &operand,
                         StorageApi api) {
  int64_t span = getSpan(operand);
  if (span == 0)
    return true;
  void *handle = reinterpret_cast<char *>(tensor) + api.handleOffset;
  int64_t size = 0;
  int64_t offset = 0;
  if (api.getSize(handle, &size) != 0 || api.getOffset(handle, &offset) != 0)
    return fail(PyExc_RuntimeError, "it has no storage");

  int64_t needed = (offset + span) * getElementType(operand.type).bytes;
  return needed <= size ||
         fail(PyExc_RuntimeError,
              "it needs a storage of " + std::to_string(needed) +
                  " bytes, but its storage has been resized to " +
                  std::to_string(size));
}
