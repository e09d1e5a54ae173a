//===- Library.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An array library, as a launcher sees it. `Library` in _library.py documents
// the Python object behind it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_LIBRARY_H
#define ACT_PYTHON_EXTENSION_LIBRARY_H

#include "Cpu.h"
#include "Storage.h"
#include "Support.h"

namespace actpy {

struct Library {
  /// Looks up the attributes of `object`, so that no call has to.
  bool read(PyObject *object);

  Ref arrayType;
  /// Null if the library has none that will do.
  const dlpack::ExchangeApi *exchangeApi = nullptr;
  Ref describe;
  Ref isNegated;
  Ref makeAllocator;
  Ref getStream;
  ParallelApi parallelApi;
  StorageApi storageApi;
};

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_LIBRARY_H
