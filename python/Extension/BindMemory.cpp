//===- BindMemory.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Memory for the results of libraries that lend no allocator, and its way back
// to them by DLPack.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Description.h"
#include "ElementTypes.h"

using namespace actpy;

namespace {
/// A consumer may drop its share on any thread, without the GIL.
using Memory = std::shared_ptr<ActBuffer>;

/// What a DLPack capsule owns.
template <typename Managed>
struct Export {
  Managed managed = {};
  Description description;
  Memory memory;
};
} // namespace

static constexpr const char *kMemoryCapsule = "act_mlir.memory";

static Memory *getMemory(PyObject *capsule) {
  return static_cast<Memory *>(PyCapsule_GetPointer(capsule, kMemoryCapsule));
}

static PyObject *allocate(PyObject *, PyObject *arguments) {
  const char *name = nullptr;
  dlpack::Device device;
  Py_ssize_t length = 0;
  int isZeroed = 0;
  if (!PyArg_ParseTuple(arguments, "s(ii)np", &name, &device.type, &device.id,
                        &length, &isZeroed))
    return nullptr;
  const ElementType *type = getElementType(name);
  if (!type)
    return nullptr;
  size_t size = length * type->bytes;
  const ActDevice *handle = getDevice(device);
  ActBuffer *buffer = nullptr;
  auto *take = isZeroed ? actDeviceAllocateZeroed : actDeviceAllocate;
  if (!handle ||
      !check(withoutGil([&] { return take(handle, size, &buffer); })))
    return nullptr;
  PyObject *capsule =
      PyCapsule_New(new Memory(buffer, actBufferDestroy), kMemoryCapsule,
                    [](PyObject *capsule) { delete getMemory(capsule); });
  return Py_BuildValue("NNn", capsule,
                       PyLong_FromVoidPtr(actBufferGetData(buffer)),
                       static_cast<Py_ssize_t>(size));
}

template <typename Managed>
static PyObject *exportAs(const Memory &memory, PyObject *description,
                          Managed header) {
  auto owner = std::make_unique<Export<Managed>>();
  if (!owner->description.read(description))
    return nullptr;
  owner->memory = memory;
  Managed &managed = owner->managed = header;
  managed.tensor = owner->description.tensor;
  managed.context = owner.release();
  managed.deleter = [](Managed *self) {
    delete static_cast<Export<Managed> *>(self->context);
  };
  return PyCapsule_New(&managed, Managed::kCapsule, [](PyObject *capsule) {
    // A consumer that takes the tensor renames the capsule.
    if (!PyCapsule_IsValid(capsule, Managed::kCapsule))
      return;
    auto *self = static_cast<Managed *>(
        PyCapsule_GetPointer(capsule, Managed::kCapsule));
    self->deleter(self);
  });
}

static PyObject *exportMemory(PyObject *, PyObject *arguments) {
  PyObject *capsule = nullptr;
  PyObject *description = nullptr;
  int isVersioned = 0;
  int isCopied = 0;
  if (!PyArg_ParseTuple(arguments, "OO!pp", &capsule, &PyTuple_Type,
                        &description, &isVersioned, &isCopied))
    return nullptr;
  const Memory *memory = getMemory(capsule);
  if (!memory)
    return nullptr;
  if (!isVersioned)
    return exportAs(*memory, description, dlpack::LegacyTensor());
  dlpack::VersionedTensor header = {};
  header.flags = isCopied ? dlpack::kIsCopied : 0;
  return exportAs(*memory, description, header);
}

bool actpy::addMemoryFunctions(PyObject *module) {
  static PyMethodDef functions[] = {
      {"allocate", allocate, METH_VARARGS, nullptr},
      {"export", exportMemory, METH_VARARGS, nullptr},
      {}};
  return PyModule_AddFunctions(module, functions) == 0;
}
