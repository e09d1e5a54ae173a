//===- Bindings.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The parts of the module. _native.pyi documents what they add to it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_BINDINGS_H
#define ACT_PYTHON_EXTENSION_BINDINGS_H

#include "Support.h"

namespace actpy {

class Launcher;

bool addCompilerFunctions(PyObject *module);
bool addFormats(PyObject *module);
bool addLauncherType(PyObject *module);
bool addMemoryFunctions(PyObject *module);
bool addShortcutsType(PyObject *module);
bool addToolFunction(PyObject *module);
bool addXlaFunctions(PyObject *module);

/// Returns the launcher that calling `object` goes straight to, if any.
Launcher *findLauncher(PyObject *object);

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_BINDINGS_H
