//===- Shortcuts.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Repeats the calls of a function of PyTorch tensors without running the Python
// code that first found their kernels.
//
//===----------------------------------------------------------------------===//

#include "Shortcuts.h"

#include <algorithm>
#include <utility>

using namespace actpy;

/// A call that has been forgotten takes the long way once more.
static constexpr size_t kMaxShortcuts = 256;

/// Stands for the function in errors, which the long way then words better.
static constexpr std::string_view kFunction = "shortcut";

/// Returns whether `predicate` holds for each item of `tuple` in turn.
template <typename Predicate>
static bool allOf(PyObject *tuple, Predicate predicate) {
  for (Py_ssize_t i = 0, end = PyTuple_Size(tuple); i < end; ++i)
    if (!predicate(PyTuple_GetItem(tuple, i)))
      return false;
  return true;
}

static PyObject *getType(PyObject *object) {
  return reinterpret_cast<PyObject *>(Py_TYPE(object));
}

static bool isNumber(PyObject *object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object);
}

bool Shortcuts::isTensor(PyObject *object) const {
  return std::any_of(
      tensorTypes.begin(), tensorTypes.end(),
      [&](const Ref &type) { return type.get() == getType(object); });
}

Ref Shortcuts::findAny(PyObject *call, PyObject *attribute) const {
  Ref value(Py_NewRef(Py_False));
  allOf(call, [&](PyObject *object) {
    if (isTensor(object))
      value.reset(PyObject_GetAttr(object, attribute));
    return value.get() == Py_False;
  });
  return value;
}

bool Shortcuts::read(PyObject *call, Operands &operands) const {
  auto add = [&](PyObject *object) {
    return operands.add(object, Operands::Role::Argument);
  };
  auto addTensor = [&](PyObject *each) { return !isTensor(each) || add(each); };
  auto addNumber = [&](PyObject *each) { return !isNumber(each) || add(each); };
  return allOf(call, addTensor) && allOf(call, addNumber);
}

const Shortcuts::Destination *Shortcuts::find(PyObject *call,
                                              const Operands &operands) const {
  auto [candidate, end] = shortcuts.equal_range(operands.getLayoutKey());
  for (; candidate != end; ++candidate) {
    const auto &[pattern, destination] = candidate->second;
    auto expected = pattern.begin();
    // Options are of built-in types, whose comparisons run no Python code.
    auto matches = [&](PyObject *object) {
      const auto &[type, option] = *expected++;
      return type.get() == getType(object) &&
             (!option ||
              PyObject_RichCompareBool(object, option.get(), Py_EQ) == 1);
    };
    if (static_cast<size_t>(PyTuple_Size(call)) == pattern.size() &&
        allOf(call, matches))
      return &destination;
  }
  return nullptr;
}

Ref Shortcuts::record(PyObject *call, PyObject *function) const {
  Ref numbers(PyList_New(0));
  Ref list(numbers ? Py_BuildValue("[O]", numbers.get()) : nullptr);
  auto append = [&](PyObject *object) {
    if (!isNumber(object))
      return !isTensor(object) || PyList_Append(list.get(), object) == 0;
    Ref number(PyNumber_Float(object));
    return number && PyList_Append(numbers.get(), number.get()) == 0;
  };
  Ref arguments(list && allOf(call, append) ? PyList_AsTuple(list.get())
                                            : nullptr);
  return Ref(arguments ? PyObject_CallObject(function, arguments.get())
                       : nullptr);
}

bool Shortcuts::add(PyObject *call, Destination destination) {
  Operands operands(library, kFunction);
  if (!read(call, operands))
    return false;
  if (find(call, operands))
    return true;

  Shortcut shortcut = {{}, std::move(destination)};
  allOf(call, [&](PyObject *object) {
    bool isOption = !isTensor(object) && !isNumber(object);
    shortcut.pattern.emplace_back(Py_NewRef(getType(object)),
                                  isOption ? Py_NewRef(object) : nullptr);
    return true;
  });
  // Releasing a kernel may run Python code, which must find the map whole.
  if (shortcuts.size() >= kMaxShortcuts)
    (void)std::exchange(shortcuts, {});
  shortcuts.emplace(operands.getLayoutKey(), std::move(shortcut));
  return true;
}

Ref Shortcuts::take(PyObject *call) const {
  static PyObject *kIsMeta = PyUnicode_InternFromString("is_meta");
  static PyObject *kRequiresGrad = PyUnicode_InternFromString("requires_grad");

  // PyTorch refuses to describe a meta tensor, but slowly. Most functions never
  // get one, and need not ask.
  if (hasRefused)
    if (Ref isMeta = findAny(call, kIsMeta); isMeta.get() != Py_False)
      return Ref(isMeta ? Py_NewRef(Py_None) : nullptr);
  Ref needsGradient = findAny(call, kRequiresGrad);
  if (needsGradient.get() == Py_True)
    needsGradient.reset(PyObject_CallNoArgs(isGradEnabled.get()));
  Operands operands(library, kFunction);
  if (!needsGradient || !read(call, operands)) {
    hasRefused = true;
    return nullptr;
  }
  const Destination *destination = find(call, operands);
  if (!destination)
    return Ref(Py_NewRef(Py_None));

  // Another thread may drop the shortcut while this one is using it.
  bool isRecorded = needsGradient.get() != Py_False;
  Ref callee(Py_NewRef(
      (isRecorded ? destination->record : destination->kernel).get()));
  Ref results = isRecorded ? record(call, callee.get())
                           : destination->launcher->call(operands, nullptr);
  if (results && PyTuple_Size(results.get()) == 1)
    return Ref(Py_NewRef(PyTuple_GetItem(results.get(), 0)));
  return results;
}
