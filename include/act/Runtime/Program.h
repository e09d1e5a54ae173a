//===- Program.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The launcher: checks a call against the manifest and starts its kernels.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_PROGRAM_H
#define ACT_RUNTIME_PROGRAM_H

#include "act/Artifact/Manifest.h"
#include "act/Artifact/Result.h"
#include "act/Runtime/Device.h"

#include <memory>
#include <string_view>
#include <vector>

namespace actrt {

using Shape = std::vector<int64_t>;

/// A view of device memory that the caller owns.
struct Tensor {
  ElementType type = ElementType::F32;
  /// The element whose indices are all 0.
  void *data = nullptr;
  Shape shape;
  /// In elements. They may be negative, and on an argument 0.
  std::vector<int64_t> strides;
};

/// A tensor, or a scalar, which is rounded to its parameter's type.
using Argument = std::variant<Tensor, double>;

/// Returns the strides of a row-major tensor without gaps.
std::vector<int64_t> getContiguousStrides(const Shape &shape);

/// Returns strides without gaps for a result of the given shape, in the
/// dimension order of the first argument of that rank that has no dimension to
/// spare: a transposed argument gets a transposed result.
std::vector<int64_t> getResultStrides(const Shape &shape,
                                      const std::vector<Argument> &arguments);

/// What the caller must provide beside the arguments.
struct Requirements {
  std::vector<Shape> resultShapes;
  size_t workspaceBytes = 0;
};

/// The operands of one call.
struct Call {
  std::vector<Argument> arguments;
  std::vector<Tensor> results;
  /// Scratch memory aligned to 16 bytes, whose contents do not matter.
  void *workspace = nullptr;
  size_t workspaceBytes = 0;
};

/// A compiled module on a device. Its methods are safe to call from several
/// threads, and take a function of its own manifest.
class Program {
public:
  /// Copies the manifest's constants to `device`, which must outlive the
  /// result.
  static Result<Program>
  create(Manifest manifest, std::unique_ptr<Kernels> kernels, Device &device);

  Program(Program &&) noexcept;
  Program &operator=(Program &&) noexcept;
  ~Program();

  const Manifest &getManifest() const { return manifest; }

  /// Finds a function by name. An empty name stands for the only function.
  Result<const Function *> lookup(std::string_view name) const;

  /// Checks just the number of operands, which are scalars, and element types.
  static Status checkTypes(const Function &function,
                           const std::vector<Argument> &arguments,
                           const std::vector<Tensor> *results = nullptr);

  /// Checks the arguments' types, shapes and scalars. Reads no tensor data.
  static Result<Requirements>
  getRequirements(const Function &function,
                  const std::vector<Argument> &arguments);

  /// Returns the launches that `launch` would make, or the error it would give.
  Result<std::vector<const Launch *>> explain(const Function &function,
                                              const Call &call) const;

  /// Checks the whole call, and only then starts its kernels on `stream`. Takes
  /// no device memory, copies nothing and does not wait.
  ///
  /// A result may be exactly an argument, or exactly a part that `act.split`
  /// takes from it. Any other overlap with written memory is refused.
  Status launch(const Function &function, const Call &call,
                Stream stream = nullptr) const;

private:
  struct FunctionState;

  Program();
  Result<FunctionState *> getState(const Function &function) const;

  Manifest manifest;
  std::unique_ptr<Kernels> kernels;
  std::vector<std::unique_ptr<FunctionState>> states;
};

} // namespace actrt

#endif // ACT_RUNTIME_PROGRAM_H
