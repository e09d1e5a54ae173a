//===- Handles.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the opaque types of the C interface hold.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CAPI_HANDLES_H
#define ACT_LIB_CAPI_HANDLES_H

#include "act-c/Runtime.h"
#include "act/Runtime/Cuda.h"
#include "act/Runtime/Spare.h"

#include <deque>

struct ActError {
  ActErrorKind kind;
  std::string message;
};

struct ActDevice {
  std::shared_ptr<actrt::Device> device;
  /// The same object, or null if it is the CPU.
  actrt::CudaDevice *cuda = nullptr;
};

struct ActBuffer {
  std::shared_ptr<actrt::Device> device;
  actrt::Allocation memory;
  size_t size = 0;
};

struct ActFunction {
  ActFunction(const actrt::Program &program, const actrt::Function &function);

  const actrt::Program &program;
  const actrt::Function &function;
  std::vector<ActParameter> arguments;
  std::vector<ActParameter> results;
  mutable actrt::Spare<actrt::Call> lastCall;
};

struct ActProgram {
  ActProgram(const ActDevice &device, actrt::Program program);

  std::shared_ptr<actrt::Device> device;
  actrt::Program program;
  std::deque<ActFunction> functions;
};

namespace actrt::capi {

inline ActError *wrap(ActErrorKind kind, const Error &error) {
  return new ActError{error.isFromDevice ? ActErrorKindDevice : kind,
                      error.message};
}

static_assert(ActElementTypeF4E2M1FNX2 == int(ElementType::F4E2M1FNx2) &&
                  ActElementTypeF4E2M1FNX2 + 1 == std::size(kFormats),
              "the two lists of element types must be the same");

} // namespace actrt::capi

#endif // ACT_LIB_CAPI_HANDLES_H
