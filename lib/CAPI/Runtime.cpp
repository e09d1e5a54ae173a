//===- Runtime.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to errors, devices, buffers and programs.
//
//===----------------------------------------------------------------------===//

#include "Handles.h"

#include <algorithm>

using namespace actrt;
using namespace actrt::capi;

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

ActErrorKind actErrorGetKind(const ActError *error) { return error->kind; }

const char *actErrorGetMessage(const ActError *error) {
  return error->message.c_str();
}

void actErrorDestroy(ActError *error) { delete error; }

//===----------------------------------------------------------------------===//
// Devices and buffers
//===----------------------------------------------------------------------===//

ActDevice *actDeviceOpenCpu() { return new ActDevice{createCpuDevice()}; }

ActError *actDeviceOpenCuda(int ordinal, ActDevice **device) {
  Result<std::unique_ptr<CudaDevice>> gpu = CudaDevice::open(ordinal);
  if (!gpu.ok())
    return wrap(ActErrorKindDevice, gpu.error());
  CudaDevice *cuda = gpu->get();
  *device = new ActDevice{std::move(*gpu), cuda};
  return nullptr;
}

void actDeviceDestroy(ActDevice *device) { delete device; }

ActError *actDeviceAllocate(const ActDevice *device, size_t size,
                            ActBuffer **buffer) {
  Result<Allocation> memory = device->device->allocate(size);
  if (!memory.ok())
    return wrap(ActErrorKindDevice, memory.error());
  *buffer = new ActBuffer{device->device, std::move(*memory), size};
  return nullptr;
}

ActError *actDeviceAllocateZeroed(const ActDevice *device, size_t size,
                                  ActBuffer **buffer) {
  // Large enough to hide what starting a copy costs.
  constexpr size_t kChunkBytes = 4 << 20;
  Result<Allocation> memory = device->device->allocate(size);
  if (!memory.ok())
    return wrap(ActErrorKindDevice, memory.error());
  std::vector<char> zeros(std::min(size, kChunkBytes));
  for (size_t done = 0; done < size; done += zeros.size()) {
    Status status = device->device->upload(
        static_cast<char *>(memory->get()) + done, zeros.data(),
        std::min(zeros.size(), size - done));
    if (!status.ok())
      return wrap(ActErrorKindDevice, status.error());
  }
  *buffer = new ActBuffer{device->device, std::move(*memory), size};
  return nullptr;
}

ActError *actDeviceSynchronize(const ActDevice *device) {
  Status status = device->device->synchronize();
  return status.ok() ? nullptr : wrap(ActErrorKindDevice, status.error());
}

void *actBufferGetData(const ActBuffer *buffer) { return buffer->memory.get(); }

size_t actBufferGetSize(const ActBuffer *buffer) { return buffer->size; }

void actBufferDestroy(ActBuffer *buffer) { delete buffer; }

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

ActProgram::ActProgram(const ActDevice &device, Program program)
    : device(device.device), program(std::move(program)) {
  for (const Function &function : this->program.getManifest().functions)
    functions.emplace_back(this->program, function);
}

ActError *actProgramLoad(const void *artifact, size_t size,
                         const ActDevice *device, ActProgram **program) {
  Result<Artifact> read =
      deserialize({static_cast<const char *>(artifact), size});
  if (!read.ok())
    return wrap(ActErrorKindProgram, read.error());
  if (!device->cuda)
    return wrap(ActErrorKindDevice, {"an artifact holds PTX, which the CPU "
                                     "cannot run; load it onto a GPU"});
  Result<Program> loaded = device->cuda->load(*read);
  if (!loaded.ok())
    return wrap(ActErrorKindDevice, loaded.error());
  *program = new ActProgram(*device, std::move(*loaded));
  return nullptr;
}

void actProgramDestroy(ActProgram *program) { delete program; }

size_t actProgramGetNumFunctions(const ActProgram *program) {
  return program->functions.size();
}

const ActFunction *actProgramGetFunction(const ActProgram *program,
                                         size_t index) {
  return index < program->functions.size() ? &program->functions[index]
                                           : nullptr;
}

ActError *actProgramLookup(const ActProgram *program, const char *name,
                           const ActFunction **function) {
  Result<const Function *> found = program->program.lookup(name ? name : "");
  if (!found.ok())
    return wrap(ActErrorKindValue, found.error());
  *function =
      &program->functions[*found -
                          program->program.getManifest().functions.data()];
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

static std::vector<ActParameter>
wrap(const std::vector<Parameter> &parameters) {
  std::vector<ActParameter> wrapped;
  wrapped.reserve(parameters.size());
  for (const Parameter &parameter : parameters) {
    wrapped.push_back({static_cast<ActElementType>(parameter.type),
                       parameter.isScalar, parameter.shape.size(),
                       parameter.shape.data()});
  }
  return wrapped;
}

ActFunction::ActFunction(const Program &program, const Function &function)
    : program(program), function(function), arguments(wrap(function.arguments)),
      results(wrap(function.results)) {}

const char *actFunctionGetName(const ActFunction *function) {
  return function->function.name.c_str();
}

const ActParameter *actFunctionGetArguments(const ActFunction *function,
                                            size_t *count) {
  *count = function->arguments.size();
  return function->arguments.data();
}

const ActParameter *actFunctionGetResults(const ActFunction *function,
                                          size_t *count) {
  *count = function->results.size();
  return function->results.data();
}
