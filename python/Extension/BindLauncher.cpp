//===- BindLauncher.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The Python type of a launcher.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Launcher.h"

using namespace actpy;

namespace {
struct LauncherObject {
  PyObject base;
  /// Null until `__init__` has run.
  Launcher *launcher;
};
} // namespace

static Launcher *&getLauncher(PyObject *self) {
  return reinterpret_cast<LauncherObject *>(self)->launcher;
}

static int initialize(PyObject *self, PyObject *arguments, PyObject *) {
  const char *source = nullptr;
  Py_ssize_t size = 0;
  const char *entry = nullptr;
  const char *options = nullptr;
  PyObject *object = nullptr;
  PyObject *layOut = Py_None;
  Library library;
  if (!PyArg_ParseTuple(arguments, "s#ssO|O", &source, &size, &entry, &options,
                        &object, &layOut) ||
      !library.read(object))
    return -1;
  if (getLauncher(self)) {
    fail(PyExc_RuntimeError, "a launcher is initialised once");
    return -1;
  }
  getLauncher(self) = new Launcher(
      std::string(source, size), entry, options, std::move(library),
      Ref(layOut == Py_None ? nullptr : Py_NewRef(layOut)));
  return 0;
}

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  delete getLauncher(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *run(PyObject *self, PyObject *arguments, Py_ssize_t first,
                     PyObject *given) {
  if (Launcher *launcher = getLauncher(self))
    return launcher->call(arguments, first, given).release();
  return PyErr_Format(PyExc_RuntimeError, "the launcher is not initialised");
}

static PyObject *call(PyObject *self, PyObject *arguments, PyObject *keywords) {
  if (keywords && PyDict_Size(keywords) != 0)
    return PyErr_Format(PyExc_TypeError, "a kernel takes no keyword arguments");
  return run(self, arguments, 0, nullptr);
}

static PyObject *into(PyObject *self, PyObject *arguments) {
  if (PyTuple_Size(arguments) == 0 ||
      !PyTuple_Check(PyTuple_GetItem(arguments, 0)))
    return PyErr_Format(PyExc_TypeError,
                        "into() takes a tuple of results first");
  return run(self, arguments, 1, PyTuple_GetItem(arguments, 0));
}

Launcher *actpy::findLauncher(PyObject *object) {
  void *slot = PyType_GetSlot(Py_TYPE(object), Py_tp_call);
  return slot == reinterpret_cast<void *>(call) ? getLauncher(object) : nullptr;
}

bool actpy::addLauncherType(PyObject *module) {
  static PyMethodDef methods[] = {{"into", into, METH_VARARGS, nullptr}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_init, reinterpret_cast<void *>(initialize)},
      {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
      {Py_tp_call, reinterpret_cast<void *>(call)},
      {Py_tp_methods, methods},
      {}};
  static PyType_Spec spec = {"act_mlir._native.Launcher",
                             sizeof(LauncherObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  Ref type(PyType_FromSpec(&spec));
  return PyModule_AddObjectRef(module, "Launcher", type.get()) == 0;
}
