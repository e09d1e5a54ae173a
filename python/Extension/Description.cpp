//===- Description.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads how Python code describes an array.
//
//===----------------------------------------------------------------------===//

#include "Description.h"

#include "ElementTypes.h"

using namespace actpy;

template <typename Managed>
static const Managed *getManaged(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::kCapsule))
    return nullptr;
  return static_cast<Managed *>(
      PyCapsule_GetPointer(capsule, Managed::kCapsule));
}

bool actpy::readIntegers(PyObject *tuple, std::vector<int64_t> &integers) {
  for (Py_ssize_t i = 0, end = PyTuple_Size(tuple);
       i < end && !PyErr_Occurred(); ++i)
    integers.push_back(PyLong_AsLongLong(PyTuple_GetItem(tuple, i)));
  return !PyErr_Occurred();
}

bool Description::readTuple(PyObject *tuple) {
  unsigned long long address = 0;
  const char *name = nullptr;
  PyObject *extents = nullptr;
  PyObject *steps = nullptr;
  if (!PyArg_ParseTuple(tuple, "Ks(ii)OO", &address, &name, &tensor.device.type,
                        &tensor.device.id, &extents, &steps) ||
      !readIntegers(extents, shape) || !readIntegers(steps, strides))
    return false;
  if (shape.size() != strides.size())
    return fail(PyExc_BufferError,
                "its shape and its strides differ in length");
  const ElementType *type = getElementType(name);
  if (!type)
    return false;
  tensor.data = reinterpret_cast<void *>(address);
  tensor.rank = shape.size();
  tensor.type = type->dlpack;
  tensor.shape = shape.data();
  tensor.strides = strides.data();
  return true;
}

bool Description::read(PyObject *object) {
  if (PyTuple_Check(object))
    return readTuple(object);
  if (const auto *legacy = getManaged<dlpack::LegacyTensor>(object)) {
    tensor = legacy->tensor;
    return true;
  }
  const auto *versioned = getManaged<dlpack::VersionedTensor>(object);
  if (!versioned)
    return fail(PyExc_BufferError, "__dlpack__ gave no unused DLPack capsule");
  if (versioned->version.major != dlpack::kMajorVersion)
    return fail(PyExc_BufferError,
                "__dlpack__ gave DLPack version " +
                    std::to_string(versioned->version.major) + ", not 1");
  tensor = versioned->tensor;
  flags = versioned->flags;
  return true;
}

Ref actpy::makeTuple(const std::vector<int64_t> &values) {
  Ref tuple(PyTuple_New(values.size()));
  for (size_t i = 0; tuple && i < values.size(); ++i) {
    PyObject *item = PyLong_FromLongLong(values[i]);
    if (!item || PyTuple_SetItem(tuple.get(), i, item) != 0)
      return nullptr;
  }
  return tuple;
}
