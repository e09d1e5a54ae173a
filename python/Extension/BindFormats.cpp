//===- BindFormats.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tables of formats, as lists of tuples.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "act/Artifact/Formats.h"

using namespace actpy;

/// Gives `module` a list called `name`, of what `describe` makes of each row.
template <typename Table, typename Describe>
static bool addTable(PyObject *module, const char *name, const Table &table,
                     Describe describe) {
  Ref list(PyList_New(0));
  for (const auto &row : table)
    if (Ref item(describe(row));
        !list || !item || PyList_Append(list.get(), item.get()) != 0)
      return false;
  return PyModule_AddObjectRef(module, name, list.get()) == 0;
}

bool actpy::addFormats(PyObject *module) {
  return addTable(module, "element_formats", actrt::kFormats,
                  [](const actrt::ElementFormat &format) {
                    return Py_BuildValue("ssiiid", format.arrayName,
                                         format.name, format.bits,
                                         format.exponentBits,
                                         format.fractionBits, format.largest);
                  }) &&
         addTable(module, "block_formats", actrt::kBlockFormats,
                  [](const actrt::BlockFormat &format) {
                    return Py_BuildValue(
                        "sssi", format.name,
                        actrt::getFormat(format.values).arrayName,
                        actrt::getFormat(format.scales).arrayName,
                        format.block);
                  });
}
