//===- Module.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The entry point of `act_mlir._native`, and its only exported symbol.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"

using namespace actpy;

// NOLINTNEXTLINE(readability-identifier-naming)
PyMODINIT_FUNC PyInit__native() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                                   "act_mlir._native",
                                   nullptr,
                                   -1,
                                   nullptr,
                                   nullptr,
                                   nullptr,
                                   nullptr,
                                   nullptr};
  Ref module(PyModule_Create(&definition));
  for (auto add :
       {addCompilerFunctions, addFormats, addLauncherType, addMemoryFunctions,
        addShortcutsType, addToolFunction, addXlaFunctions})
    if (!module || !add(module.get()))
      return nullptr;
  return module.release();
}
