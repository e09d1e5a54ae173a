//===- Library.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An array library, as a launcher sees it.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

using namespace actpy;
using dlpack::ExchangeApi;

static const ExchangeApi *findExchangeApi(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, ExchangeApi::kCapsule))
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(
      PyCapsule_GetPointer(capsule, ExchangeApi::kCapsule));
  while (api && api->version.major != dlpack::kMajorVersion)
    api = api->previous;
  return api && api->view ? api : nullptr;
}

/// Reads a pair of addresses.
template <typename First, typename Second>
static bool readFunctions(PyObject *pair, First &first, Second &second) {
  unsigned long long addresses[2] = {};
  if (!PyArg_Parse(pair, "(KK)", &addresses[0], &addresses[1]))
    return false;
  first = reinterpret_cast<First>(addresses[0]);
  second = reinterpret_cast<Second>(addresses[1]);
  return true;
}

bool Library::read(PyObject *object) {
  Ref capsule;
  Ref parallel;
  Ref storage;
  Ref handleOffset;
  for (auto [member, name] :
       {std::pair(&arrayType, "array_type"),
        std::pair(&capsule, "exchange_api"), std::pair(&describe, "describe"),
        std::pair(&isNegated, "is_negated"),
        std::pair(&makeAllocator, "make_allocator"),
        std::pair(&getStream, "get_stream"),
        std::pair(&parallel, "parallel_api"),
        std::pair(&storage, "storage_api"),
        std::pair(&handleOffset, "handle_offset")}) {
    member->reset(PyObject_GetAttrString(object, name));
    if (!*member)
      return false;
  }
  exchangeApi = findExchangeApi(capsule.get());
  if (!readFunctions(parallel.get(), parallelApi.getNumThreads,
                     parallelApi.parallelFor) ||
      !readFunctions(storage.get(), storageApi.getSize, storageApi.getOffset) ||
      !PyArg_Parse(handleOffset.get(), "n", &storageApi.handleOffset))
    return false;
  return PyType_Check(arrayType.get()) ||
         fail(PyExc_TypeError, "array_type is not a type");
}
