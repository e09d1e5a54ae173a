//===- ExecutionTest.h ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The fixture that compiles MLIR and runs it on each device.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_EXECUTION_SUPPORT_EXECUTIONTEST_H
#define ACT_TEST_UNIT_EXECUTION_SUPPORT_EXECUTIONTEST_H

#include "Contract.h"
#include "Outcome.h"

#include <map>

namespace actrt::test {

enum class DeviceKind : uint8_t { Cpu, Emulated, Cuda };

/// Names the device in a test's name.
std::ostream &operator<<(std::ostream &stream, DeviceKind kind);

/// What came of a call. It can be given to `ASSERT_OK`.
struct Outcome : Status {
  Outcome(Status status = {}) : Status(std::move(status)) {}
  const Array &operator[](size_t index) const { return results.at(index); }

  Arrays results;
  /// The names of those that were launched.
  std::vector<std::string> kernels;
};

class ExecutionTest : public testing::TestWithParam<DeviceKind> {
protected:
  void SetUp() override;

  /// Compiles a module of one public function with `options`, once per test.
  Result<const Program *> compile(const std::string &source);

  /// Calls that function, writing to `results` or else to poisoned memory. The
  /// test fails if any other byte changes, or any at all in a refused call.
  /// A launch that is spread must give the bits of one that is not.
  Outcome call(const std::string &source, const Arrays &arguments,
               Arrays results = {});

  /// Returns the first kernel that such a call would launch, or an error's
  /// text.
  std::string explain(const std::string &source, const Arrays &arguments,
                      const Arrays &results);

  /// Calls `c` and holds it to the contract. The results may be in place.
  testing::AssertionResult isRight(const OpCase &c, const Arrays &arguments,
                                   Arrays results = {});

  /// The same, on contiguous random arguments that broadcast to `shape`.
  testing::AssertionResult isRightOn(const OpCase &c, const Shape &shape) {
    return isRight(c, c.drawArguments(random, shape));
  }

  /// Returns the workspace that `source` needs for contiguous arguments of
  /// these types, without allocating them.
  Result<size_t> getWorkspaceBytes(const std::string &source,
                                   const std::vector<Parameter> &types);

  Device *device = nullptr;
  Random random;
  /// The pipeline's options for later calls.
  std::string options;
  /// How many bytes of their workspace later calls are denied.
  size_t workspaceShortfall = 0;

private:
  std::unique_ptr<Device> hostDevice;
  std::map<std::string, Result<Program>> programs;
};

} // namespace actrt::test

/// Runs a suite on the listed devices. A test's name ends in its device's.
#define ACT_TEST_ON(Suite, ...)                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(__VA_ARGS__),            \
                           ::testing::PrintToStringParamName())

#define ACT_TEST_ON_GPUS(Suite)                                                \
  ACT_TEST_ON(Suite, DeviceKind::Emulated, DeviceKind::Cuda)

#define ACT_TEST_ON_ALL_DEVICES(Suite)                                         \
  ACT_TEST_ON(Suite, DeviceKind::Cpu, DeviceKind::Emulated, DeviceKind::Cuda)

#endif // ACT_TEST_UNIT_EXECUTION_SUPPORT_EXECUTIONTEST_H
