//===- Support.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// References, the GIL and errors. As everywhere in Python's C API, a function
// that returns null or false has set an exception.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_SUPPORT_H
#define ACT_PYTHON_EXTENSION_SUPPORT_H

#include <Python.h>

#include "DLPack.h"
#include "act-c/Compiler.h"

#include <memory>
#include <string>

namespace actpy {

/// Owns a `T` that `Destroy` releases.
template <auto Destroy>
struct Deleter {
  template <typename T>
  void operator()(T *pointer) const {
    Destroy(pointer);
  }
};

/// A strong reference.
using Ref = std::unique_ptr<PyObject, Deleter<Py_DecRef>>;

/// Returns what `function` returns, while other Python threads may run.
template <typename Function>
auto withoutGil(Function function) {
  std::unique_ptr<PyThreadState, Deleter<PyEval_RestoreThread>> state(
      PyEval_SaveThread());
  return function();
}

/// Raises and destroys `error`, if there is one.
bool check(ActError *error);

/// Raises an exception of the given type, and returns false.
bool fail(PyObject *type, const std::string &message);

/// Returns a device that stays open for the life of the process.
const ActDevice *getDevice(dlpack::Device device);

/// Returns a name such as "cuda:1".
std::string getName(dlpack::Device device);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_SUPPORT_H
