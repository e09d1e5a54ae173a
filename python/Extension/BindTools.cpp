//===- BindTools.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs the command-line tools, which are linked in here so that the wheel holds
// LLVM once.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Common/Mains.h"

#include <map>
#include <vector>

using namespace actpy;
using namespace mlir::act::tool;

static PyObject *runTool(PyObject *, PyObject *arguments) {
  std::vector<char *> argv;
  for (Py_ssize_t i = 0; i < PyTuple_Size(arguments); ++i)
    if (!argv.emplace_back(PyBytes_AsString(PyTuple_GetItem(arguments, i))))
      return nullptr;
  const std::map<std::string, int (*)(int, char **)> tools = {
      {"act-compile", compileMain}, {"act-opt", optMain}, {"act-run", runMain}};
  auto tool = tools.find(argv.empty() ? "" : argv.front());
  if (tool == tools.end())
    return PyErr_Format(PyExc_ValueError, "the first argument names no tool");
  int argc = argv.size();
  argv.push_back(nullptr);
  return PyLong_FromLong(tool->second(argc, argv.data()));
}

bool actpy::addToolFunction(PyObject *module) {
  static PyMethodDef functions[] = {
      {"run_tool", runTool, METH_VARARGS, nullptr}, {}};
  return PyModule_AddFunctions(module, functions) == 0;
}
