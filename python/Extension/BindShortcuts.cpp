//===- BindShortcuts.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The Python type of a function's shortcuts.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Shortcuts.h"

using namespace actpy;

namespace {
struct ShortcutsObject {
  PyObject base;
  Shortcuts *shortcuts;
};
} // namespace

static Shortcuts *&getShortcuts(PyObject *self) {
  return reinterpret_cast<ShortcutsObject *>(self)->shortcuts;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *) {
  PyObject *object = nullptr;
  PyObject *tensorTypes = nullptr;
  PyObject *isGradEnabled = nullptr;
  Library library;
  if (!PyArg_ParseTuple(arguments, "OO!O", &object, &PyTuple_Type, &tensorTypes,
                        &isGradEnabled) ||
      !library.read(object))
    return nullptr;
  std::vector<Ref> types(PyTuple_Size(tensorTypes));
  for (size_t i = 0; i < types.size(); ++i)
    types[i].reset(Py_NewRef(PyTuple_GetItem(tensorTypes, i)));
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self)
    getShortcuts(self) = new Shortcuts(std::move(library), std::move(types),
                                       Ref(Py_NewRef(isGradEnabled)));
  return self;
}

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  delete getShortcuts(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

static PyObject *add(PyObject *self, PyObject *arguments) {
  PyObject *call = nullptr;
  PyObject *kernel = nullptr;
  PyObject *record = nullptr;
  if (!PyArg_ParseTuple(arguments, "O!OO", &PyTuple_Type, &call, &kernel,
                        &record))
    return nullptr;
  if (Launcher *launcher = findLauncher(kernel);
      launcher &&
      !getShortcuts(self)->add(
          call, {launcher, Ref(Py_NewRef(kernel)), Ref(Py_NewRef(record))}))
    return nullptr;
  Py_RETURN_NONE;
}

static PyObject *take(PyObject *self, PyObject *call) {
  if (!PyTuple_CheckExact(call))
    return PyErr_Format(PyExc_TypeError, "take() takes a tuple");
  return getShortcuts(self)->take(call).release();
}

bool actpy::addShortcutsType(PyObject *module) {
  static PyMethodDef methods[] = {
      {"add", add, METH_VARARGS, nullptr}, {"take", take, METH_O, nullptr}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void *>(create)},
      {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
      {Py_tp_methods, methods},
      {}};
  static PyType_Spec spec = {"act_mlir._native.Shortcuts",
                             sizeof(ShortcutsObject), 0, Py_TPFLAGS_DEFAULT,
                             slots};
  Ref type(PyType_FromSpec(&spec));
  return PyModule_AddObjectRef(module, "Shortcuts", type.get()) == 0;
}
