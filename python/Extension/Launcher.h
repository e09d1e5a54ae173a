//===- Launcher.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Calls one function of a module on the arrays of one library.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_LAUNCHER_H
#define ACT_PYTHON_EXTENSION_LAUNCHER_H

#include "Operands.h"

#include <deque>
#include <map>

namespace actpy {

class Launcher {
public:
  /// `layOut` is null, or a callable that chooses the strides of new results.
  Launcher(std::string source, std::string entry, std::string options,
           Library library, Ref layOut)
      : source(std::move(source)), entry(std::move(entry)),
        options(std::move(options)), library(std::move(library)),
        layOut(std::move(layOut)) {}

  /// Takes the items of the tuple `arguments` from `first` on. `given` is null,
  /// or a tuple with an array or None for each result. Returns the results.
  Ref call(PyObject *arguments, Py_ssize_t first, PyObject *given);

  /// The same, for arguments that have been read.
  Ref call(Operands &operands, PyObject *given);

private:
  /// The function on one device.
  struct Target {
    dlpack::Device device;
    std::shared_ptr<ActProgram> program;
    const ActFunction *function;
    /// Maps a layout key to the result of `makeAllocators`.
    std::map<std::string, Ref, std::less<>> allocators;
  };

  std::shared_ptr<ActProgram> compile(dlpack::Device device) const;
  Target *getTarget(dlpack::Device device);

  /// Each returns a tuple of callables: one that allocates each result, and
  /// then one for the workspace, if one is needed.
  Ref getAllocators(Target &target, const Operands &operands,
                    size_t numArguments) const;
  Ref makeAllocators(const Target &target, const Operands &operands,
                     size_t numArguments) const;

  bool launch(const Target &target, ActCall call) const;

  std::string source;
  std::string entry;
  std::string options;
  Library library;
  Ref layOut;
  std::deque<Target> targets;
};

} // namespace actpy

#endif // ACT_PYTHON_EXTENSION_LAUNCHER_H
