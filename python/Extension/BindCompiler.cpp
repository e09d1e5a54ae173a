//===- BindCompiler.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The module's functions that need no array.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Description.h"
#include "act/Compiler/Compiler.h"

using namespace actpy;

/// Returns what `produce` gives, as the object that `create` makes of it.
template <typename Produce>
static PyObject *getBuffer(decltype(PyBytes_FromStringAndSize) *create,
                           Produce produce) {
  ActBuffer *buffer = nullptr;
  if (!check(withoutGil([&] { return produce(&buffer); })))
    return nullptr;
  PyObject *contents =
      create(static_cast<const char *>(actBufferGetData(buffer)),
             actBufferGetSize(buffer));
  actBufferDestroy(buffer);
  return contents;
}

static PyObject *listFunctions(PyObject *, PyObject *arguments) {
  ActSource source = {};
  if (!PyArg_ParseTuple(arguments, "s#s", &source.data, &source.size,
                        &source.options))
    return nullptr;
  const ActDevice *cpu = getDevice({});
  ActProgram *program = nullptr;
  if (!check(withoutGil([&] { return actCompile(&source, cpu, &program); })))
    return nullptr;
  std::unique_ptr<ActProgram, Deleter<actProgramDestroy>> owner(program);

  Ref names(PyList_New(0));
  for (size_t i = 0; names && i < actProgramGetNumFunctions(program); ++i) {
    Ref name(PyUnicode_FromString(
        actFunctionGetName(actProgramGetFunction(program, i))));
    if (!name || PyList_Append(names.get(), name.get()) != 0)
      return nullptr;
  }
  return names.release();
}

static PyObject *compileToPtx(PyObject *, PyObject *arguments) {
  ActSource source = {};
  if (!PyArg_ParseTuple(arguments, "s#zs", &source.data, &source.size,
                        &source.entry, &source.options))
    return nullptr;
  return getBuffer(PyUnicode_FromStringAndSize, [&](ActBuffer **ptx) {
    return actCompileToPtx(&source, ptx);
  });
}

static PyObject *generateVjp(PyObject *, PyObject *arguments) {
  ActSource source = {};
  PyObject *tuple = nullptr;
  std::vector<int64_t> wrt;
  if (!PyArg_ParseTuple(arguments, "s#sO!", &source.data, &source.size,
                        &source.entry, &PyTuple_Type, &tuple) ||
      !readIntegers(tuple, wrt))
    return nullptr;
  return getBuffer(PyUnicode_FromStringAndSize, [&](ActBuffer **module) {
    return actGenerateVjp(&source, wrt.data(), wrt.size(), module);
  });
}

static PyObject *findSharing(PyObject *, PyObject *arguments) {
  ActSource source = {};
  if (!PyArg_ParseTuple(arguments, "s#s", &source.data, &source.size,
                        &source.entry))
    return nullptr;
  return getBuffer(PyBytes_FromStringAndSize, [&](ActBuffer **table) {
    return actFindSharing(&source, table);
  });
}

static PyObject *countKernels(PyObject *, PyObject *arguments) {
  ActSource source = {};
  size_t count = 0;
  if (!PyArg_ParseTuple(arguments, "s#s", &source.data, &source.size,
                        &source.entry) ||
      !check(withoutGil([&] { return actCountKernels(&source, &count); })))
    return nullptr;
  return PyLong_FromSize_t(count);
}

static PyObject *listRowOps(PyObject *, PyObject *) {
  std::string lines;
  for (const std::string &name : mlir::act::listRowOps())
    lines += name + '\n';
  return PyUnicode_FromString(lines.c_str());
}

static PyObject *getCacheStatistics(PyObject *, PyObject *) {
  ActCacheStatistics statistics = actGetCacheStatistics();
  return Py_BuildValue("KK", statistics.hits, statistics.misses);
}

static PyObject *waitForBackgroundWork(PyObject *, PyObject *) {
  withoutGil(actWaitForBackgroundWork);
  Py_RETURN_NONE;
}

bool actpy::addCompilerFunctions(PyObject *module) {
  static PyMethodDef functions[] = {
      {"list_functions", listFunctions, METH_VARARGS, nullptr},
      {"compile_to_ptx", compileToPtx, METH_VARARGS, nullptr},
      {"generate_vjp", generateVjp, METH_VARARGS, nullptr},
      {"find_sharing", findSharing, METH_VARARGS, nullptr},
      {"count_kernels", countKernels, METH_VARARGS, nullptr},
      {"list_row_ops", listRowOps, METH_NOARGS, nullptr},
      {"get_cache_statistics", getCacheStatistics, METH_NOARGS, nullptr},
      {"wait_for_background_work", waitForBackgroundWork, METH_NOARGS, nullptr},
      {}};
  // By then no daemon thread can begin to compile, and the driver and LLVM are
  // still whole.
  if (Py_AtExit(actStopBackgroundWork) != 0)
    std::atexit(actStopBackgroundWork);
  return PyModule_AddFunctions(module, functions) == 0;
}
