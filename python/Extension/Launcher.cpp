//===- Launcher.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Calls one function of a module on the arrays of one library. A call that
// repeats its arguments' layout runs no Python code but the library's own.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"

#include "Description.h"
#include "ElementTypes.h"

#include <algorithm>
#include <utility>

using namespace actpy;
using Role = Operands::Role;

/// The layouts that a function remembers on each device.
static constexpr size_t kMaxLayouts = 256;

/// The workspace is allocated as an array of these, of which it holds a whole
/// number.
static constexpr ActElementType kWorkspaceType = ActElementTypeF64;
static constexpr size_t kWorkspaceElementBytes = 8;

std::shared_ptr<ActProgram> Launcher::compile(dlpack::Device device) const {
  // Launchers of one source share its program. A CUDA graph may launch a kernel
  // after its Python object is gone, so a GPU's programs are never released.
  using Key = std::tuple<int, int, std::string, std::string, std::string>;
  static auto &shared = *new std::map<Key, std::weak_ptr<ActProgram>>();
  static auto &onGpus = *new std::vector<std::shared_ptr<ActProgram>>();
  Key key = {device.type, device.id, entry, options, source};
  if (auto found = shared.find(key); found != shared.end())
    if (std::shared_ptr<ActProgram> program = found->second.lock())
      return program;

  const ActDevice *handle = getDevice(device);
  ActSource request = {source.data(), source.size(), nullptr, entry.c_str(),
                       options.c_str()};
  ActProgram *compiled = nullptr;
  if (!handle || !check(withoutGil(
                     [&] { return actCompile(&request, handle, &compiled); })))
    return nullptr;
  std::shared_ptr<ActProgram> program(compiled, [key](ActProgram *released) {
    shared.erase(key);
    actProgramDestroy(released);
  });
  shared[key] = program;
  if (device.type == dlpack::kCuda)
    onGpus.push_back(program);
  return program;
}

Launcher::Target *Launcher::getTarget(dlpack::Device device) {
  auto find = [&]() -> Target * {
    for (Target &target : targets)
      if (target.device == device)
        return &target;
    return nullptr;
  };
  if (Target *target = find())
    return target;

  Target target = {device, compile(device), nullptr, {}};
  if (!target.program ||
      !check(actProgramLookup(target.program.get(), entry.c_str(),
                              &target.function)))
    return nullptr;
  // Another thread may have compiled it too.
  Target *rival = find();
  return rival ? rival : &targets.emplace_back(std::move(target));
}

/// Returns whether a call may leave rows of `result` unwritten. Those are of
/// `[experts, tokens, ...]`, or of each expert's swizzled scales, and lie
/// beyond counts that an argument gives.
static bool mayHaveDeadRows(const ActFunction *function,
                            const ActParameter &result) {
  size_t count = 0;
  const ActParameter *arguments = actFunctionGetArguments(function, &count);
  bool maySwizzle = result.type == ActElementTypeF8E8M0FNU ||
                    result.type == ActElementTypeF8E4M3FN;
  return result.rank >= (maySwizzle ? 2 : 3) &&
         std::any_of(arguments, arguments + count, [](ActParameter argument) {
           return argument.type == ActElementTypeI32 && argument.rank == 1;
         });
}

Ref Launcher::makeAllocators(const Target &target, const Operands &operands,
                             size_t numArguments) const {
  struct Array {
    ActElementType type;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    bool isZeroed = false;
  };
  size_t numResults = 0;
  const ActParameter *results =
      actFunctionGetResults(target.function, &numResults);
  std::vector<Array> arrays(numResults);
  std::vector<ActLayout> layouts;
  for (size_t i = 0; i < numResults; ++i) {
    std::vector<int64_t> room(results[i].rank);
    arrays[i] = {results[i].type, room, room,
                 mayHaveDeadRows(target.function, results[i])};
    layouts.push_back({arrays[i].shape.data(), arrays[i].strides.data()});
  }
  size_t workspaceBytes = 0;
  if (!check(actFunctionInferResults(target.function, operands.data(),
                                     numArguments, layouts.data(),
                                     &workspaceBytes)))
    return nullptr;
  if (int64_t length = workspaceBytes / kWorkspaceElementBytes)
    arrays.push_back({kWorkspaceType, {length}, {1}});

  Ref allocators(PyTuple_New(arrays.size()));
  for (size_t i = 0; allocators && i < arrays.size(); ++i) {
    Ref shape = makeTuple(arrays[i].shape);
    Ref strides = makeTuple(arrays[i].strides);
    if (shape && strides && layOut && i < numResults)
      strides.reset(PyObject_CallFunction(layOut.get(), "nOO",
                                          static_cast<Py_ssize_t>(i),
                                          shape.get(), strides.get()));
    if (!shape || !strides)
      return nullptr;
    PyObject *allocator = PyObject_CallFunction(
        library.makeAllocator.get(), "s(ii)OOO",
        getElementType(arrays[i].type).name, target.device.type,
        target.device.id, shape.get(), strides.get(),
        arrays[i].isZeroed ? Py_True : Py_False);
    if (!allocator || PyTuple_SetItem(allocators.get(), i, allocator) != 0)
      return nullptr;
  }
  return allocators;
}

