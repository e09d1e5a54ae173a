//===- ArtifactFuzzer.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Fuzzes the `.act` reader, the manifest's verifier and the launcher. An input
// is a file's body, a null byte, and bytes that choose the operands of some
// calls. The header is added here, so that the checksum always agrees.
//
//===----------------------------------------------------------------------===//

#include "Artifact/Format.h"
#include "Require.h"
#include "act/Artifact/Artifact.h"
#include "act/Runtime/Program.h"

#include <fuzzer/FuzzedDataProvider.h>

#include <cstring>
#include <random>

using namespace actrt;

namespace {
/// Runs nothing, but reads each parameter as a driver would.
class Recorder final : public Kernels {
public:
  Status launch(const Launch &launch, Grid grid, void **parameters,
                Stream) override {
    REQUIRE(grid.numBlocks >= 1 && grid.numBlocks <= INT32_MAX);
    REQUIRE(grid.blockSize >= 1 && grid.blockSize <= 1024);
    for (const KernelOperand &operand : launch.operands) {
      bool isView = operand.kind == KernelOperand::Kind::View;
      size_t count = isView ? 3 + 2 * operand.view.extents.size() : 1;
      for (size_t i = 0; i < count; ++i)
        lastParameter = *static_cast<const uint64_t *>(*parameters++);
    }
    launches.push_back(&launch);
    return {};
  }

  std::vector<const Launch *> launches;

private:
  volatile uint64_t lastParameter = 0;
};

/// Makes up operands. While the bytes are 0 or used up, they are ordinary ones
/// that a compiled function accepts. No memory is behind their addresses.
class Caller {
public:
  explicit Caller(std::string_view bytes)
      : choices(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()) {
  }

  std::optional<Call> createCall(const Function &function);

private:
  int64_t vary(int64_t usual) {
    switch (choices.ConsumeIntegral<uint8_t>() % 8) {
    case 1:
      return choices.ConsumeIntegralInRange<int64_t>(-4, 251);
    case 2:
      return choices.ConsumeIntegral<int64_t>();
    default:
      return usual;
    }
  }

  void *createAddress() {
    uint64_t region = ++numRegions;
    if (choices.ConsumeIntegral<uint8_t>() % 8 == 1)
      region = choices.ConsumeIntegralInRange<uint64_t>(0, numRegions);
    return reinterpret_cast<void *>((region << 32) + vary(0));
  }

  Tensor createTensor(ElementType type, const Shape &shape) {
    Tensor tensor{type, createAddress(), shape, getContiguousStrides(shape)};
    for (int64_t &stride : tensor.strides)
      stride = vary(stride);
    return tensor;
  }

  FuzzedDataProvider choices;
  uint64_t numRegions = 0;
};
} // namespace

std::optional<Call> Caller::createCall(const Function &function) {
  numRegions = 0;
  Call call;
  for (const Parameter &parameter : function.arguments) {
    if (parameter.isScalar) {
      call.arguments.emplace_back(static_cast<double>(vary(1)));
      continue;
    }
    Shape shape = parameter.shape;
    for (int64_t &extent : shape)
      if (extent == Parameter::kDynamic)
        extent = vary(32);
    call.arguments.emplace_back(createTensor(parameter.type, shape));
  }

  Result<Requirements> needs =
      Program::getRequirements(function, call.arguments);
  if (!needs.ok())
    return std::nullopt;
  for (size_t i = 0; i < function.results.size(); ++i)
    call.results.push_back(
        createTensor(function.results[i].type, needs->resultShapes.at(i)));
  call.workspace = createAddress();
  call.workspaceBytes = vary(needs->workspaceBytes);
  return call;
}

/// `launch` builds on the call before, and `explain` starts afresh. They must
/// agree, and a call that is refused must start nothing.
static void callEachFunction(Manifest manifest, Caller caller) {
  std::unique_ptr<Device> device = createCpuDevice();
  auto kernels = std::make_unique<Recorder>();
  Recorder &recorder = *kernels;
  Result<Program> program =
      Program::create(std::move(manifest), std::move(kernels), *device);
  REQUIRE(program.ok());

  for (const Function &function : program->getManifest().functions) {
    for (int i = 0; i < 3; ++i) {
      std::optional<Call> call = caller.createCall(function);
      if (!call)
        continue;
      recorder.launches.clear();
      Status status = program->launch(function, *call);
      auto expected = program->explain(function, *call);
      REQUIRE(status.ok() == expected.ok());
      REQUIRE(status.ok() ? recorder.launches == *expected
                          : recorder.launches.empty());
    }
  }
}

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string_view input(data, size);
  // The header's own parser sees the input as it is.
  (void)deserialize(input);

  std::string_view body = input.substr(0, input.find('\0'));
  Result<Artifact> artifact =
      deserialize(R"({"format": "act-artifact", "version": 1, "checksum": ")" +
                  format::getChecksum(body) + "\",\n" + std::string(body));
  if (!artifact.ok()) {
    REQUIRE(!artifact.error().message.empty());
    return 0;
  }
  callEachFunction(std::move(artifact->manifest),
                   Caller(input.substr(body.size())));
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

/// Most of libFuzzer's own mutations break the JSON. So half of them change a
/// number instead, and a quarter touch only the bytes that choose the calls.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  constexpr const char *kDigits = "-0123456789";
  std::mt19937_64 random(seed);
  std::string input(data, size);
  size_t calls = input.find('\0') + 1;
  unsigned choice = random() % 4;
  if (choice == 0 && calls != 0 && calls < maxSize)
    return calls +
           LLVMFuzzerMutate(data + calls, size - calls, maxSize - calls);

  size_t begin = input.find_first_of(kDigits, random() % (size + 1));
  if (choice < 2 || begin >= calls)
    return LLVMFuzzerMutate(data, size, maxSize);
  auto number = static_cast<int64_t>(random());
  number = random() % 4 == 0 ? number >> random() % 64 : number & 31;
  input.replace(begin, input.find_first_not_of(kDigits, begin) - begin,
                std::to_string(number));
  return input.copy(data, maxSize);
}

// NOLINTEND(readability-identifier-naming)
