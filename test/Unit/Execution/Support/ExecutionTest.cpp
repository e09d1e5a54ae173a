//===- ExecutionTest.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiles MLIR, moves arrays to a device and back, and watches the canaries.
//
//===----------------------------------------------------------------------===//

#include "ExecutionTest.h"

#include "act/Compiler/Jit.h"
#include "act/Runtime/Cuda.h"

#include <cmath>
#include <cstring>

using namespace actrt;
using namespace actrt::test;

std::ostream &test::operator<<(std::ostream &stream, DeviceKind kind) {
  return stream << (kind == DeviceKind::Cpu        ? "cpu"
                    : kind == DeviceKind::Emulated ? "emulated"
                                                   : "cuda");
}

/// Opened once, as making a context takes longer than most tests.
static Result<std::unique_ptr<CudaDevice>> &getGpu() {
  static Result<std::unique_ptr<CudaDevice>> gpu = CudaDevice::open();
  return gpu;
}

void ExecutionTest::SetUp() {
  if (GetParam() != DeviceKind::Cuda) {
    hostDevice = GetParam() == DeviceKind::Cpu ? createCpuDevice()
                                               : createEmulatedDevice();
    device = hostDevice.get();
    return;
  }
  if (!getGpu().ok())
    GTEST_SKIP() << getGpu().error().message;
  device = getGpu()->get();
}

static Result<Program> compileFor(DeviceKind kind, Device &device,
                                  const mlir::act::CompileRequest &request) {
  if (kind == DeviceKind::Cpu)
    return mlir::act::compileForCpu(request, device);
  if (kind == DeviceKind::Emulated)
    return mlir::act::compileForEmulator(request, device);

  // Only the variants that a test launches are compiled.
  setenv("ACT_BACKGROUND_COMPILE", "0", /*overwrite=*/1);
  setenv("ACT_CACHE_SIZE", "0", /*overwrite=*/1);
  return mlir::act::jitForCuda(request, **getGpu());
}

Result<const Program *> ExecutionTest::compile(const std::string &source) {
  std::string key = options + "\n" + source;
  auto it = programs.find(key);
  if (it == programs.end()) {
    mlir::act::CompileRequest request;
    request.source = source;
    request.options = options;
    it = programs.emplace(key, compileFor(GetParam(), *device, request)).first;
  }
  if (!it->second.ok())
    return Error{it->second.error().message + "\nwhile compiling " + key};
  return &*it->second;
}

/// Where `array` and a copy of its memory both hold a NaN, gives the copy the
/// same one.
static void copyNaNs(const Array &array, Bytes &copy) {
  size_t width = getByteWidth(array.type);
  for (int64_t offset : array.getByteOffsets()) {
    auto isNaN = [&](const Bytes &memory) {
      uint64_t bits = 0;
      std::memcpy(&bits, memory.data() + offset, width);
      return std::isnan(decode(bits, array.type));
    };
    if (isNaN(*array.memory) && isNaN(copy))
      std::memcpy(copy.data() + offset, array.memory->data() + offset, width);
  }
}

namespace {

/// The device's copies of some arrays' memory.
class Mirror {
public:
  explicit Mirror(Device &device) : device(device) {}

  Status add(const Arrays &arrays) {
    for (const Array &array : arrays) {
      Bytes *host = array.memory.get();
      if (copies.count(host))
        continue;
      Result<Allocation> copy = device.allocate(host->size());
      if (!copy.ok())
        return copy.error();
      if (Status status =
              device.upload(copy->get(), host->data(), host->size());
          !status.ok())
        return status;
      copies.emplace(host, std::move(*copy));
    }
    return {};
  }

  Tensor get(const Array &array) const {
    auto *base = static_cast<char *>(copies.at(array.memory.get()).get());
    return {array.type, base + array.origin, array.shape, array.strides};
  }

  std::vector<Argument> getArguments(const Function &function,
                                     const Arrays &arrays) const {
    std::vector<Argument> arguments;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (i < function.arguments.size() && function.arguments[i].isScalar)
        arguments.emplace_back(arrays[i].getValues().at(0));
      else
        arguments.emplace_back(get(arrays[i]));
    }
    return arguments;
  }

  /// Adds the results and the workspace of `call`.
  Status addResults(Call &call, const Arrays &results, const Array &workspace) {
    for (const Arrays &arrays : {results, Arrays{workspace}})
      if (Status status = add(arrays); !status.ok())
        return status;
    for (const Array &result : results)
      call.results.push_back(get(result));
    call.workspace = get(workspace).data;
    return {};
  }

  /// Copies back the elements of `written`, and checks that the rest is intact.
  /// In `agreeing`, one NaN is as good as another.
  Status finish(const Arrays &written, const Arrays &agreeing = {}) {
    for (auto &[host, copy] : copies) {
      Bytes after(host->size());
      if (Status status =
              device.download(after.data(), copy.get(), after.size());
          !status.ok())
        return status;
      for (const Array &array : written)
        if (array.memory.get() == host)
          for (int64_t offset : array.getByteOffsets())
            std::memcpy(host->data() + offset, after.data() + offset,
                        getByteWidth(array.type));
      for (const Array &array : agreeing)
        if (array.memory.get() == host)
          copyNaNs(array, after);
      auto stray = std::mismatch(after.begin(), after.end(), host->begin());
      if (stray.first != after.end())
        ADD_FAILURE() << "byte " << stray.first - after.begin()
                      << " of an allocation of " << after.size()
                      << " is not what it should be: no result lies there, or "
                         "the other variant disagrees";
    }
    return {};
  }

private:
  Device &device;
  std::map<Bytes *, Allocation> copies;
};

} // namespace

