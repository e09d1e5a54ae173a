//===- XlaFunctions.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions that XLA's executables call.
//
//===----------------------------------------------------------------------===//

#include "XlaFunctions.h"

#include "act-c/Compiler.h"

#include <map>
#include <mutex>
#include <string>
#include <tuple>

using namespace actpy;

namespace {
struct Slot {
  /// Held while it is compiled, so that other functions need not wait.
  std::mutex mutex;
  const ActFunction *function = nullptr;
};
} // namespace

static Slot &findSlot(const FunctionKey &key) {
  using Stored =
      std::tuple<std::optional<int>, std::string, std::string, std::string>;
  static auto &mutex = *new std::mutex();
  static auto &slots = *new std::map<Stored, Slot, std::less<>>();

  auto view = std::tuple(key.gpu, key.entry, key.options, key.source);
  std::scoped_lock lock(mutex);
  auto found = slots.find(view);
  return found != slots.end() ? found->second : slots[Stored(view)];
}

static ActError *compile(const FunctionKey &key, const ActFunction **function) {
  ActDevice *device = nullptr;
  if (!key.gpu)
    device = actDeviceOpenCpu();
  else if (ActError *error = actDeviceOpenCuda(*key.gpu, &device))
    return error;

  std::string entry(key.entry);
  std::string options(key.options);
  ActSource source = {key.source.data(), key.source.size(), nullptr,
                      entry.c_str(), options.c_str()};
  ActProgram *program = nullptr;
  ActError *error = actCompile(&source, device, &program);
  actDeviceDestroy(device);
  if (!error)
    error = actProgramLookup(program, entry.c_str(), function);
  if (error)
    actProgramDestroy(program);
  return error;
}

ActError *actpy::findFunction(const FunctionKey &key,
                              const ActFunction **function) {
  Slot &slot = findSlot(key);
  std::scoped_lock lock(slot.mutex);
  ActError *error = slot.function ? nullptr : compile(key, &slot.function);
  *function = slot.function;
  return error;
}

ActError *actpy::findRequirements(const ActFunction *function,
                                  const std::vector<ActOperand> &arguments,
                                  Requirements &requirements) {
  size_t count = 0;
  const ActParameter *results = actFunctionGetResults(function, &count);
  std::vector<std::vector<int64_t>> strides(count);
  std::vector<ActLayout> layouts(count);
  requirements.shapes.resize(count);
  for (size_t i = 0; i < count; ++i) {
    requirements.shapes[i].resize(results[i].rank);
    strides[i].resize(results[i].rank);
    layouts[i] = {requirements.shapes[i].data(), strides[i].data()};
  }
  return actFunctionInferResults(function, arguments.data(), arguments.size(),
                                 layouts.data(), &requirements.workspaceBytes);
}