Ref Launcher::getAllocators(Target &target, const Operands &operands,
                            size_t numArguments) const {
  auto &known = target.allocators;
  std::string_view key = operands.getLayoutKey();
  if (auto found = known.find(key); found != known.end())
    return Ref(Py_NewRef(found->second.get()));

  Ref allocators = makeAllocators(target, operands, numArguments);
  if (!allocators)
    return nullptr;
  // Releasing an allocator may run Python code, which must find the map whole.
  if (known.size() >= kMaxLayouts)
    (void)std::exchange(known, {});
  known.emplace(key, Py_NewRef(allocators.get()));
  return allocators;
}

bool Launcher::launch(const Target &target, ActCall call) const {
  auto [type, id] = target.device;
  const ActDevice *toAwait = nullptr;
  if (type == dlpack::kCuda && library.exchangeApi) {
    if (library.exchangeApi->getCurrentStream(type, id, &call.stream) != 0)
      return false;
  } else if (type == dlpack::kCuda) {
    Ref stream(PyObject_CallFunction(library.getStream.get(), "i", id));
    if (stream.get() == Py_None)
      toAwait = getDevice(target.device);
    else if (stream)
      call.stream = PyLong_AsVoidPtr(stream.get());
    if (PyErr_Occurred())
      return false;
  }

  // A launch may compile, run on the CPU, or wait for room in the GPU's queue.
  return check(withoutGil([&] {
    if (target.device.type == dlpack::kCpu)
      return launchOnCpu(target.function, call, library.parallelApi);
    ActError *error = actFunctionLaunch(target.function, &call);
    return !error && toAwait ? actDeviceSynchronize(toAwait) : error;
  }));
}

Ref Launcher::call(PyObject *arguments, Py_ssize_t first, PyObject *given) {
  Operands operands(library, entry);
  for (Py_ssize_t i = first, end = PyTuple_Size(arguments); i < end; ++i)
    if (!operands.add(PyTuple_GetItem(arguments, i), Role::Argument))
      return nullptr;
  return call(operands, given);
}

Ref Launcher::call(Operands &operands, PyObject *given) {
  size_t numArguments = operands.getNumArguments();
  Target *target = getTarget(operands.getDevice());
  if (!target)
    return nullptr;

  size_t numResults = 0;
  actFunctionGetResults(target->function, &numResults);
  if (given && static_cast<size_t>(PyTuple_Size(given)) != numResults)
    return Ref(PyErr_Format(PyExc_TypeError,
                            "'%s' has %zu result%s, but the call has %zd",
                            entry.c_str(), numResults,
                            numResults == 1 ? "" : "s", PyTuple_Size(given)));
  Ref allocators = getAllocators(*target, operands, numArguments);
  Ref results(allocators ? PyTuple_New(numResults) : nullptr);
  if (!results)
    return nullptr;
  auto allocate = [&](size_t i) {
    return PyObject_CallNoArgs(PyTuple_GetItem(allocators.get(), i));
  };
  for (size_t i = 0; i < numResults; ++i) {
    PyObject *result = given ? PyTuple_GetItem(given, i) : Py_None;
    Role role = result == Py_None ? Role::Allocated : Role::GivenResult;
    result = role == Role::Allocated ? allocate(i) : Py_NewRef(result);
    if (!result || PyTuple_SetItem(results.get(), i, result) != 0 ||
        !operands.add(result, role))
      return nullptr;
    if (role == Role::Allocated && target->device.type == dlpack::kCpu)
      adviseHugePages(operands.data()[numArguments + i]);
  }

  ActCall call = {};
  Ref workspace;
  if (static_cast<size_t>(PyTuple_Size(allocators.get())) > numResults) {
    workspace.reset(allocate(numResults));
    if (!workspace || !operands.add(workspace.get(), Role::Allocated))
      return nullptr;
    const ActOperand &memory = operands.data()[numArguments + numResults];
    call.workspace = memory.data;
    call.workspaceSize = memory.shape[0] * kWorkspaceElementBytes;
  }
  call.arguments = operands.data();
  call.numArguments = numArguments;
  call.results = operands.data() + numArguments;
  call.numResults = numResults;
  return launch(*target, call) ? std::move(results) : nullptr;
}
