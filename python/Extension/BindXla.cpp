//===- BindXla.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What `act_mlir.jax` needs of the extension.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Description.h"
#include "ElementTypes.h"
#include "XlaFunctions.h"
#include "XlaHandlers.h"

using namespace actpy;

static PyObject *getXlaHandlers(PyObject *, PyObject *) {
  auto wrap = [](xla::Handler *handler) {
    return PyCapsule_New(reinterpret_cast<void *>(handler), nullptr, nullptr);
  };
  return Py_BuildValue("NNN", wrap(handleOnCpu), wrap(handleOnGpu),
                       wrap(handlePlannedOnGpu));
}

/// Reads a number, or the name of an element type and a shape.
static bool readArgument(PyObject *object, ActOperand &argument,
                         std::vector<int64_t> &shape) {
  if (PyFloat_Check(object)) {
    argument.isScalar = true;
    argument.scalar = PyFloat_AsDouble(object);
    return true;
  }
  const char *name = nullptr;
  PyObject *extents = nullptr;
  if (!PyArg_Parse(object, "(sO!)", &name, &PyTuple_Type, &extents) ||
      !readIntegers(extents, shape))
    return false;
  const ElementType *type = getElementType(name);
  if (type)
    argument = {type->type, nullptr, shape.size(), shape.data(), nullptr,
                false,      0};
  return type;
}

static Ref describeResults(const ActFunction *function,
                           const Requirements &requirements) {
  size_t count = 0;
  const ActParameter *results = actFunctionGetResults(function, &count);
  Ref list(PyList_New(0));
  for (size_t i = 0; list && i < count; ++i) {
    Ref shape = makeTuple(requirements.shapes[i]);
    Ref result(shape ? Py_BuildValue("sO", getElementType(results[i].type).name,
                                     shape.get())
                     : nullptr);
    if (!result || PyList_Append(list.get(), result.get()) != 0)
      return nullptr;
  }
  return list;
}

static PyObject *planXlaCall(PyObject *, PyObject *parameters) {
  ActSource source = {};
  PyObject *given = nullptr;
  int gpu = -1;
  if (!PyArg_ParseTuple(parameters, "s#ssO!|i", &source.data, &source.size,
                        &source.entry, &source.options, &PyTuple_Type, &given,
                        &gpu))
    return nullptr;
  std::vector<ActOperand> arguments(PyTuple_Size(given));
  std::vector<std::vector<int64_t>> shapes(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    if (!readArgument(PyTuple_GetItem(given, i), arguments[i], shapes[i]))
      return nullptr;

  FunctionKey key = {gpu < 0 ? std::nullopt : std::optional(gpu),
                     {source.data, source.size},
                     source.entry,
                     source.options};
  const ActFunction *function = nullptr;
  Requirements requirements;
  if (!check(withoutGil([&] { return findFunction(key, &function); })) ||
      !check(findRequirements(function, arguments, requirements)))
    return nullptr;
  Ref results = describeResults(function, requirements);
  auto bytes = static_cast<Py_ssize_t>(requirements.workspaceBytes);
  return results ? Py_BuildValue("On", results.get(), bytes) : nullptr;
}

bool actpy::addXlaFunctions(PyObject *module) {
  static PyMethodDef functions[] = {
      {"get_xla_handlers", getXlaHandlers, METH_NOARGS, nullptr},
      {"plan_xla_call", planXlaCall, METH_VARARGS, nullptr},
      {}};
  return PyModule_AddFunctions(module, functions) == 0;
}
