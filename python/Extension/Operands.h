//===- Operands.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the Python objects of one call into operands of the C API.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_OPERANDS_H
#define ACT_PYTHON_EXTENSION_OPERANDS_H

#include "Library.h"

#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

namespace actpy {

/// Copies extents and strides, which another thread could change once the GIL
/// is released. A usual call fits on the stack.
class Operands {
public:
  enum class Role : uint8_t { Argument, GivenResult, Allocated };

  Operands(const Library &library, std::string_view function);

  /// Appends an operand. Arguments come first.
  bool add(PyObject *object, Role role);

  /// The CPU, until there is an array.
  dlpack::Device getDevice() const { return device.value_or(dlpack::Device()); }

  /// Returns bytes that tell the types, shapes and strides of the arguments.
  /// They last as long as this object.
  std::string_view getLayoutKey() const;

  size_t getNumArguments() const { return numArguments; }
  const ActOperand *data() const { return operands.data(); }

private:
  bool addArray(PyObject *array, Role role);
  bool addView(PyObject *array, Role role);
  bool addTensor(const dlpack::Tensor &tensor);
  int64_t *allocate(size_t count) const;
  const int64_t *copy(const int64_t *values, size_t count);

  const Library &library;
  std::string_view function;
  std::optional<dlpack::Device> device;
  size_t numArguments = 0;

  std::byte stack[2048];
  mutable std::pmr::monotonic_buffer_resource memory{stack, sizeof(stack)};
  std::pmr::vector<ActOperand> operands{&memory};
  /// A capsule owns the memory that it describes.
  std::vector<Ref> capsules;
};

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_OPERANDS_H