/// Returns a workspace full of NaN, which spoils a sum that counts on zeros.
static Array makeWorkspace(size_t bytes) {
  Array workspace =
      Array::poisoned(kF16, {static_cast<int64_t>(bytes) / getByteWidth(kF16)});
  std::memset(workspace.memory->data() + workspace.origin, 0xff, bytes);
  return workspace;
}

static bool isSpread(const Outcome &outcome) {
  return std::any_of(outcome.kernels.begin(), outcome.kernels.end(),
                     [](const std::string &kernel) {
                       return kernel.find("_spread_") != std::string::npos;
                     });
}

static Status launchOn(Mirror &mirror, const Program &program,
                       const Arrays &arguments, const Arrays &results,
                       const Array &workspace, size_t workspaceBytes) {
  const Function &function = **program.lookup("");
  if (Status status = mirror.add(arguments); !status.ok())
    return status;
  Call call;
  call.arguments = mirror.getArguments(function, arguments);
  call.workspaceBytes = workspaceBytes;
  if (Status status = mirror.addResults(call, results, workspace); !status.ok())
    return status;
  return program.launch(function, call);
}

Outcome ExecutionTest::call(const std::string &source, const Arrays &arguments,
                            Arrays results) {
  Result<const Program *> compiled = compile(source);
  if (!compiled.ok())
    return {compiled.error()};
  const Program &program = **compiled;
  Result<const Function *> found = program.lookup("");
  if (!found.ok())
    return {found.error()};
  const Function &function = **found;

  Mirror mirror(*device);
  if (Status status = mirror.add(arguments); !status.ok())
    return status;
  Call operands;
  operands.arguments = mirror.getArguments(function, arguments);

  // With results given, the launch gets its own chance to refuse the call.
  Result<Requirements> needs =
      Program::getRequirements(function, operands.arguments);
  if (results.empty()) {
    if (!needs.ok())
      return {needs.error()};
    for (const Shape &shape : needs->resultShapes)
      results.push_back(
          Array::poisoned(function.results[results.size()].type, shape,
                          {getResultStrides(shape, operands.arguments)}));
  }
  size_t workspaceBytes = needs.ok() ? needs->workspaceBytes : 0;
  Array workspace = makeWorkspace(workspaceBytes);
  if (Status status = mirror.addResults(operands, results, workspace);
      !status.ok())
    return status;
  operands.workspaceBytes =
      workspaceBytes - std::min(workspaceShortfall, workspaceBytes);

  Outcome outcome = program.launch(function, operands);
  Arrays written;
  if (outcome.ok()) {
    written = results;
    written.push_back(workspace);
    Result<std::vector<const Launch *>> launches =
        program.explain(function, operands);
    for (const Launch *launch : *launches)
      outcome.kernels.push_back(launch->kernel);
  }

  // Most tests are small, and would otherwise leave out the variants for large
  // tensors.
  Mirror unspread(*device);
  if (options.empty() && isSpread(outcome)) {
    options = "vector-bytes=16";
    Result<const Program *> other = compile(source);
    options.clear();
    if (!other.ok())
      return {other.error()};
    if (Status status = launchOn(unspread, **other, arguments, results,
                                 workspace, workspaceBytes);
        !status.ok())
      return status;
  }

  if (Status status = mirror.finish(written); !status.ok())
    return status;
  if (Status status = unspread.finish({workspace}, results); !status.ok())
    return status;
  outcome.results = std::move(results);
  return outcome;
}

std::string ExecutionTest::explain(const std::string &source,
                                   const Arrays &arguments,
                                   const Arrays &results) {
  Result<const Program *> program = compile(source);
  if (!program.ok())
    return program.error().message;
  const Function &function = **(*program)->lookup("");
  Mirror mirror(*device);
  EXPECT_OK(mirror.add(arguments));
  Call operands;
  operands.arguments = mirror.getArguments(function, arguments);
  Result<Requirements> needs =
      Program::getRequirements(function, operands.arguments);
  if (!needs.ok())
    return needs.error().message;
  Array workspace = makeWorkspace(needs->workspaceBytes);
  operands.workspaceBytes = needs->workspaceBytes;
  EXPECT_OK(mirror.addResults(operands, results, workspace));
  auto launches = (*program)->explain(function, operands);
  return launches.ok() ? launches->at(0)->kernel : launches.error().message;
}

testing::AssertionResult ExecutionTest::isRight(const OpCase &c,
                                                const Arrays &arguments,
                                                Arrays results) {
  Arrays originals;
  for (const Array &argument : arguments)
    originals.push_back(argument.copy());
  Outcome outcome = call(c.getSource(), arguments, std::move(results));
  if (!outcome.ok())
    return testing::AssertionFailure() << outcome.error().message;
  return meetsContract(c, originals, outcome.results);
}

Result<size_t>
ExecutionTest::getWorkspaceBytes(const std::string &source,
                                 const std::vector<Parameter> &types) {
  Result<const Program *> program = compile(source);
  if (!program.ok())
    return program.error();
  std::vector<Argument> arguments;
  arguments.reserve(types.size());
  for (const Parameter &type : types)
    arguments.emplace_back(Tensor{type.type, nullptr, type.shape,
                                  getContiguousStrides(type.shape)});
  Result<Requirements> needs =
      Program::getRequirements(**(*program)->lookup(""), arguments);
  if (!needs.ok())
    return needs.error();
  return needs->workspaceBytes;
}
