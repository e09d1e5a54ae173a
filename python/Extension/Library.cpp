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

bool Library::read(PyObject *object) {
  Ref capsule;
  Ref addresses;
  for (auto [member, name] :
       {std::pair(&arrayType, "array_type"),
        std::pair(&capsule, "exchange_api"), std::pair(&describe, "describe"),
        std::pair(&isNegated, "is_negated"),
        std::pair(&makeAllocator, "make_allocator"),
        std::pair(&getStream, "get_stream"),
        std::pair(&addresses, "parallel_api")}) {
    member->reset(PyObject_GetAttrString(object, name));
    if (!*member)
      return false;
  }
  exchangeApi = findExchangeApi(capsule.get());
  unsigned long long getNumThreads = 0;
  unsigned long long parallelFor = 0;
  if (!PyArg_Parse(addresses.get(), "(KK)", &getNumThreads, &parallelFor))
    return false;
  parallelApi = {
      reinterpret_cast<decltype(parallelApi.getNumThreads)>(getNumThreads),
      reinterpret_cast<decltype(parallelApi.parallelFor)>(parallelFor)};
  return PyType_Check(arrayType.get()) ||
         fail(PyExc_TypeError, "array_type is not a type");
}
