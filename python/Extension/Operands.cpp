//===- Operands.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the Python objects of one call into operands of the C API.
//
//===----------------------------------------------------------------------===//

#include "Operands.h"

#include "Description.h"
#include "ElementTypes.h"

#include <algorithm>

using namespace actpy;

/// Pinned memory is the CPU's, and managed memory the GPU's.
static dlpack::Device getOwner(dlpack::Device device) {
  if (device.type == dlpack::kCpu || device.type == dlpack::kCudaHost)
    return {};
  return {device.type == dlpack::kCudaManaged ? dlpack::kCuda : device.type,
          device.id};
}

/// Puts `subject` before the message of the exception that is being raised.
static void blame(const std::string &subject) {
  for (PyObject *type : {PyExc_TypeError, PyExc_ValueError, PyExc_BufferError,
                         PyExc_RuntimeError}) {
    if (!PyErr_ExceptionMatches(type))
      continue;
    PyObject *raised[3] = {};
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyErr_NormalizeException(&raised[0], &raised[1], &raised[2]);
    PyErr_Format(type, "%s: %S", subject.c_str(), raised[1]);
    std::for_each(std::begin(raised), std::end(raised), Py_DecRef);
    return;
  }
}

Operands::Operands(const Library &library, std::string_view function)
    : library(library), function(function) {
  constexpr size_t kUsualCount = 8;
  operands.reserve(kUsualCount);
}

int64_t *Operands::allocate(size_t count) const {
  return std::pmr::polymorphic_allocator<int64_t>(&memory).allocate(count);
}

const int64_t *Operands::copy(const int64_t *values, size_t count) {
  if (!values || count == 0)
    return nullptr;
  int64_t *room = allocate(count);
  std::copy_n(values, count, room);
  return room;
}

bool Operands::addTensor(const dlpack::Tensor &tensor) {
  const ElementType *type = getElementType(tensor.type);
  if (!type)
    return false;
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.shape))
    return fail(PyExc_BufferError, "it has no shape");

  dlpack::Device owner = getOwner(tensor.device);
  if (owner.type != dlpack::kCpu && owner.type != dlpack::kCuda)
    return fail(PyExc_ValueError, "it is on " + getName(owner) +
                                      ", not on the CPU or a CUDA GPU");
  // The arguments decide the device, also when none of them is an array.
  if (operands.size() >= numArguments)
    device = getDevice();
  if (device && !(owner == *device))
    return fail(PyExc_ValueError, "it is on " + getName(owner) +
                                      ", but the call is on " +
                                      getName(*device));
  device = owner;

  ActOperand &operand = operands.emplace_back();
  operand.type = type->type;
  // An offset must not disguise an array that has no memory.
  if (tensor.data)
    operand.data = static_cast<char *>(tensor.data) + tensor.byteOffset;
  operand.rank = tensor.rank;
  operand.shape = copy(tensor.shape, tensor.rank);
  operand.strides = copy(tensor.strides, tensor.rank);
  return true;
}

bool Operands::addView(PyObject *array, Role role) {
  if (library.exchangeApi) {
    dlpack::Tensor tensor = {};
    return library.exchangeApi->view(array, &tensor) == 0 && addTensor(tensor);
  }

  PyObject *object =
      PyObject_CallFunctionObjArgs(library.describe.get(), array, nullptr);
  Description description;
  if (!capsules.emplace_back(object) || !description.read(object))
    return false;
  if (description.flags & dlpack::kIsCopied)
    return fail(PyExc_BufferError, "__dlpack__ gave a copy of it");
  if (role != Role::Argument && (description.flags & dlpack::kIsReadOnly))
    return fail(PyExc_ValueError, "it is read-only");
  return addTensor(description.tensor);
}

bool Operands::addArray(PyObject *array, Role role) {
  if (role == Role::Allocated)
    return addView(array, role);
  if (library.isNegated.get() != Py_None) {
    Ref isNegated(
        PyObject_CallFunctionObjArgs(library.isNegated.get(), array, nullptr));
    if (!isNegated)
      return false;
    if (isNegated.get() == Py_True)
      return fail(PyExc_ValueError,
                  "it is a lazily negated view; call resolve_neg() on it");
  }
  return addView(array, role) &&
         (!library.storageApi.getSize ||
          checkStorage(array, operands.back(), library.storageApi));
}

bool Operands::add(PyObject *object, Role role) {
  size_t position = operands.size();
  bool isArgument = role == Role::Argument;
  numArguments += isArgument;

  auto *arrayType = reinterpret_cast<PyTypeObject *>(library.arrayType.get());
  if (PyObject_TypeCheck(object, arrayType) && !PyFloat_CheckExact(object)) {
    if (addArray(object, role))
      return true;
  } else if (isArgument && PyNumber_Check(object) &&
             !PySequence_Check(object)) {
    ActOperand &operand = operands.emplace_back();
    operand.isScalar = true;
    operand.scalar = PyFloat_AsDouble(object);
    if (!PyErr_Occurred())
      return true;
  } else {
    PyErr_Format(PyExc_TypeError, "expected %R%s, but got %R", arrayType,
                 isArgument ? " or a number" : "", Py_TYPE(object));
  }
  blame((isArgument ? "argument " + std::to_string(position)
                    : "result " + std::to_string(position - numArguments)) +
        " of '" + std::string(function) + "'");
  return false;
}

std::string_view Operands::getLayoutKey() const {
  size_t size = 0;
  for (size_t i = 0; i < numArguments; ++i)
    size += 1 + 2 * operands[i].rank;
  int64_t *begin = allocate(size);
  int64_t *end = begin;
  for (size_t i = 0; i < numArguments; ++i) {
    const ActOperand &operand = operands[i];
    *end++ = operand.rank << 16 | operand.type << 2 |
             (operand.strides != nullptr) << 1 | operand.isScalar;
    for (const int64_t *list : {operand.shape, operand.strides})
      if (list)
        end = std::copy_n(list, operand.rank, end);
  }
  return {reinterpret_cast<char *>(begin), (end - begin) * sizeof(int64_t)};
}
