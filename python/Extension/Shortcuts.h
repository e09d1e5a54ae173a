//===- Shortcuts.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Repeats the calls of a function of PyTorch tensors without running the Python
// code that first found their kernels.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_SHORTCUTS_H
#define ACT_PYTHON_EXTENSION_SHORTCUTS_H

#include "Launcher.h"

namespace actpy {

/// A call is a tuple of tensors, numbers and options in any order. It repeats
/// another if their types, layouts and options are the same.
class Shortcuts {
public:
  struct Destination {
    Launcher *launcher;
    /// The object that owns `launcher`.
    Ref kernel;
    /// If a gradient is needed, `record(numbers, *tensors)` is called instead.
    Ref record;
  };

  /// `tensorTypes` are the exact types that a kernel may be given.
  Shortcuts(Library library, std::vector<Ref> tensorTypes, Ref isGradEnabled)
      : library(std::move(library)), tensorTypes(std::move(tensorTypes)),
        isGradEnabled(std::move(isGradEnabled)) {}

  bool add(PyObject *call, Destination destination);

  /// Returns the only result or a tuple of several, or None for a new call.
  Ref take(PyObject *call) const;

private:
  struct Shortcut {
    /// Of each argument, its type, and its value if it is an option.
    std::vector<std::pair<Ref, Ref>> pattern;
    Destination destination;
  };

  bool isTensor(PyObject *object) const;
  /// Returns the first tensor's `attribute` that is not False, or else False.
  Ref findAny(PyObject *call, PyObject *attribute) const;
  /// Appends the tensors and then the numbers, as a kernel takes them.
  bool read(PyObject *call, Operands &operands) const;
  const Destination *find(PyObject *call, const Operands &operands) const;
  Ref record(PyObject *call, PyObject *function) const;

  Library library;
  std::vector<Ref> tensorTypes;
  Ref isGradEnabled;
  /// Whether the arguments of some call could not be read.
  mutable bool hasRefused = false;
  /// By layout key.
  std::multimap<std::string, Shortcut, std::less<>> shortcuts;
};

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_SHORTCUTS_H
